"""From a snapshot and a set of changes to everything that is predicted about them."""

import contextlib
import dataclasses
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real

from msgspec.structs import replace

from tuning_assistant.errors import SettingError, TuningError
from tuning_assistant.model import work, yarn
from tuning_assistant.model.capacity import capacity_for
from tuning_assistant.model.containers import (
    Container,
    am_container,
    executor_container,
    in_cluster_mode,
    is_local,
    settled_overhead,
    slots_per_executor,
)
from tuning_assistant.model.cost import Cost, cost_of
from tuning_assistant.model.demand import DYNAMIC, Demand, can_release_executors, demand
from tuning_assistant.model.grant import Grant, granted, taken_as_granted
from tuning_assistant.model.kyuubi.engines import Engines, Gateway, Sharing
from tuning_assistant.model.unmodelled import in_doubt, not_predicted
from tuning_assistant.model.work.growth import tables_named
from tuning_assistant.model.work.learning import Timed, learnt
from tuning_assistant.model.yarn import Allocation, Request
from tuning_assistant.privacy.settings import hide_secrets
from tuning_assistant.snapshot.cluster import FIXED_QUEUE, NOTHING, Cluster, Resources
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.notes import Note, any_about, note
from tuning_assistant.snapshot.reruns import superseded
from tuning_assistant.spark.catalog import SETTINGS
from tuning_assistant.spark.settings import Settings
from tuning_assistant.yarn_config.settings import as_texts
from tuning_assistant.yarn_config.tree import QueueTree

QUEUE = "spark.yarn.queue"
_NODE_CHECKS = ("yarn.nodemanager.vmem-", "yarn.nodemanager.disk-health")  # these change no grant
_MOST_EARLIER = 8
_SLOT_KEYS = ("spark.executor.cores", "spark.executor.instances", "spark.task.cpus", "spark.dynamicAllocation.")


class Predictor:
    """Answers what-ifs about one snapshot, and keeps the work that they share."""

    def __init__(self, snapshot: Snapshot, origin: "Predictor | None" = None) -> None:
        """`origin` is the run as it was, where the snapshot has its work on another cluster."""
        self.snapshot, self._origin = snapshot, origin
        self.settings = snapshot.settings

    @classmethod
    def after(cls, prediction: "Prediction") -> "Predictor":
        """Return a predictor for more what-ifs about a prediction's snapshot, which reuses the work done for it."""
        predictor = cls(prediction.snapshot, cls.after(prediction.origin) if prediction.origin else None)
        predictor.replayer = prediction.replayer and prediction.replayer.on_more_data(work.Growth())
        predictor._baseline = prediction.baseline or prediction
        return predictor

    def on(self, other: Snapshot) -> "Predictor":
        """Return a predictor for this work on another's cluster, and under that one's settings."""
        run, assumed = self.snapshot, (*other.assumed, note("other-cluster"))
        moved = replace(other, workload=run.workload, label=run.label, assumed=assumed)
        return Predictor(replace(moved, cell=None, earlier=(), messages=(), samples=()), self)

    @cached_property
    def cluster(self) -> Cluster | None:
        """The cluster as a restarted application would find it, with today's containers given back."""
        cluster, own = self.snapshot.cluster, self.snapshot.own_application
        return yarn.without(cluster, [own.id]) if cluster and own else cluster

    @cached_property
    def gateway(self) -> Gateway:
        return Gateway(self.snapshot)

    @cached_property
    def replayer(self) -> work.Replayer | None:
        if self._origin:
            return self._origin.replayer
        workload = self.snapshot.workload
        return work.Replayer(workload, self.settings) if workload and workload.stages else None

    @cached_property
    def _baseline(self) -> "Prediction | TuningError":
        try:
            return self._evaluate({}, None, None, work.Growth(), None)
        except TuningError as refusal:  # a change may still mend the settings
            return refusal

    @property
    def today(self) -> "Prediction":
        if isinstance(self._baseline, TuningError):
            raise self._baseline
        return self._baseline

    @property
    def today_if_accepted(self) -> "Prediction | None":
        """None where Spark or YARN would refuse today's settings."""
        return None if isinstance(self._baseline, TuningError) else self._baseline

    def only(self, job_ids: Iterable[int]) -> "Predictor":
        if self.snapshot.workload is None:
            raise TuningError("There are no jobs to choose from: no Spark UI or event log was read.")
        if self._origin:
            origin = self._origin.only(job_ids)
            return Predictor(replace(self.snapshot, workload=origin.snapshot.workload), origin)
        return Predictor(replace(self.snapshot, workload=self.snapshot.workload.only(job_ids)))

    def evaluate(
        self,
        changes: Mapping[str, object],
        admin: Mapping[str, object] | None = None,
        workers: int | None = None,
        data_scale: float = 1,
        growing: object = None,
    ) -> "Prediction":
        if isinstance(data_scale, bool) or not isinstance(data_scale, Real) or not 0.001 <= data_scale <= 10_000:
            raise SettingError(f"data_scale={data_scale!r:.40} needs a number from 0.001 to 10,000, such as 10.")
        growth = work.Growth(float(data_scale), tables_named(growing, self.snapshot.work))
        return self._evaluate(changes, admin, workers, growth, self._baseline)

    def _evaluate(
        self,
        changes: Mapping[str, object],
        admin: Mapping[str, object] | None,
        workers: int | None,
        growth: work.Growth,
        baseline: "Prediction | TuningError | None",
    ) -> "Prediction":
        kyuubi_changes, spark_changes = self.gateway.real_changes(changes)
        real_changes = self.settings.real_changes(spark_changes) | kyuubi_changes
        if run := self._origin:  # the job's own code may set these, so a return to the default is a change too
            undone = run.settings.real_changes(spark_changes).items()
            real_changes |= {
                key: value for key, value in undone if key.startswith("spark.sql.") and key in run.snapshot.conf
            }
        if any(key.startswith("spark.executor.memory") for key in real_changes):
            real_changes |= settled_overhead(self.settings.changed(real_changes))
        sharing = self.gateway.sharing(kyuubi_changes)
        settings = self.settings.changed(real_changes)
        keys = admin_keys({} if admin is None else admin)
        cluster = self._changed_cluster(keys, workers)
        if cluster and sharing and sharing.is_changed:  # new engines replace all of today's
            cluster = yarn.without(cluster, [app.id for app in self.gateway.siblings])
        if self.cluster and workers == yarn.worker_count(self.cluster):
            workers = None

        executor, am, slots_each = executor_container(settings), am_container(settings), slots_per_executor(settings)
        replayer = self.replayer and self.replayer.on_more_data(growth)
        peak_tasks = replayer.peak_tasks(settings) if replayer else None
        # Some distributions keep shuffle data by means of their own, as an application that did start proves.
        started = self.snapshot.app_id and self.settings.flag(DYNAMIC) and not can_release_executors(self.settings)
        wanted = demand(settings, peak_tasks, keeps_shuffle_data=bool(started))
        request = Request(
            user=sharing.yarn_user if sharing else self.snapshot.user,
            queue=(None if QUEUE in real_changes and self._may_choose_queue else self.snapshot.queue)
            or settings.text(QUEUE)
            or "",
            executor=executor.resources,
            am=self._waiting_am(settings, spark_changes) or (am.resources if am else None),
            executors=wanted.target,
            executor_label=settings.text("spark.yarn.executor.nodeLabelExpression"),
            am_label=settings.text("spark.yarn.am.nodeLabelExpression"),
        )
        is_asked = request.queue == real_changes.get(QUEUE)
        if cluster and is_asked and (name := QueueTree(cluster).accepted_name(request.queue)) != request.queue:
            raise SettingError(f"YARN refuses the queue {request.queue!r:.80} by that name. Write {QUEUE}={name}.")
        allocation = yarn.allocate(cluster, request) if cluster else None
        if allocation:
            grant = granted(wanted, allocation, slots_each)
        else:
            grant = taken_as_granted(wanted, executor, am, slots_each)
        return Prediction(
            self.snapshot,
            baseline,
            replayer,
            real_changes,
            keys,
            workers,
            settings,
            executor,
            am,
            wanted,
            cluster,
            request,
            allocation,
            grant,
            sharing,
            *growth,
            origin=self._origin.today if self._origin else None,
        )

    def _waiting_am(self, settings: Settings, changes: Iterable[str]) -> Resources | None:
        """An application that has not started has no settings to read, but YARN knows its AM's size."""
        own = self.snapshot.own_application if self.snapshot.source == "application" else None
        heap = "spark.driver.memory" if in_cluster_mode(settings) else "spark.yarn.am.memory"
        is_resized = am_container(settings) != am_container(self.settings) or heap in changes
        if own is None or own.admitted or own.unmanaged or is_resized:
            return None
        return own.am if own.am.memory_mb else None

    @property
    def _may_choose_queue(self) -> bool:
        return not any_about((*self.snapshot.assumed, *(self.cluster.assumed if self.cluster else ())), FIXED_QUEUE)

    def _changed_cluster(self, admin: Mapping[str, str], workers: int | None) -> Cluster | None:
        if self.cluster is None:
            if any(not key.startswith(_NODE_CHECKS) for key in admin) or workers is not None:
                raise SettingError(
                    "yarn= and workers= change a cluster, and nothing is known about this one. "
                    "Give one, as with cluster=ta.describe(nodes=[...])."
                )
            return None
        cluster = yarn.with_settings(self.cluster, admin)
        return cluster if workers is None else yarn.with_workers(cluster, workers)


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a set of changes would bring. The work is replayed when first asked for, since a search skips most plans."""

    snapshot: Snapshot
    baseline: "Prediction | TuningError | None"  # today's prediction or why there is none; None if this is today's
    replayer: work.Replayer | None  # the work that was seen
    changes: dict[str, str | None]
    yarn: dict[str, str]
    workers: int | None  # None: as today
    settings: Settings  # with the changes
    executor: Container
    am: Container | None
    demand: Demand
    cluster: Cluster | None  # with the changes, before the application arrives
    request: Request
    allocation: Allocation | None
    grant: Grant
    sharing: Sharing | None  # None without Kyuubi
    data_scale: float = 1
    growing: tuple[str, ...] = ()  # the tables that it multiplies; all, if none is named
    origin: "Prediction | None" = None  # the run as it was, if this is on another cluster
    advice: str = ""  # what a recommendation aimed at
    reasons: dict[str, str] = field(default_factory=dict)  # its reason for each change

    @property
    def today(self) -> "Prediction":
        if isinstance(self.baseline, TuningError):  # this plan mends settings with which nothing starts
            nothing = dataclasses.replace(self.grant, executors=0, executors_high=0, slots=0, used_mb=0, used_vcores=0)
            refused = self.allocation and dataclasses.replace(self.allocation, blocked=str(self.baseline), used=NOTHING)
            return dataclasses.replace(
                self, baseline=None, changes={}, yarn={}, workers=None, grant=nothing, allocation=refused
            )
        return self.baseline or self

    @property
    def conditions(self) -> tuple[dict[str, str], int | None, float, tuple[str, ...]]:
        """All that it changes beside Spark's settings, in the order that `evaluate` takes."""
        return self.yarn, self.workers, self.data_scale, self.growing

    @property
    def changes_anything(self) -> bool:
        return bool(self.changes or self.yarn or self.origin) or self.workers is not None or self.data_scale != 1

    @property
    def held_now(self) -> tuple[Resources, Resources]:
        """What the application's AM and its executors hold at this moment."""
        own = self.snapshot.own_application
        if own is None:
            return NOTHING, NOTHING
        am = NOTHING if own.unmanaged else own.am.at_most(own.used)
        return am, own.used - am

    @cached_property
    def engines(self) -> Engines | None:
        return self.sharing.engines(self.cluster, self.request, self.demand, self.grant) if self.sharing else None

    @cached_property
    def capacity(self) -> work.Capacity | None:
        """The executors to run the work on. None stands for those that it had, where the plan leaves them alone."""
        if self.today is self and not self.origin:
            return None
        planned, today = self.capacity_of(self.grant.executors), self.today
        asks_anew = planned.dynamic and self.data_scale > 1 and not self.is_local
        if self.origin or asks_anew or any(key.startswith(_SLOT_KEYS) for key in self.changes):
            return planned
        if "spark.master" in self.changes and (
            threads := re.fullmatch(r"local\[(\d{1,4})\]", self.changes["spark.master"] or "")
        ):
            slots = max(int(threads[1]) // self.settings.integer("spark.task.cpus"), 1)
            cpus = self.snapshot.driver_cpus or max(self.observed_slots, slots, 2)
            return work.Capacity(1, slots, physical_cores=cpus)
        return None if self.is_local or planned == today.capacity_of(today.grant.executors) else planned

    @property
    def is_local(self) -> bool:
        return is_local(self.settings)

    @property
    def slots(self) -> int:
        """The slots that the work would run on. A local master keeps its own, until a plan sizes the executors."""
        return self.capacity.slots if self.capacity else (self.is_local and self.observed_slots) or self.grant.slots

    def capacity_of(self, executors: int) -> work.Capacity:
        return capacity_for(self, executors)

    @cached_property
    def stages(self) -> tuple[work.StagePlan, ...]:
        replayer, capacity = self.replayer, self.capacity
        return replayer.plan_stages(self.settings, capacity.slots if capacity else None) if replayer else ()

    @property
    def other_sample(self) -> Note | None:
        """Says that sample() or randomSplit() would pick other rows."""
        return next((each.other_sample for each in self.stages if each.other_sample), None)

    def settings_before(self, key: str) -> Settings:
        """Return the settings that a change of this key is told against: a moved run's own, if it replaces those."""
        run = self.origin
        if run and key.startswith("spark.sql.") and key in run.settings.conf:
            return self.snapshot.settings if run.settings.has_value(key, self.changes.get(key) or "") else run.settings
        return self.snapshot.settings

    @cached_property
    def saw_failure(self) -> bool:
        """Whether most of the work that was seen failed, so that it says little of how long a whole run takes."""
        if isinstance(seen := self.origin or self.baseline, Prediction):
            return seen.saw_failure
        earlier = superseded(self.snapshot.work)
        jobs = [job for job in self.snapshot.work.jobs if job.query_id not in earlier]
        last_jobs = {job.id if job.query_id is None else f"query {job.query_id}": job for job in jobs}.values()
        lengths = [((job.ended_at or 2**62) - (job.started_at or 0), job.status) for job in last_jobs]
        failed = sum(
            ms for ms, status in lengths if status == "failed" or (status == "running" and self.snapshot.has_ended)
        )
        return failed > sum(ms for ms, _ in lengths) / 2

    @property
    def has_work(self) -> bool:
        """Whether there is a job to replay, which this tells without replaying it."""
        return self.replayer is not None and self.replayer.has_jobs

    @cached_property
    def replayed(self) -> work.Runtime | None:
        """The run time by the one run that was seen."""
        return self.replayer.replay(self.settings, self.capacity) if self.replayer else None

    @cached_property
    def runtime(self) -> work.Runtime | None:
        if (runtime := self.replayed) is None or not self.changes_anything:
            return runtime
        table_rows = self.snapshot.work.table_rows if self.growing else {}
        growth = work.Growth(self.data_scale, self.growing).in_all(table_rows)
        return in_doubt(learnt(runtime, self.settings, growth, self.today.timed), self.not_predicted)

    @cached_property
    def not_predicted(self) -> tuple[str, ...]:
        return not_predicted(self.changes, self.snapshot.work)

    @cached_property
    def timed(self) -> list[Timed]:
        """The earlier runs of this work, each with what would have been predicted for it."""
        rows, tables, found = self.snapshot.work.input_rows, self.snapshot.work.table_rows, []
        warm_up = self.replayed.warm_up if self.replayed else 0
        for run in self.snapshot.earlier[-_MOST_EARLIER:]:
            changes = {
                key: run.settings.get(key) for key in SETTINGS if key in run.settings or key in self.settings.conf
            }
            with contextlib.suppress(TuningError):
                ratio = run.input_rows / rows if rows and run.input_rows else 1
                growth = work.Growth.between(tables, run.table_rows, ratio)
                then = Predictor.after(self).evaluate(changes, None, None, *growth)
                if then.replayed and then.replayed.seconds and run.job_seconds:
                    seconds = run.job_seconds + then.replayed.driver_seconds
                    alike = not then.changes_anything, run.warm_up_seconds - warm_up
                    found.append(Timed(then.settings, growth.in_all(tables), then.replayed, seconds, *alike))
        return found

    @cached_property
    def observed_slots(self) -> int:
        """The most slots that the work really had."""
        if self.today is not self:
            return self.today.observed_slots
        return max((held for _, held, _ in self.runtime.observed_usage.steps), default=0) if self.runtime else 0

    @property
    def resource_hours(self) -> tuple[float, float] | None:
        """The core-hours and GiB-hours that executors hold while jobs run."""
        if self.runtime is None:
            return None
        usage, task_cpus = self.runtime.usage, self.settings.integer("spark.task.cpus")
        return (
            usage.slot_seconds_held * task_cpus / 3600,
            usage.executor_seconds * self.grant.container_mb / 1024 / 3600,
        )

    @property
    def cost(self) -> Cost | None:
        """What the executors and the ApplicationMaster cost while jobs run."""
        return cost_of(self, self.runtime) if self.snapshot.price and self.runtime else None

    @cached_property
    def memory(self) -> work.Memory | None:
        return self.replayer.memory(self.settings, self.capacity) if self.replayer and self.grant.executors else None


def admin_keys(given: Mapping[str, object]) -> dict[str, str]:
    keys = as_texts(given)
    for key in keys:
        if not key.startswith("yarn."):
            raise SettingError(
                f"{key[:80]} is not one of YARN's keys. Write it in full, as in "
                "yarn.scheduler.capacity.root.default.user-limit-factor."
            )
    return hide_secrets(keys)
