"""What is known about a YARN cluster: its nodes, queues and applications."""

from typing import Literal

from msgspec import Struct


class Resources(Struct, frozen=True, array_like=True):
    memory_mb: int
    vcores: int


class Application(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    name: str
    user: str
    queue: str  # the leaf's full path
    state: str
    used: Resources
    containers: int = 0
    started_at: float | None = None  # seconds since the epoch
    tags: tuple[str, ...] = ()


class Cluster(Struct, frozen=True, kw_only=True, omit_defaults=True):
    scheduler: Literal["capacity", "fair", "fifo"]
    applications: tuple[Application, ...] = ()
