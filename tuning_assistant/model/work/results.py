"""What a replay takes and gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tuning_assistant.model.work.stages.plans import StagePlan
from tuning_assistant.snapshot.notes import Note

CAVEAT = "caveat"  # what a note is about if it must be shown beside the time
FULL_MACHINE = 1.1  # as measured where each vCPU is a core
FULL_HYPERTHREADS = 1.35  # assumed, where two vCPUs are one core, as on Dataproc and EMR


@dataclass(frozen=True)
class Capacity:
    """The executors that a plan gets."""

    executors: int  # the most that are granted
    slots_per_executor: int
    dynamic: bool = False
    initial_executors: int = 0  # under dynamic allocation
    physical_cores: int | None = None  # of all the machines that the executors run on
    observed_physical_cores: int | None = None  # the same for the run that was seen, if they were other machines
    slowing: float = FULL_MACHINE  # of a computing task, from a half-empty machine to a full one
    is_held_back: bool = False  # to the memory that the run got, where nothing else is known of the cluster
    fewer_workers: int | None = None  # the cluster's, where it has shrunk since the run

    @property
    def slots(self) -> int:
        return self.executors * self.slots_per_executor


class Moment(NamedTuple):
    """Means over the stretch of job time that ends at `seconds`."""

    seconds: float
    held: float
    busy: float


@dataclass(frozen=True)
class Usage:
    """Slots over the time during which a job runs."""

    seconds: float
    slot_seconds_held: float
    executor_seconds: float
    _make_steps: Callable[[], Iterable[tuple[float, int, int]]] = field(repr=False, compare=False)

    @cached_property
    def steps(self) -> list[tuple[float, int, int]]:
        """(seconds, slots held, slots busy), made on demand since most replays are never drawn."""
        return [step for step in self._make_steps() if step[0]]

    def timeline(self, points: int = 60) -> tuple[Moment, ...]:
        if self.seconds <= 0:
            return ()
        lengths, held, busy = np.array([(0.0, 0, 0), *self.steps]).T
        edges, clock = np.linspace(0, self.seconds, points + 1), lengths.cumsum()
        means = (np.diff(np.interp(edges, clock, (lengths * slots).cumsum())) / edges[1] for slots in (held, busy))
        return tuple(Moment(*map(float, row)) for row in zip(edges[1:], *means, strict=True))


@dataclass(frozen=True)
class Runtime:
    """Seconds during which a selected job runs. Of the time between jobs, only what a plan adds is counted."""

    seconds: float
    low: float
    high: float
    observed: float
    stages: tuple[StagePlan, ...] = field(repr=False)
    stage_seconds: tuple[float, ...] = field(repr=False)  # one for each of `stages`; those side by side overlap
    observed_stage_seconds: tuple[float, ...] = field(repr=False)
    usage: Usage = field(repr=False)
    observed_usage: Usage = field(repr=False)
    assumptions: tuple[Note, ...] = ()
    warm_up: float = 0  # of the observed seconds, those that a second run in the same session would not take
    noise: float = 0  # the part of the range that a mere repeat would have, as the logarithm of a ratio
    driver_change: float = 0  # seconds more or fewer between jobs, in which the driver builds tables to broadcast

    @property
    def driver_seconds(self) -> float:
        """The part of `seconds` in which no job runs."""
        return max(self.driver_change, 0)
