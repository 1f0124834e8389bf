import pytest
from msgspec.structs import replace

import tuning_assistant as ta
from tests.advice.rules.runs import Took, run, stage
from tools.provoked import recording
from tools.provoked.checks import fires, lacks, quiet
from tuning_assistant.advice.diagnosis import diagnose
from tuning_assistant.advice.rules import rules_on
from tuning_assistant.model.prediction import Predictor
from tuning_assistant.snapshot.workload import PeakMemory
from tuning_assistant.sources.eventlog import read_event_log
from tuning_assistant.units import GIB, MIB


@pytest.fixture(scope="module")
def logs(corpus):
    return {log.name.removesuffix(".zstd"): read_event_log(log) for log in corpus.glob("eventlogs/*/*")}


def demo(name):
    return ta.demo(name)._predictor.snapshot


def changed(snapshot, *, stage=lambda each: each, peak=None):
    workload = snapshot.workload
    executors = tuple(replace(each, peak=peak or each.peak) for each in workload.executors)
    return replace(snapshot, workload=replace(workload, stages=tuple(map(stage, workload.stages)), executors=executors))


def test_real_spill_ends_with_more_partitions():
    played = recording("spill")
    assert fires("spill", played.before).severity == "warning"
    assert all(key.startswith("spark.sql.") for key in played.changes)
    assert not any(stage.totals.disk_spill_bytes for stage in played.after.workload.stages)
    quiet("spill", played.after)


def test_spill_of_one_hot_task_is_not_cured_by_partitions():
    def one_hot(stage):
        flat = (0,) * (len(stage.spread.peak_memory_bytes) - 1)
        spread = replace(stage.spread, peak_memory_bytes=(*flat, 200 * MIB), memory_spill_bytes=(*flat, GIB))
        return replace(stage, spread=spread)

    problem = fires("spill", changed(recording("spill").before, stage=one_hot))
    assert (problem.changes, "even out" in problem.fix) == ({}, True)


def test_local_mode_is_given_the_drivers_heap(logs):
    assert list(fires("spill", logs["aqeshuffle_eventlog"]).changes) == ["spark.driver.memory"]


def test_gc_calls_for_heap_only_where_the_heap_fills():
    def collecting(stage):
        return replace(stage, totals=replace(stage.totals, gc_ms=stage.totals.run_ms * 3 // 4))

    healthy = demo("idle-queue")
    quiet("gc-pressure", healthy)
    full = fires("gc-pressure", changed(healthy, stage=collecting, peak=PeakMemory(heap_bytes=23 * GIB)))
    assert ("75%" in full.title, full.changes) == (True, {"spark.executor.memory": "36g"})
    assert fires("gc-pressure", changed(healthy, stage=collecting)).changes == {}


def test_real_gc_of_a_heap_that_a_cache_fills():
    played = recording("cache-on-disk")
    assert list(fires("gc-pressure", played.before).changes) == list(played.changes)
    quiet("gc-pressure", played.after)


def test_gc_of_a_warming_jvm_is_no_pressure(logs):
    """These spend 12% to 16% of their task time collecting, in their first seconds."""
    for name in ("attempt_1_eventlog", "eventlog_4nodes_8cores_dynamic_alloc", "rp_sql_eventlog"):
        quiet("gc-pressure", logs[name])


def test_oversized_heap(logs):
    assert fires("oversized-heap", demo("idle-queue")).changes == {"spark.executor.memory": "6g"}
    assert fires("oversized-heap", demo("busy-nodes")).changes["spark.executor.memoryOverhead"] == "1210m"
    quiet("oversized-heap", changed(demo("idle-queue"), peak=PeakMemory(heap_bytes=12 * GIB)))
    quiet("oversized-heap", logs["nds_q72_dataproc_2_2"])
    assert "peak memory" in lacks("oversized-heap", logs["spark2-eventlog"])


def test_real_cache_on_disk():
    played = recording("cache-on-disk")
    assert list(fires("cache-on-disk", played.before).changes) == ["spark.driver.memory"]  # in local mode
    assert not any(rdd.disk_bytes for rdd in played.after.workload.cached)
    quiet("cache-on-disk", played.after)


def test_training_data_that_the_memory_cannot_hold():
    """On real Spark, such a fit took 13.3 s with a heap of 600 MiB, and 5.7 s with 1,792 MiB."""
    name, tasks = "treeAggregate at RDDLossFunction.scala:61", [Took(0.4, 158 * MIB)] * 2
    turns = [stage(tasks, 2, id=at, at=at / 2, name=name) for at in range(15)]
    small, large = (
        run(*turns, conf={"spark.executor.memory": heap}, executors=1, cores=2) for heap in ("600m", "1792m")
    )
    assert fires("cache-on-disk", small).changes["spark.executor.memory"] == "1792m"
    assert "cannot be predicted" in str(ta.Tuner(small).what_if({"spark.executor.memory": "3g"}))
    quiet("cache-on-disk", large)


def test_real_cache_that_is_never_read_again():
    snapshot = recording("cache-on-disk").before
    assert fires("cache-unused", snapshot).title.startswith("1 cache ")
    assert "other jobs" in lacks("cache-unused", ta.Tuner(snapshot).select(jobs=[0]))
    quiet("cache-unused", demo("busy-nodes"))


def test_a_librarys_own_caches_are_not_the_users(logs):
    assert len(logs["emr.zip"].workload.cached) > 100
    quiet("cache-unused", logs["emr.zip"])


def test_measured_python_workers_against_the_overhead(logs):
    def with_python(size_bytes):
        peak = PeakMemory(heap_bytes=GIB, native_bytes=100 * MIB, python_rss_bytes=size_bytes)
        return changed(logs["application_1553914137147_0018"], peak=peak)

    quiet("python-overhead", with_python(200 * MIB))
    hungry = with_python(3 * GIB)
    changes = fires("python-overhead", hungry).changes
    assert list(changes) == ["spark.executor.memoryOverhead"]
    quiet("python-overhead", replace(hungry, conf=hungry.conf | changes))


def test_unmeasured_python_workers_are_only_pointed_out():
    problem = fires("python-overhead", demo("busy-nodes"))
    assert (problem.severity, problem.title.startswith("15 Python workers share 1.2 GiB")) == ("info", True)
    quiet("python-overhead", demo("idle-queue"))


def test_public_logs_get_one_warning_between_them(logs):
    warnings = [
        (name, each.id)
        for name, snapshot in logs.items()
        for each in diagnose(Predictor(snapshot), rules_on("Memory")).found
        if each.problem.severity != "info"
    ]
    assert warnings == [("aqeshuffle_eventlog", "spill")]
