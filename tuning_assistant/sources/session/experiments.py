"""Run a DataFrame to Spark's `noop` sink under other settings, and leave the session as it was."""

import contextlib
import re
import secrets
import string
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from tuning_assistant.errors import SourceError
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.workload import TRIAL
from tuning_assistant.sources.session import reader
from tuning_assistant.sources.session.spark_connect import is_connect

_JOB_PROPERTIES = ("spark.jobGroup.id", "spark.job.description", "spark.job.interruptOnCancel")
_BY_PARTITION = re.compile(
    r"^(Sample|\w*MapIn\w+|MapPartitions\w*) "
    r"|\b(randn?|monotonically_increasing_id|spark_partition_id|uuid|shuffle|input_file_block_\w+)\("
    r"|\b(first|last|(first|last|any)_value|collect_list|array_agg|percentile_approx|approx_percentile)\(",
    re.I,
)
_ENDED = """{"Event": "SparkListenerStageCompleted", "Stage Info": {"Stage ID": %d, "Stage Attempt ID": 0,
"Stage Name": "", "Number of Tasks": 0, "RDD Info": [], "Parent IDs": [], "Details": "", "Accumulables": []}}"""
_READINGS = 3
_PASSING = re.compile("Project|SubqueryAlias|Offset")
_SHUFFLING = re.compile(
    r"Aggregate|Join|Repartition|Rebalance|Window|Sort|Deduplicate|Distinct|Intersect|Except|\w*Groups"
    r"|CTERelationRef"  # what WITH defines stands elsewhere in the plan
)


class Ran(NamedTuple):
    seconds: float
    outcome: str  # "finished", "stopped" or "failed"
    started_at: int
    error: Exception | None = None
    is_cold: bool = False  # Spark had to compile code for it, which the JVM at first runs slowly


class Experiments:
    def __init__(self, frame: Any) -> None:
        if type(frame).__module__.startswith("pyspark.pandas"):
            raise SourceError("trial() takes a Spark DataFrame. For pandas-on-Spark, give it psdf.to_spark().")
        if not (hasattr(frame, "sparkSession") and hasattr(frame, "isStreaming")):
            kind = f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}".removeprefix("builtins.")
            raise SourceError(f"trial() takes a Spark DataFrame, not a {kind}.")
        self._frame, self._spark = frame, frame.sparkSession
        if is_connect(self._spark):
            raise SourceError("trial() needs a classic session. Under Spark Connect, time each change with %%tune.")
        if self._spark.sparkContext._jsc is None:
            raise SourceError("That DataFrame's session has stopped. Make the DataFrame again.")
        if frame.isStreaming:
            raise SourceError("trial() takes a DataFrame that ends, and this one is a stream.")
        if not self._spark.sparkContext.uiWebUrl:
            raise SourceError("trial() learns from the Spark UI, and spark.ui.enabled is false.")
        self._group = "trial-" + "".join(secrets.choice(string.ascii_lowercase) for _ in range(8))

    def sensitive_to(self) -> dict[str, str]:
        """Return "scan" and "shuffle", as far as their partitions decide the rows, each with the step that makes it so.

        A sample or rand() is drawn for each partition, and first() or a limit takes the rows that happen to come first.
        """
        execution = self._frame._jdf.queryExecution()
        plan, optimized = execution.analyzed(), execution.optimizedPlan().toString()
        # Spark drops a limit that cannot cut a row, as on a global aggregate.
        picks_rows, cuts_rows = "first(" in optimized, "Limit" in optimized
        nodes = [
            (len(line) - len(text), text) for line in plan.toString().splitlines() for text in [line.lstrip(" :+-")]
        ]
        kinds = dict[str, str]()
        for at, (depth, text) in enumerate(nodes):
            end = next((later for later in range(at + 1, len(nodes)) if nodes[later][0] <= depth), len(nodes))
            below = [each for _, each in nodes[at + 1 : end] if not _PASSING.match(each)]
            takes_any = not "".join(below[:1]).startswith("Sort")
            steps = {
                "offset": takes_any and text.startswith("Offset") and "Limit" not in "".join(below[:1]),
                "limit": takes_any and cuts_rows and text.startswith("LocalLimit"),
                "dropDuplicates": picks_rows and text.startswith("Deduplicate"),
                **{_as_typed(found[0]): True for found in _BY_PARTITION.finditer(text)},
            }
            if step := next(filter(steps.get, steps), None):
                shuffles = any(_SHUFFLING.match(each) for each in below)
                kinds = dict.fromkeys(("scan", "shuffle")[: 1 + shuffles], f"{step}()") | kinds
        # A long list of columns is cut short in that text.
        unnamed = dict.fromkeys(("scan", "shuffle"), "a function that is not deterministic")
        return kinds if kinds or plan.deterministic() else unnamed

    def run(self, changes: Mapping[str, str], most_seconds: float | None) -> Ran:
        compilations = self._compilations()
        ended, started_at, clock = threading.Event(), int(time.time() * 1000), time.monotonic()

        def stop_when_late() -> None:
            wait_seconds = most_seconds
            while not ended.wait(wait_seconds):  # an adaptive query may be between two jobs
                self._spark.sparkContext.cancelJobGroup(self._group)
                wait_seconds = 0.2

        with self._changed(changes):
            stopper = threading.Thread(target=stop_when_late, daemon=True)
            stopper.start()
            try:
                self._frame.write.format("noop").mode("overwrite").save()
                return Ran(time.monotonic() - clock, "finished", started_at, None, self._compilations() > compilations)
            except BaseException as error:
                seconds = time.monotonic() - clock
                if reader.is_interrupt(error) or not isinstance(error, Exception):
                    raise KeyboardInterrupt from None
                is_late = most_seconds is not None and seconds >= most_seconds
                return Ran(seconds, "stopped" if is_late else "failed", started_at, error)
            finally:
                ended.set()
                stopper.join()

    def _compilations(self) -> int:
        """The driver compiles a stage's code too, so its count also tells what the executors will have to do."""
        return int(self._spark._jvm.org.apache.spark.metrics.source.CodegenMetrics.METRIC_COMPILATION_TIME().getCount())

    def snapshot(self, ran: Ran) -> Snapshot:
        """Return the session under its own settings, with the jobs of one run."""
        for _ in range(_READINGS):  # a busy driver may answer late, and the runs so far would be lost
            if (snapshot := reader.read_session(self._spark, reader.Where(), ran.started_at)).workload:
                break
        if (workload := snapshot.workload) is None:
            raise SourceError(
                " ".join(str(each.values.get("reason", "")) for each in snapshot.missing).strip()
                or "The Spark UI did not answer."
            )
        # Before Spark 3.5 a broadcast runs in a group of its own.
        queries = {
            job.query_id
            for job in workload.jobs
            if job.group == self._group and 0 <= (job.started_at or 0) - ran.started_at <= 1000 * ran.seconds + 1
        }
        return replace(
            snapshot, workload=workload.only(job.id for job in workload.jobs if job.query_id in queries - {None})
        )

    @contextlib.contextmanager
    def _changed(self, changes: Mapping[str, str]) -> Iterator[None]:
        conf, context = self._spark.conf, self._spark.sparkContext
        settings = {key: conf.get(key, None) for key in changes}
        # An interrupt gives this thread a new one in the JVM, which has no scheduler pool and no tags.
        own = context._jsc.sc().getLocalProperties().stringPropertyNames()
        properties = {key: context.getLocalProperty(key) for key in (*_JOB_PROPERTIES, *own)}

        def restore() -> None:
            for key, value in settings.items():
                conf.unset(key) if value is None else conf.set(key, value)
            for key, value in properties.items():
                context.setLocalProperty(key, value)
            self._drain()
            self._forget_cancelled()

        try:
            context.setJobGroup(self._group, TRIAL, interruptOnCancel=True)
            for key, value in changes.items():
                conf.set(key, value)
            yield
        finally:
            try:
                restore()
            except BaseException:  # a second interrupt must not leave the settings half restored
                restore()
                raise

    def _drain(self) -> None:
        """Wait until none of the run's jobs is left, since it would slow the next run or the user's own."""
        context = self._spark.sparkContext
        tracker, deadline = context.statusTracker(), time.monotonic() + 10
        while time.monotonic() < deadline:
            context.cancelJobGroup(self._group)
            if not {*tracker.getActiveJobsIds()} & {*tracker.getJobIdsForGroup(self._group)}:
                return
            time.sleep(0.1)

    def _forget_cancelled(self) -> None:
        """Tell dynamic allocation again that the run's stages have ended.

        It counts a task that starts just after its stage was cancelled as one less that waits, for good. A session
        that has let all its executors go would then ask for none for a small job, and hang.
        """
        context, tracker = self._spark.sparkContext._jsc.sc(), self._spark.sparkContext.statusTracker()
        with contextlib.suppress(Exception):  # before Spark 3.4 an event cannot be read from text
            if (manager := context.executorAllocationManager()).isDefined():
                jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(self._group)))
                stage_ids = [each for job in jobs if job.status == "FAILED" for each in job.stageIds]
                context.listenerBus().waitUntilEmpty()
                for stage_id in stage_ids:
                    event = self._spark._jvm.org.apache.spark.util.JsonProtocol.sparkEventFromJson(_ENDED % stage_id)
                    manager.get().listener().onStageCompleted(event)


def _as_typed(step: str) -> str:
    name = step.rstrip("( ")
    return name.lower() if name.isupper() else name[0].lower() + name[1:]
