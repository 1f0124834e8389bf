"""What a change would have done to each application of a period."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from tuning_assistant.advice.survey.period import Period
from tuning_assistant.advice.survey.recurring import grouped
from tuning_assistant.analysis import queue_use
from tuning_assistant.analysis.queue_use import Surveyed
from tuning_assistant.errors import SettingError, TuningError
from tuning_assistant.model import yarn
from tuning_assistant.model.containers import in_cluster_mode
from tuning_assistant.model.prediction import admin_keys
from tuning_assistant.model.shared_queue.ledger import emptied
from tuning_assistant.model.shared_queue.replay import Played, Waits, play
from tuning_assistant.model.shared_queue.running import Arrival, settings_of
from tuning_assistant.model.yarn.calculator import largest_true
from tuning_assistant.snapshot.cluster import Cluster, Resources
from tuning_assistant.snapshot.notes import Note, note
from tuning_assistant.snapshot.surveyed import Digest, Phase
from tuning_assistant.spark.catalog import CURRENT_KEYS, SETTINGS
from tuning_assistant.spark.settings import Changes, spelled
from tuning_assistant.yarn_config.tree import QueueTree

TOLERANCE = 0.1
_REPLAYED_UNASKED = 1500  # applications, which take a few seconds
# These leave an application's work as it was. Any other change needs its log to be read again.
_COUNTS = (
    "spark.executor.instances",
    "spark.dynamicAllocation.",
    "spark.yarn.",
    "spark.executor.memoryOverhead",
    "spark.driver.",
)


@dataclass(frozen=True)
class Side:
    """The period as it was, or as it would have been."""

    workers: int
    played: Sequence[Played]  # for each application that is shown
    seconds: float  # from the first submission to the last end
    utilization: float  # of the queue
    usd: float | None  # of all the workers


@dataclass(frozen=True)
class JobChange:
    name: str
    runs: int
    wait: tuple[float, float]  # the means, before and after
    seconds: tuple[float, float]

    @property
    def ratio(self) -> float:
        return self.seconds[1] / self.seconds[0] if self.seconds[0] else 1.0


@dataclass(frozen=True)
class Replay:
    apps: Sequence[Surveyed]  # those that are shown
    before: Side
    after: Side
    jobs: Sequence[JobChange]  # the worst hit first
    others: Sequence[JobChange]  # likewise, in the queues that were not surveyed
    notes: Sequence[Note]

    @property
    def losers(self) -> list[JobChange]:
        return [job for job in (*self.jobs, *self.others) if job.ratio > 1 + TOLERANCE]


class Replays:
    def __init__(self, period: Period) -> None:
        self._period = period

    def what_if(self, workers: int | None, admin: Mapping[str, object], changes: Mapping[str, object]) -> Replay:
        """A replay of the unchanged period misses each application by a little, so the result is corrected by that."""
        if self._is_another_cluster:
            raise TuningError(
                f"Nothing can be replayed, since YARN would not start {self._misfits[0].id} on this cluster. "
                "Describe the workers and the queues that it ran on."
            )
        cluster = yarn.with_settings(self._idle_cluster, admin_keys(admin))
        cluster = cluster if workers is None else yarn.with_workers(cluster, workers)
        planned = play(cluster, self._arrivals(self._by_application(changes)))[0]
        seen = [Played(app.wait_seconds, app.seconds, app.mb_seconds, app.vcore_seconds) for app in self._on_yarn]
        moved = [_moved(*each) for each in zip(seen, self._unchanged[0], planned, strict=True)]
        pairs = {app.id: pair for app, *pair in zip(self._on_yarn, seen, moved, strict=True)}
        shown = {app.id for app in self._period.apps}
        others = [app for app in self._on_yarn if app.id not in shown]
        before = self._side(self._idle_cluster, [pairs[app.id][0] for app in self.replayed], 0)
        return Replay(
            self.replayed,
            before,
            self._side(cluster, [pairs[app.id][1] for app in self.replayed], before.seconds),
            _job_changes({job.name: job.runs for job in self._period.jobs}, pairs),
            _job_changes(grouped(others), pairs),
            [*self.notes, *self._told_of_misfits()],
        )

    def fewest_workers(
        self, admin: Mapping[str, object], changes: Mapping[str, object], tolerance: float
    ) -> int | None:
        """Return None if even today's workers would slow a job by more than the tolerance."""

        def is_enough(count: int) -> bool:
            replay = self.what_if(count, admin, changes)
            return all(job.ratio <= 1 + tolerance for job in (*replay.jobs, *replay.others))

        today = yarn.worker_count(self._idle_cluster)
        return today - largest_true(lambda gone: is_enough(today - gone), today - 1) if is_enough(today) else None

    @cached_property
    def _idle_cluster(self) -> Cluster:
        if self._period.cluster is None or not self._period.cluster.nodes:
            raise TuningError(
                "A replay needs the cluster. Give the survey resource_manager=URL, or cluster=ta.describe(...)."
            )
        return emptied(self._period.cluster)

    @cached_property
    def _leaves(self) -> list[str]:
        """The largest first."""
        tree = QueueTree(self._idle_cluster)
        paths = [queue.path for queue in self._idle_cluster.queues if queue.leaf]
        return sorted(paths, key=lambda path: (-tree.maximum(path, "").memory_mb, -tree.guaranteed(path, "").memory_mb))

    @cached_property
    def _own_paths(self) -> dict[str | None, str]:
        names = {app.summary.queue for app in self._period.everyone}
        return {name: queue_use.queue_path(self._idle_cluster, name or "default") for name in names}

    @cached_property
    def _paths(self) -> dict[str | None, str]:
        """An application whose queue the cluster lacks still loads the workers, so its largest queue stands in."""
        return {name: path if path in self._leaves else self._leaves[0] for name, path in self._own_paths.items()}

    @cached_property
    def _on_yarn(self) -> list[Surveyed]:
        return [
            app
            for app in self._period.everyone
            if app.mb_seconds and app.summary.settings.get("spark.master", "yarn").startswith("yarn")
        ]

    @cached_property
    def notes(self) -> list[Note]:
        """Where a replay departs from the period."""
        if self._period.cluster is None or not self._period.cluster.nodes:
            return []
        queues = {app.summary.queue for app in self._on_yarn}
        moved = sorted(name or "default" for name in queues if self._paths[name] != self._own_paths[name])
        left_out = len({app.id for app in self._period.apps} - {app.id for app in self._on_yarn})
        return [
            *[note("replay-queues", queues=tuple(moved), instead=self._leaves[0])] * bool(moved),
            *[note("replay-left-out", count=left_out)] * bool(left_out),
        ]

    @cached_property
    def _misfits(self) -> list[Surveyed]:
        """The applications that did run, in containers that the cluster as it is given would never start."""
        pairs = zip(self._on_yarn, self._unchanged[0], strict=True)
        return [app for app, played in pairs if app.digest.phases and played.seconds == math.inf]

    @property
    def _is_another_cluster(self) -> bool:
        """A replay without so much of the load would find workers to spare."""
        return sum(app.mb_seconds for app in self._misfits) > TOLERANCE * sum(app.mb_seconds for app in self._on_yarn)

    @property
    def misfit_notes(self) -> list[Note]:
        return self._told_of_misfits() if self._is_quick else []

    def _told_of_misfits(self) -> list[Note]:
        kind = "replay-other-cluster" if self._is_another_cluster else "replay-misfits"
        return [note(kind, count=len(self._misfits))] * bool(self._misfits)

    @cached_property
    def replayed(self) -> list[Surveyed]:
        known = {app.id for app in self._on_yarn}
        if not (apps := [app for app in self._period.apps if app.id in known]):
            raise TuningError("None of the applications ran on YARN, so there is nothing to replay.")
        return apps

    @property
    def busiest_queue(self) -> str | None:
        held = Counter[str]()
        for app in self._period.apps:
            held[self._paths[app.summary.queue]] += round(self._period.amount(app))
        return max(held, key=held.__getitem__, default=None)

    @property
    def is_long(self) -> bool:
        return len(self._on_yarn) > _REPLAYED_UNASKED

    @property
    def _is_quick(self) -> bool:
        """Whether there is a replay to make, and one short enough to make without being asked."""
        cluster, apps = self._period.cluster, {app.id for app in self._period.apps}
        is_known = cluster is not None and bool(emptied(cluster).nodes)
        return is_known and not self.is_long and any(app.id in apps for app in self._on_yarn)

    @property
    def spare_workers(self) -> tuple[int, int | None] | None:
        """Today's workers, and the fewest that would do."""
        if not self._is_quick or self._is_another_cluster:
            return None
        return yarn.worker_count(self._idle_cluster), self.fewest_workers({}, {}, TOLERANCE)

    @cached_property
    def holding_back(self) -> tuple[str, str, float] | None:
        """The queue and the limit that kept applications waiting longest, and for what share of the period."""
        if self._period.use is None or not self._is_quick or self._is_another_cluster:
            return None
        shown = {self._paths.get(app.summary.queue) for app in self._period.apps}
        waits = {key: seconds for key, seconds in self._unchanged[1].items() if key[0] in shown}
        worst = max(waits, key=waits.__getitem__, default=None)
        return worst and (
            *worst,
            min(waits[worst] * 1000 / (self._period.use.edges[-1] - self._period.use.edges[0]), 1),
        )

    @cached_property
    def _unchanged(self) -> tuple[list[Played], Waits]:
        return play(self._idle_cluster, self._arrivals({}))

    def _by_application(self, changes: Mapping[str, object]) -> dict[str, Changes]:
        """A key is a setting for every job, or a job's name with the settings for that one."""
        if not isinstance(changes, Mapping):
            raise SettingError(
                'changes= takes settings, or jobs with theirs: {"nightly": {"spark.executor.instances": 4}}.'
            )
        own = {name: spelled(each) for name, each in changes.items() if isinstance(each, Mapping)}
        common = spelled({key: value for key, value in changes.items() if key not in own})
        if unknown := own.keys() - {job.name for job in self._period.jobs}:
            raise SettingError(f"There is no job {min(map(str, unknown))!r:.80}. survey.jobs lists them.")
        if unknown := {
            key for each in (common, *own.values()) for key in each if key not in SETTINGS and key not in CURRENT_KEYS
        }:
            raise SettingError(f"What {min(unknown):.80} would do cannot be predicted, so the replay does not take it.")
        return {
            run.id: merged
            for job in self._period.jobs
            if (merged := common | own.get(job.name, {}))
            for run in job.runs
        }

    def _arrivals(self, changes: Mapping[str, Changes]) -> list[Arrival]:
        reworked = [
            app
            for app in self._on_yarn
            if app.digest.phases and any(not key.startswith(_COUNTS) for key in changes.get(app.id, ()))
        ]
        again = self._period.read_again([(app.digest.source, changes[app.id]) for app in reworked]) if reworked else []
        phases = {app.id: digest.phases for app, digest in zip(reworked, again, strict=True) if digest}
        if refused := next((app for app in reworked if phases.get(app.id) == ()), None):
            raise SettingError(
                f"Spark would refuse these settings for {refused.id}. survey.open(that id).what_if(...) says why."
            )
        start_at, cluster, arrivals = self._on_yarn[0].started_at if self._on_yarn else 0, self._idle_cluster, []
        for app in self._on_yarn:
            at, queue, own = (app.started_at - start_at) / 1000, self._paths[app.summary.queue], changes.get(app.id, {})
            if app.digest.phases:
                before, after = ([Phase(seconds, 0)] * bool(seconds) for seconds in app.unlogged)
                work = (*before, *phases.get(app.id, app.digest.phases), *after)
                digest = replace(self._started_as_usual(app.digest), phases=work)
                queue = QueueTree(cluster).leaf(moved).path if (moved := own.get("spark.yarn.queue")) else queue
                arrivals.append(Arrival.of_spark(digest, at, queue, own))
            else:
                seconds = max(app.seconds - app.wait_seconds, 0.001)
                mean = Resources(round(app.mb_seconds / seconds), round(app.vcore_seconds / seconds))
                arrivals.append(
                    Arrival.of_load(at, app.summary.user, queue, seconds, mean, max(cluster.minimum.memory_mb, 1))
                )
        return arrivals

    @cached_property
    def _usual_starts(self) -> list[float]:
        starts = [
            (app.digest.am_start_seconds, app.digest.executor_start_seconds)
            for app in self._on_yarn
            if app.digest.executors
        ]
        return [sorted(each)[len(each) // 10] for each in zip(*starts, strict=True)] or [0, 0]

    def _started_as_usual(self, digest: Digest) -> Digest:
        """Cap start times at the usual ones: JVMs start slowly behind a backlog, which a change may remove."""
        am, executor = self._usual_starts
        am = digest.am_start_seconds if in_cluster_mode(settings_of(digest)) else min(digest.am_start_seconds, am)
        return replace(digest, am_start_seconds=am, executor_start_seconds=min(digest.executor_start_seconds, executor))

    def _side(self, cluster: Cluster, played: Sequence[Played], paid_seconds: float) -> Side:
        """A fixed cluster is paid for the whole period, even if the work ends sooner."""
        since, until = (at / 1000 for at in self._period.window)
        begin, ends, held = max(self.replayed[0].started_at / 1000, since), [], 0.0
        for app, each in zip(self.replayed, played, strict=True):
            if 0 < each.seconds < math.inf:
                ends.append(min(app.started_at / 1000 + each.seconds, until))
                inside = max(ends[-1] - max(app.started_at / 1000, since), 0) / each.seconds
                held += inside * (each.vcore_seconds if self._period.in_cores else each.mb_seconds)
        seconds = max(max(ends, default=self.replayed[-1].ended_at / 1000) - begin, 0)
        size = queue_use.queue_size(cluster, self._period.queue)
        room = seconds * (size.vcores if self._period.in_cores else size.memory_mb)
        whole = queue_use.queue_size(cluster, None)
        price = self._period.price
        usd = price.usd * price.worker_hours(whole.memory_mb * max(seconds, paid_seconds), 0) if price else None
        return Side(yarn.worker_count(cluster), played, seconds, min(held / room, 1) if room else 0, usd)


def _moved(seen: Played, unchanged: Played, planned: Played) -> Played:
    if planned.seconds == math.inf and unchanged.seconds == math.inf:  # the cluster has changed since it ran
        return seen
    if math.inf in (planned.seconds, unchanged.seconds):
        return planned
    # A miss in the wait comes from the backlog, and shrinks with it.
    share = min(planned.wait / unchanged.wait, 1) if unchanged.wait else 1
    wait = planned.wait + (seen.wait - unchanged.wait) * share
    rest = planned.seconds - planned.wait + (seen.seconds - seen.wait) - (unchanged.seconds - unchanged.wait)
    held = (
        was * then / now if now else was for was, now, then in zip(seen[2:], unchanged[2:], planned[2:], strict=True)
    )
    return seen if planned == unchanged else Played(max(wait, 0), max(wait + rest, planned.seconds / 2), *held)


def _job_changes(jobs: Mapping[str, Sequence[Surveyed]], pairs: Mapping[str, Sequence[Played]]) -> list[JobChange]:
    found = []
    for name, runs in jobs.items():
        if own := [pairs[run.id] for run in runs if run.id in pairs]:
            wait, seconds = ([sum(pair[side][at] for pair in own) / len(own) for side in (0, 1)] for at in (0, 1))
            found.append(JobChange(name, len(own), (wait[0], wait[1]), (seconds[0], seconds[1])))
    return sorted(found, key=lambda job: -job.ratio)
