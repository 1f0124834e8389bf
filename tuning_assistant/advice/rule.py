"""What a rule is given, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeVar

from tuning_assistant.analysis.notebook_lines import Lines
from tuning_assistant.analysis.query_times import TimedQuery, time_queries
from tuning_assistant.analysis.stage_runs import StageRun, measure_stages
from tuning_assistant.errors import TuningError
from tuning_assistant.model.containers import master_is
from tuning_assistant.model.prediction import Prediction, Predictor
from tuning_assistant.model.yarn import Allocation
from tuning_assistant.snapshot.notebook import Notebook, Span
from tuning_assistant.snapshot.reruns import superseded
from tuning_assistant.snapshot.workload import Job, Query, Stage, Workload

T = TypeVar("T")
Severity = Literal["info", "warning", "critical"]
SEVERITIES = ("critical", "warning", "info")  # the gravest first
# Findings of equal severity and gain are shown in this order.
Topic = Literal[
    "Failures", "Query", "YARN", "Kyuubi", "Allocation", "Demand", "CPU", "Work", "Memory", "Settings", "Deployment"
]


@dataclass(frozen=True)
class Location:
    """Where in the work a problem is. A part that is not known is None."""

    query: int | None = None  # the SQL execution's id
    stage: int | None = None
    node: str | None = None  # the operator's name
    code: str | None = None  # the notebook's line that made the operator, if it is known, and then that of the action
    line: str | None = None  # where the first of those is: "In[7], line 3"
    step: int | None = None  # the operator's place in the query's plan


@dataclass(frozen=True)
class Problem:
    """What one rule found. Every text is plain, never markup.

    "critical": work fails, is killed or cannot start. "warning": it measurably costs time or resources, or a setting
    does not do what its author meant. "info": worth knowing; a healthy run may have it.
    """

    severity: Severity
    title: str  # one line, with the main figure
    evidence: str  # what was measured, and where
    fix: str = ""  # what to do about it
    changes: dict[str, str | None] = field(default_factory=dict)  # Spark settings; the model predicts their gain
    yarn: dict[str, str] = field(default_factory=dict)  # an administrator's settings, likewise
    example: str = ""  # a few lines of code, where the fix is not a setting
    seconds: float | None = None  # the job time spent on what it points at, which is the most that a fix could save
    location: Location | None = None
    explains: tuple[
        tuple[str, int | None], ...
    ] = ()  # the rules and stages whose findings are only symptoms of this one
    in_code: bool = False  # no executor setting cures it
    is_last_resort: bool = False  # told only if no other finding accounts for the failure
    at_stake_slots: int = 0  # the most slots that a fix beyond the model would bring


NO_RESOURCE_MANAGER = (
    "YARN's ResourceManager, usually on port 8088 of the master: pass resource_manager=URL or --resource-manager"
)


class Lacks(Exception):
    """Raised by a rule that cannot judge. The message completes "needs ...", and says what would supply it."""


class Context:
    """One application under diagnosis. Asking for a part that is absent raises Lacks."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.snapshot = predictor.snapshot
        self.settings = predictor.settings

    @property
    def is_pasted(self) -> bool:
        """Pasted text is a fragment: that it does not set a key proves nothing."""
        return self.snapshot.source == "text"

    @property
    def on_yarn(self) -> bool:
        return master_is(self.settings, "yarn") and not self.snapshot.is_serverless

    @property
    def today(self) -> Prediction:
        if (today := self.predictor.today_if_accepted) is None:
            raise Lacks("settings that Spark accepts")
        return today

    @property
    def workload(self) -> Workload:
        workload = self.snapshot.workload
        if workload is None or not workload.stages:
            is_log = self.snapshot.source == "event-log"
            how = ", and this log holds none" if is_log else ": run one with %%tune, or load its event log"
            raise Lacks(f"a job that has run{how}")
        return workload

    @property
    def allocation(self) -> Allocation:
        if self.today.allocation is None:
            raise Lacks(NO_RESOURCE_MANAGER)
        return self.today.allocation

    @property
    def executors_allocation(self) -> Allocation:
        """The allocation, for a rule that judges the executors. Their sizes must be known, not stood in for."""
        read = any(key == "spark.app.id" or key.startswith("spark.executor.") for key in self.settings.conf)
        if self.snapshot.source == "application" and not read:
            raise Lacks("the application's settings, which its UI did not give: pass them as conf={...}")
        return self.allocation

    @property
    def job_seconds(self) -> float:
        """The time during which a job ran."""
        runtime = self.today.runtime if self.workload else None
        if runtime is None:
            raise Lacks("a job with finished tasks: run one with %%tune, or load its event log")
        return runtime.observed

    @cached_property
    def stage_runs(self) -> list[StageRun]:
        return measure_stages(self.today, self.workload) if self.job_seconds else []

    @cached_property
    def queries(self) -> list[TimedQuery]:
        """The queries to judge."""
        return [timed for timed in self._all_queries if timed.query.id not in self.superseded]

    @cached_property
    def superseded(self) -> set[int]:
        return superseded(self.snapshot.work)

    def standing(self, items: Sequence[T], stage_id: Callable[[T], int | None]) -> list[T]:
        """Leave out what befell a query that has run again since, if something befell another."""
        past = {stage for (stage, _), job in self.owners.items() if job.query_id in self.superseded}
        kept = [each for each in items if stage_id(each) not in past]
        return kept if any(stage_id(each) is not None for each in kept) else list(items)

    @cached_property
    def _all_queries(self) -> list[TimedQuery]:
        """The queries that ran, or those of a plan that was only printed, which have no times."""
        if self.snapshot.pasted and self.snapshot.pasted.plans:
            return [TimedQuery(Query(id=number, plan=plan)) for number, plan in enumerate(self.snapshot.pasted.plans)]
        queries = time_queries(self.workload, self.stage_runs)
        if queries and not any(timed.query.plan for timed in queries):
            raise Lacks("the SQL plans, which this source does not hold: read the session or its event log again")
        return [timed for timed in queries if not timed.query.is_upkeep]

    @cached_property
    def query_by_id(self) -> dict[int | None, TimedQuery]:
        try:
            return {timed.query.id: timed for timed in self._all_queries}
        except (Lacks, TuningError):
            return {}

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.snapshot.notebook or Notebook())

    @cached_property
    def run_seconds(self) -> float:
        """The time that the user waited, as far as it is known: the jobs, and the driver's work around them."""
        if self.snapshot.cell and not self.workload.omits_latest:
            return max(self.snapshot.cell.seconds, self.job_seconds)
        around = sum(timed.planning_seconds + timed.ending_seconds for timed in self.query_by_id.values())
        return max(self.job_seconds + around, sum(span.seconds for span in self.spans if span.call))

    @cached_property
    def spans(self) -> list[Span]:
        """What the kernel did in the cells that ran the jobs."""
        actions = (
            self.lines.action(job.started_at or 0, job.ended_at or job.started_at or 0) for job in self.workload.jobs
        )
        cells = {action.frames[-1][0] for action in actions if action}
        return [span for span in self.lines.notebook.spans if span.frames[-1][0] in cells]

    @cached_property
    def owners(self) -> dict[tuple[int, int], Job]:
        return self.snapshot.work.owners()

    def locate(self, stage: Stage) -> Location:
        job = self.owners.get((stage.id, stage.attempt))
        return Location(query=job.query_id if job else None, stage=stage.id)

    def predict(
        self, changes: Mapping[str, object], yarn: Mapping[str, object] | None = None, workers: int | None = None
    ) -> Prediction | None:
        """Return what these changes would give; None if Spark or YARN would not accept them."""
        try:
            return self.predictor.evaluate(changes, yarn, workers)
        except TuningError:
            return None

    def seconds_saved(self, after: Prediction | None) -> float | None:
        """Return the job time that a prediction saves against today's; None without jobs."""
        today = self.predictor.today_if_accepted
        if after is None or after.runtime is None or today is None or today.runtime is None:
            return None
        before_seconds = today.runtime.seconds
        if after.capacity and today.demand.dynamic and today.cluster and today.replayer:
            # A run that waited for new workers would find them there the next time, with no change at all.
            again = today.replayer.replay(today.settings, today.capacity_of(today.grant.executors))
            before_seconds = min(before_seconds, again.seconds if again else before_seconds)
        return before_seconds - after.runtime.seconds


Judge = Callable[[Context], Problem | Iterable[Problem] | None]


@dataclass(frozen=True)
class Rule:
    """A function that judges an application, with the cells of its row in docs/findings.md (`make docs`)."""

    id: str  # public, and never changed
    topic: Topic
    reads: str
    threshold: str
    fix: str
    judge: Judge

    def problems(self, context: Context) -> list[Problem]:
        found = self.judge(context)
        return [found] if isinstance(found, Problem) else list(found or ())


def rule(id: str, *, topic: Topic, reads: str, threshold: str, fix: str) -> Callable[[Judge], Rule]:
    """Make a rule of a function that returns a Problem or None, or that yields a Problem for each instance."""
    return lambda judge: Rule(id, topic, reads, threshold, fix, judge)
