"""A survey's applications, as jobs and as the queue's use over time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from tuning_assistant.advice.survey.recurring import grouped
from tuning_assistant.advice.survey.sizing import Job
from tuning_assistant.analysis import queue_use
from tuning_assistant.analysis.queue_use import Surveyed
from tuning_assistant.snapshot.cluster import Cluster, Resources
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.notes import Note
from tuning_assistant.snapshot.price import Price
from tuning_assistant.snapshot.surveyed import Digest
from tuning_assistant.spark.settings import Changes

_FAILING_FIRST = 3
ReadAgain = Callable[[Sequence[tuple[str, Changes]]], Sequence[Digest | None]]


@dataclass(frozen=True)
class Period:
    everyone: Sequence[Surveyed]  # other queues' applications count as load
    cluster: Cluster | None
    queue: str | None
    price: Price | None
    notes: Sequence[Note]
    read_again: ReadAgain
    snapshot_of: Callable[[Surveyed], Snapshot]
    window: tuple[int, int] = (0, 2**62)  # `since` and `until`, in milliseconds since the epoch

    @cached_property
    def apps(self) -> list[Surveyed]:
        inside = {app.summary.queue: app for app in self.everyone}
        names = {name for name, app in inside.items() if self.queue is None or app.is_in(self.queue)}
        return [app for app in self.everyone if app.summary.queue in names]

    @cached_property
    def jobs(self) -> list[Job]:
        """The largest few that are failing come first, then those whose fix frees most, and then the most idle."""
        jobs = [Job(name, runs) for name, runs in grouped(self.apps).items()]
        at = 0 if self.in_cores else 1

        def rank(job: Job) -> tuple[object, ...]:
            held = sum(map(self.amount, job.runs))
            freed = -(self.freed_usd(job) or 0), -job.freed[at], -job.freed[1]
            return job.name not in leading, *freed, -(job.idle_share or 0) * held, job.name

        # A large queue always has some, and they must not push every saving off the first screen.
        failing = sorted((job for job in jobs if job.is_failing), key=lambda job: -sum(map(self.amount, job.runs)))
        leading = {job.name for job in failing[:_FAILING_FIRST]}
        return sorted(jobs, key=rank)

    def freed_usd(self, job: Job) -> float | None:
        cores = job.freed[0] if self.cluster is None or self.cluster.counts_vcores else 0
        return self.price.usd * self.price.worker_hours(job.freed[1], cores) if self.price else None

    @cached_property
    def size(self) -> Resources | None:
        return queue_use.queue_size(self.cluster, self.queue) if self.cluster else None

    @cached_property
    def in_cores(self) -> bool:
        """Whether cores, and not memory, are what the queue runs out of first."""
        if self.cluster is None or self.size is None:
            return True
        cores, memory = sum(app.core_seconds for app in self.apps), sum(app.mb_seconds for app in self.apps)
        return self.cluster.counts_vcores and cores * self.size.memory_mb > memory * self.size.vcores

    def amount(self, app: Surveyed) -> float:
        return app.core_seconds if self.in_cores else app.mb_seconds

    def share_inside(self, app: Surveyed) -> float:
        """Return how much of an application's life lies in the period. A stream may be months older."""
        inside_ms = min(app.ended_at, self.window[1]) - max(app.started_at, self.window[0])
        return max(inside_ms, 0) / (app.ended_at - app.started_at) if app.ended_at > app.started_at else 1

    @cached_property
    def use(self) -> queue_use.Use | None:
        return queue_use.use(self.apps, self.size, self.in_cores, self.window) if self.apps else None
