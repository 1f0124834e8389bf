"""What each application of a survey held, and what all of them held over time."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from tuning_assistant.errors import SettingError
from tuning_assistant.model.yarn.calculator import round_up
from tuning_assistant.snapshot.cluster import NOTHING, Cluster, Resources
from tuning_assistant.snapshot.price import Price
from tuning_assistant.snapshot.summary import RunSummary
from tuning_assistant.snapshot.surveyed import Digest, Listed
from tuning_assistant.yarn_config.tree import QueueTree

_POINTS = 120
_UNLOGGED_SECONDS = 120  # a shorter difference from YARN's times is only a start or an end
_SLOW_START = 1.2  # times that of the quicker applications


@dataclass(frozen=True)
class Surveyed:
    """One application. Where the ResourceManager lists it, its times and holdings are used and not the log's."""

    digest: Digest
    cluster: Cluster | None

    @property
    def summary(self) -> RunSummary:
        return self.digest.summary

    @property
    def id(self) -> str:
        return self.summary.app_id or self.digest.source

    @property
    def started_at(self) -> int:
        return (self.digest.listed and self.digest.listed.started_at) or self.summary.started_at

    @property
    def ended_at(self) -> int:
        listed = self.digest.listed
        if listed and listed.started_at:
            return listed.ended_at
        return int(self.summary.started_at + 1000 * self.summary.seconds)

    @property
    def seconds(self) -> float:
        return (self.ended_at - self.started_at) / 1000

    @property
    def unlogged(self) -> tuple[float, float]:
        """The seconds that it ran before its log began, in an earlier attempt, and after its log's last event."""
        listed, summary = self.digest.listed, self.summary
        if not (listed and listed.launched_at and self.digest.spans):
            return 0, 0
        before = (summary.started_at - listed.launched_at) / 1000
        after = (listed.ended_at - summary.started_at) / 1000 - summary.seconds
        return before * (before > _UNLOGGED_SECONDS), after * (after > _UNLOGGED_SECONDS)

    @property
    def wait_seconds(self) -> float:
        """From its submission until its first executor, or without a log its first container."""
        listed = self.digest.listed
        if self.digest.spans or listed is None:
            queued = (self.summary.started_at - self.started_at) / 1000 - self.unlogged[0]
            return max(self.digest.wait_seconds + queued, 0)
        return max((listed.launched_at or listed.started_at) - listed.started_at, 0) / 1000

    def rounded(self, size: Resources | None) -> Resources:
        if size is None or self.cluster is None:
            return size or NOTHING
        step = self.cluster.increment if self.cluster.scheduler == "fair" else self.cluster.minimum
        return Resources(round_up(max(size.memory_mb, self.cluster.minimum.memory_mb), step.memory_mb), size.vcores)

    def _held(self, executor: float, am: float) -> float:
        return self.digest.executor_seconds * executor + self.digest.am_seconds * am

    @cached_property
    def mb_seconds(self) -> float:
        if self.digest.listed:
            return self.digest.listed.mb_seconds
        return self._held(self.rounded(self.digest.executor).memory_mb, self.rounded(self.digest.am).memory_mb)

    @cached_property
    def core_seconds(self) -> float:
        """Spark's own cores, which under the memory-only calculator are more than YARN books."""
        listed, digest = self.digest.listed, self.digest
        if listed and (not digest.spans or (self.cluster and self.cluster.counts_vcores)):
            return listed.vcore_seconds
        return self._held(digest.executor.vcores, (digest.am or NOTHING).vcores)

    @property
    def vcore_seconds(self) -> float:
        if self.digest.listed:
            return self.digest.listed.vcore_seconds
        if self.cluster is None or self.cluster.counts_vcores:
            return self.core_seconds
        return self._held(1, bool(self.digest.am))

    @property
    def idle_share(self) -> float | None:
        held = self.digest.executor_seconds * self.digest.executor.vcores
        return min(max(1 - self.digest.busy_core_seconds / held, 0), 1) if held else None

    def usd(self, price: Price | None) -> float | None:
        return price.usd * price.worker_hours(self.mb_seconds, self.vcore_seconds) if price else None

    def is_in(self, queue: str) -> bool:
        """A parent queue holds its children's applications."""
        own = self.summary.queue or "default"
        if self.cluster:
            own = queue_path(self.cluster, own)
        return f".{queue}." in f".root.{own.removeprefix('root.')}."


def queue_path(cluster: Cluster, name: str) -> str:
    try:
        return QueueTree(cluster).leaf(name).path
    except SettingError:
        return name


def joined(digests: Iterable[Digest], listed: Iterable[Listed], cluster: Cluster | None) -> list[Surveyed]:
    """Return each application once, the oldest first."""
    known = {each.summary.app_id or each.source: each for each in digests}
    placed: dict[str | None, set[str]] = {}  # by user: where YARN put the applications that named no queue
    for app in listed:
        own = known.get(app.id) or Digest(summary=RunSummary(app_id=app.id, name=app.name, started_at=app.started_at))
        # YARN calls an application finished even where its log shows that the work failed.
        log_tells_more = own.source and app.outcome == "finished" and own.summary.outcome != "unfinished"
        outcome = own.summary.outcome if log_tells_more else app.outcome
        if own.source and not own.summary.queue:
            placed.setdefault(own.summary.user, set()).add(app.queue)
        summary = replace(own.summary, user=app.user, queue=app.queue, outcome=outcome)
        known[app.id] = replace(own, summary=summary, listed=app, tags=own.tags or app.tags)
    for name, own in known.items():  # the ResourceManager has forgotten these
        if not own.summary.queue and len(queues := placed.get(own.summary.user, ())) == 1:
            known[name] = replace(own, summary=replace(own.summary, queue=min(queues)))
    starts: dict[str, list[float]] = {}
    for each in known.values():
        starts.setdefault(_cluster_of(each), []).extend([each.executor_start_seconds] * bool(each.executors))
    usual = {key: _SLOW_START * float(np.quantile(own, 0.25)) for key, own in starts.items() if len(own) > 3}
    found = (
        _without_waits(Surveyed(each, cluster), usual.get(_cluster_of(each), math.inf))
        for each in known.values()
        if each.summary.started_at
    )
    return sorted(found, key=lambda each: (each.started_at, each.id))


def _cluster_of(digest: Digest) -> str:
    """An application's id begins with the time at which its ResourceManager started."""
    return (digest.summary.app_id or "").rpartition("_")[0]


def _without_waits(app: Surveyed, most_seconds: float) -> Surveyed:
    """Leave out the time in which containers waited for room, which a log cannot tell from a JVM's slow start.

    YARN's figures show it. Without them, any start longer than `most_seconds` is taken for a wait.
    """
    digest = app.digest
    waited, summary = max(digest.executor_start_seconds - most_seconds, 0) * bool(digest.executors), digest.summary
    am_waited = min(waited, digest.am_start_seconds)
    if digest.am and digest.listed and digest.listed.launched_at:
        am_waited = digest.am_seconds - summary.seconds - (summary.started_at - digest.listed.launched_at) / 1000
        am_waited = min(am_waited, digest.am_start_seconds) if abs(am_waited) < 120 else 0  # or it is another attempt's
    if digest.executors and digest.listed and app.cluster:
        am_mb_seconds = (digest.am_seconds - am_waited) * app.rounded(digest.am).memory_mb
        held_seconds = (digest.listed.mb_seconds - am_mb_seconds) / app.rounded(digest.executor).memory_mb
        if -30 < (each := (digest.executor_seconds - held_seconds) / digest.executors) < digest.executor_start_seconds:
            waited = each
    digest = replace(
        digest,
        executor_start_seconds=digest.executor_start_seconds - waited,
        executor_seconds=digest.executor_seconds - waited * digest.executors,
        am_start_seconds=digest.am_start_seconds - am_waited,
        am_seconds=digest.am_seconds - am_waited,
    )
    return Surveyed(digest, app.cluster)


@dataclass(frozen=True)
class Use:
    """Means over equal stretches of time, in MiB or, where those are what runs out, in cores."""

    edges: np.ndarray  # milliseconds since the epoch
    in_cores: bool
    size: float | None  # of the queue, if it is known
    busy: np.ndarray
    idle: np.ndarray
    unknown: np.ndarray  # held by applications without a log
    waiting: np.ndarray

    @property
    def held(self) -> np.ndarray:
        total: np.ndarray = self.busy + self.idle + self.unknown
        return total


def queue_size(cluster: Cluster, queue: str | None) -> Resources:
    tree = QueueTree(cluster)
    paths = [path for path in tree.queues if queue and f".{path}".endswith(f".{queue}")]
    return tree.maximum(paths[0], "") if paths else tree.whole


def use(apps: Sequence[Surveyed], size: Resources | None, in_cores: bool, window: tuple[int, int]) -> Use:
    """Only the time inside the window counts, since the other applications of any other time were not read."""
    first, last = min(app.started_at for app in apps), max(app.ended_at for app in apps)
    edges = np.linspace(max(first, window[0]), min(last, window[1]) + 1, _POINTS + 1)
    sums = np.zeros((4, _POINTS))

    def add(part: int, times: Sequence[float] | np.ndarray, amounts: np.ndarray) -> None:
        """`amounts` are unit-seconds between each two of the times."""
        sums[part] += np.diff(np.interp(edges, times, np.concatenate(([0], amounts.cumsum()))))

    for app in apps:
        total, digest = app.core_seconds if in_cores else app.mb_seconds, app.digest
        if not digest.spans:
            add(2, [min(app.started_at + 1000 * app.wait_seconds, app.ended_at), app.ended_at + 1], np.array([total]))
            continue
        each, am = (
            size.vcores if in_cores else size.memory_mb for size in map(app.rounded, (digest.executor, digest.am))
        )
        seconds, held, busy, wanted = np.array([(s.seconds, s.held, s.busy, s.wanted) for s in digest.spans]).T
        times = digest.summary.started_at + 1000 * np.concatenate(([0], seconds.cumsum()))
        times = times.clip(first, last + 1)
        holding, working = (held * each + am) * seconds, busy * each * seconds
        if unlogged := sum(app.unlogged):
            before, after = app.unlogged
            rate = max(total - holding.sum(), 0) / unlogged
            ends = [times[0] - 1000 * before, times[0], times[-1], times[-1] + 1000 * after]
            add(2, ends, rate * np.array([before, 0, after]))
            total -= rate * unlogged
        holding = np.maximum(holding * total / (holding.sum() or 1), working)
        add(0, times, working)
        add(1, times, holding - working)
        add(3, times, wanted * each * seconds)
        if digest.listed and (queued := (min(digest.listed.launched_at, times[0]) - app.started_at) / 1000) > 0:
            asked = am + each * (held + wanted).max()
            add(3, [app.started_at, app.started_at + 1000 * queued], np.array([queued * asked]))
    busy, idle, unknown, waiting = sums / (edges[1] - edges[0]) * 1000
    return Use(
        edges, in_cores, (size.vcores if in_cores else size.memory_mb) if size else None, busy, idle, unknown, waiting
    )
