"""Build a workload from events, counting as AppStatusListener does so that the totals equal the UI's."""

import contextlib
import re
import sys
from collections.abc import Callable, Iterable
from operator import add
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from tuning_assistant.privacy.text import failure_text, safe_name, safe_text
from tuning_assistant.snapshot.notes import Note, note
from tuning_assistant.snapshot.workload import CachedRdd, Executor, Job, Profile, Stage, Totals, Workload, is_python
from tuning_assistant.sources.eventlog import events
from tuning_assistant.sources.eventlog.queries import Queries
from tuning_assistant.sources.spark.tasks import TaskTable, peak_memory, with_cache_readers

_EVENT = re.compile(rb'\{ ?"Event" ?: ?"(?:[\w.]*\.)?(\w+)"')
_TASK_START, _TASK_END = b'{"Event":"SparkListenerTaskStart"', b'{"Event":"SparkListenerTaskEnd"'
_KILLED = ("TaskKilled", "TaskCommitDenied")
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError, OverflowError)


class _Attempt:
    """A stage attempt. Its tasks may end before it is known, and after it has completed."""

    def __init__(self, stage_id: int, attempt: int) -> None:
        self.stage = Stage(id=stage_id, attempt=attempt, status="active")
        self.table = TaskTable()
        self.sums = [0] * len(Totals.__struct_fields__)
        self.completed = self.failed = self.killed = 0
        self.launched_at = sys.maxsize

    def finished(self) -> Stage:
        totals = Totals(**dict(zip(Totals.__struct_fields__, self.sums, strict=True)))
        launched_at = self.launched_at if self.table.executor_ids else None
        stage = replace(
            self.stage,
            completed_tasks=self.completed,
            failed_tasks=self.failed,
            killed_tasks=self.killed,
            submitted_at=self.stage.submitted_at or launched_at,
            launched_at=launched_at,
            # The CPU time and the shuffle write time were summed in nanoseconds.
            totals=replace(totals, cpu_ms=totals.cpu_ms // 10**6, shuffle_write_ms=totals.shuffle_write_ms // 10**6),
        )
        return self.table.describe(stage, whole=True)


def _runs_python(info: events.StageInfo) -> bool | None:
    if not info.rdd_info:
        return None
    # The name of any other RDD may be a path or a whole plan.
    names = ["PythonRDD" for rdd in info.rdd_info if rdd.name == "PythonRDD"]
    for rdd in info.rdd_info:
        if is_python(rdd.scope):
            with contextlib.suppress(*_UNREADABLE):
                names.append(msgspec.json.decode(rdd.scope, type=events.RddScope).name.partition(" ")[0])
    return any(map(is_python, names))


class Listener:
    def __init__(self) -> None:
        self.version: str | None = None
        self.application = events.ApplicationStart()
        self.conf: dict[str, str] = {}
        self.events = self.unreadable = self.tasks = self.seen_until = 0
        self.ended = False
        self._ready_at: int | None = None
        self._jobs: dict[int, Job] = {}
        self._attempts: dict[tuple[int, int], _Attempt] = {}
        self._executors: dict[str, Executor] = {}
        self._peaks: dict[str, tuple[int, ...]] = {}
        self._profiles: dict[int, Profile] = {}
        self._cached: dict[int, CachedRdd] = {}
        self._queries = Queries()
        handlers: dict[str, tuple[type, Callable[[Any], None]]] = {
            "LogStart": (events.LogStart, self._log_started),
            "ApplicationStart": (events.ApplicationStart, self._application_started),
            "ApplicationEnd": (events.ApplicationEnd, self._application_ended),
            "EnvironmentUpdate": (events.EnvironmentUpdate, self._environment_updated),
            "ExecutorAdded": (events.ExecutorChange, self._executor_changed),
            "ExecutorRemoved": (events.ExecutorChange, self._executor_changed),
            "BlockManagerAdded": (events.BlockManagerAdded, self._block_manager_added),
            "ResourceProfileAdded": (events.ProfileAdded, self._profile_added),
            "JobStart": (events.JobStart, self._job_started),
            "JobEnd": (events.JobEnd, self._job_ended),
            "StageSubmitted": (events.StageChange, self._stage_changed),
            "StageCompleted": (events.StageChange, self._stage_changed),
            "StageExecutorMetrics": (events.StageExecutorMetrics, self._stage_measured),
            "TaskEnd": (events.TaskEnd, self._task_ended),
            "SQLExecutionStart": (events.QueryChange, self._queries.changed),
            "SQLAdaptiveExecutionUpdate": (events.QueryChange, self._queries.changed),
            "SQLExecutionEnd": (events.QueryChange, self._queries.ended),
            "DriverAccumUpdates": (events.QueryChange, self._queries.changed),
        }
        self._handlers: dict[bytes, tuple[Callable[[bytes], Any], Callable[[Any], None]]] = {
            f"SparkListener{name}".encode(): (msgspec.json.Decoder(shape, strict=False).decode, handle)
            for name, (shape, handle) in handlers.items()
        }

    def read(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            if line.startswith(_TASK_START):
                continue
            try:
                if line.startswith(_TASK_END):
                    name = b"SparkListenerTaskEnd"
                elif match := _EVENT.match(line):
                    name = match[1]
                elif line.strip():  # a tool has rewritten the log, with its keys in another order
                    line = line.removeprefix(b"\xef\xbb\xbf")
                    name = msgspec.json.decode(line, type=events.Named).event.rpartition(".")[2].encode()
                else:
                    continue
                if handler := self._handlers.get(name):
                    handler[1](handler[0](line))
                    self.events += 1
            except _UNREADABLE:
                self.unreadable += 1

    def workload(self, gaps: Iterable[Note]) -> Workload:
        attempts = (attempt.finished() for _, attempt in sorted(self._attempts.items()))
        stages = tuple(with_cache_readers(stage for stage in attempts if stage.submitted_at is not None))
        used = {stage.profile_id for stage in stages} - {0}
        names = events.ExecutorMetrics.__struct_fields__
        workload = Workload(
            jobs=tuple(job for _, job in sorted(self._jobs.items())),
            stages=stages,
            executors=tuple(
                replace(one, peak=peak_memory(dict(zip(names, self._peaks.get(one.id, ()), strict=False))))
                for one in self._executors.values()
            ),
            profiles=tuple(profile for profile in self._profiles.values() if profile.id in used),
            cached=tuple(self._cached.values()),
            started_at=self.application.timestamp or None,
            ready_at=self._ready_at,
            seen_until=self.seen_until or None,
        )
        return replace(workload, queries=self._queries.of(workload), gaps=(*gaps, *self._gaps(workload)))

    def _gaps(self, workload: Workload) -> Iterable[Note]:
        if not self.ended:
            yield note("log-unfinished")
        # The last line of an unfinished log is usually half written.
        if (skipped := self.unreadable - (not self.ended)) > 0:
            yield note("log-lines-unreadable", count=skipped)
        version = re.match(r"(\d{1,3})\.(\d{1,3})", self.version or "")
        if not version or (int(version[1]), int(version[2])) < (2, 4):
            yield note("log-too-old" if version else "log-version-unknown", about="plans", version=self.version or "")
        elif int(version[1]) < 3 and workload.stages:
            yield note("log-of-spark-2")
        if workload.stages and not workload.executors:
            yield note("log-without-executors")
        if lost := sum(one.status == "complete" and one.completed_tasks < one.tasks for one in workload.stages):
            yield note("log-lacks-tasks", count=lost)

    def _saw(self, time: int | None) -> None:
        self.seen_until = max(self.seen_until, time or 0)

    def _log_started(self, event: events.LogStart) -> None:
        self.version = event.spark_version and safe_text(event.spark_version, 40)

    def _application_started(self, event: events.ApplicationStart) -> None:
        self.application = event
        self._saw(event.timestamp)

    def _application_ended(self, event: events.ApplicationEnd) -> None:
        self.ended = True
        self._saw(event.timestamp)

    def _environment_updated(self, event: events.EnvironmentUpdate) -> None:
        self.conf = event.spark_properties or self.conf

    def _executor_changed(self, event: events.ExecutorChange) -> None:
        name, info = event.executor_id, event.executor_info
        self._saw(event.timestamp)
        if info:
            self._executors[name] = Executor(
                id=name, host=info.host, cores=info.total_cores, added_at=event.timestamp, profile_id=info.profile_id
            )
        elif name in self._executors and self._executors[name].removed_at is None:
            reason = failure_text(event.removed_reason or "") or None
            self._executors[name] = replace(self._executors[name], removed_at=event.timestamp, removed_reason=reason)

    def _block_manager_added(self, event: events.BlockManagerAdded) -> None:
        if event.block_manager_id.executor_id == "driver":
            self._ready_at = self._ready_at or event.timestamp or None

    def _profile_added(self, event: events.ProfileAdded) -> None:
        self._profiles[event.id] = Profile(
            id=event.id,
            executor={name: int(one.amount) for name, one in event.executor_resource_requests.items()},
            task={name: one.amount for name, one in event.task_resource_requests.items()},
        )

    def _job_started(self, event: events.JobStart) -> None:
        properties = event.properties or events.Properties()
        last = max(event.stage_infos, key=lambda info: info.stage_id, default=None)
        self._saw(event.submission_time)
        self._jobs[event.job_id] = Job(
            id=event.job_id,
            name=safe_name(properties.description or (last.stage_name if last else "")),
            status="running",
            started_at=event.submission_time,
            stage_ids=tuple(sorted(event.stage_ids)),
            group=safe_name(properties.group) if properties.group else None,
            query_id=properties.query_id,
        )

    def _job_ended(self, event: events.JobEnd) -> None:
        self._saw(event.completion_time)
        if job := self._jobs.get(event.job_id):
            succeeded = event.job_result.result == "JobSucceeded"
            self._jobs[job.id] = replace(
                job, status="succeeded" if succeeded else "failed", ended_at=event.completion_time
            )

    def _attempt(self, stage_id: int, attempt: int) -> _Attempt:
        return self._attempts.get((stage_id, attempt)) or self._attempts.setdefault(
            (stage_id, attempt), _Attempt(stage_id, attempt)
        )

    def _stage_changed(self, event: events.StageChange) -> None:
        info = event.stage_info
        attempt = self._attempt(info.stage_id, info.stage_attempt_id)
        cached = [rdd for rdd in info.rdd_info if rdd.storage_level.use_memory or rdd.storage_level.use_disk]
        self._cached.update(
            (rdd.rdd_id, CachedRdd(id=rdd.rdd_id, partitions=rdd.number_of_partitions)) for rdd in cached
        )
        self._saw(info.completion_time or info.submission_time)
        attempt.stage = replace(
            attempt.stage,
            name=safe_name(info.stage_name),
            status="failed" if info.failure_reason else "complete" if info.completion_time else "active",
            tasks=info.number_of_tasks,
            submitted_at=info.submission_time,
            ended_at=info.completion_time,
            parents=None if info.parent_ids is None else tuple(sorted(info.parent_ids)),
            pool=safe_text(event.properties.pool) if event.properties and event.properties.pool else attempt.stage.pool,
            profile_id=info.profile_id,
            failures=(failure_text(info.failure_reason),) if info.failure_reason else (),
            cached_rdds=tuple(sorted(rdd.rdd_id for rdd in cached)),
            runs_python=_runs_python(info),
        )
        self._queries.stage_counted(info)

    def _stage_measured(self, event: events.StageExecutorMetrics) -> None:
        self._measured(event.executor_id, event.executor_metrics)

    def _measured(self, executor_id: str, metrics: events.ExecutorMetrics) -> None:
        values = astuple(metrics)
        self._peaks[executor_id] = tuple(map(max, values, self._peaks.get(executor_id, values)))

    def _task_ended(self, event: events.TaskEnd) -> None:
        attempt = self._attempt(event.stage_id, event.stage_attempt_id)
        info, metrics, end, table = event.task_info, event.task_metrics, event.task_end_reason, attempt.table
        succeeded = end.reason == "Success"
        if succeeded:
            attempt.completed += 1
        elif end.reason in _KILLED:
            attempt.killed += 1
        else:
            attempt.failed += 1
            if end.reason == "Resubmitted":  # a second event for a task that had succeeded, whose output is lost
                table.failed_on.add("")  # which names no machine
                return
            told = end.description or end.loss_reason or end.message or ""
            table.fail(f"{end.class_name or end.reason}: {told}", info.executor_id)
        read, written, source = metrics.shuffle_read_metrics, metrics.shuffle_write_metrics, metrics.input_metrics
        shuffled = read.local_bytes_read + read.remote_bytes_read
        table.numbers.fromlist(
            [
                info.task_id,
                info.index,
                succeeded,
                info.finish_time - info.launch_time,
                metrics.executor_run_time,
                source.bytes_read + shuffled,
                metrics.peak_execution_memory,
                metrics.memory_bytes_spilled,
                metrics.jvm_gc_time,
                source.records_read + read.total_records_read,
            ]
        )
        table.executor_ids.append(sys.intern(info.executor_id))
        table.locality[info.locality] += 1
        amounts = (  # in the order of Totals' fields
            metrics.executor_run_time,
            metrics.executor_cpu_time,
            metrics.jvm_gc_time,
            metrics.executor_deserialize_time,
            read.fetch_wait_time,
            written.shuffle_write_time,
            source.bytes_read,
            source.records_read,
            metrics.output_metrics.bytes_written,
            shuffled,
            read.total_records_read,
            written.shuffle_bytes_written,
            written.shuffle_records_written,
            metrics.memory_bytes_spilled,
            metrics.disk_bytes_spilled,
            metrics.result_size,
        )
        attempt.sums = list(map(add, attempt.sums, amounts))
        if info.launch_time < attempt.launched_at:
            attempt.launched_at = info.launch_time
        if info.finish_time > self.seen_until:
            self.seen_until = info.finish_time
        if event.task_executor_metrics and event.task_executor_metrics.JVMHeapMemory > 0:
            self._measured(info.executor_id, event.task_executor_metrics)
        self.tasks += 1
