"""Small cases whose answers can be worked out by hand. tools/accuracy holds the model to real runs."""

import heapq
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import tuning_assistant as ta
from tests.advice.rules import runs
from tests.advice.rules.runs import Took
from tools.provoked import recording
from tuning_assistant.errors import TuningError
from tuning_assistant.model.work import Capacity, Replayer
from tuning_assistant.render.notes import sentence, worded
from tuning_assistant.snapshot.plans import Operator
from tuning_assistant.snapshot.workload import (
    Executor,
    Job,
    PeakMemory,
    Query,
    Scan,
    Spread,
    Stage,
    Task,
    Totals,
    Workload,
)
from tuning_assistant.spark.settings import Settings

MIB = 1024**2
PARTITIONS, SPLIT = "spark.sql.shuffle.partitions", "spark.sql.files.maxPartitionBytes"
BEFORE = Settings({"spark.sql.adaptive.enabled": "false", "spark.executor.cores": "4", PARTITIONS: "8"}, (3, 5))
SHUFFLED = Totals(shuffle_read_bytes=800 * MIB)


def makespan(durations, slots):
    free = [0] * slots
    for duration in durations:
        heapq.heapreplace(free, free[0] + duration)
    return max(free)


def stage(stage_id, durations, at=1000, slots=4, **facts):
    times = {"submitted_at": at, "launched_at": at, "ended_at": at + makespan(durations, slots)}
    return Stage(id=stage_id, tasks=len(durations), durations_ms=tuple(durations), **{**times, **facts})


def workload(*stages, query=None, slots=4, **executor):
    """One job for each stage."""
    jobs = tuple(
        Job(id=s.id, started_at=s.submitted_at, ended_at=s.ended_at, stage_ids=(s.id,), query_id=query and query.id)
        for s in stages
    )
    executors = (Executor(id="1", cores=slots, **executor),)
    return Workload(jobs=jobs, stages=stages, executors=executors, queries=(query,) if query else ())


def seconds(work, capacity, **changes):
    return Replayer(work, BEFORE).replay(BEFORE.changed(changes), capacity).seconds


def test_nothing_has_run():
    replayer = Replayer(Workload(), BEFORE)
    assert (replayer.peak_tasks(BEFORE), replayer.replay(BEFORE), replayer.plan_stages(BEFORE, 4)) == (None, None, ())
    assert replayer.memory(BEFORE).heap_need_mb is None


@given(st.lists(st.integers(1, 5000), min_size=5, max_size=60), st.integers(1, 20))
def test_a_lone_stage_is_list_scheduled(durations, slots):
    assert seconds(workload(stage(0, durations)), Capacity(slots, 1)) == pytest.approx(
        makespan(durations, slots) / 1000
    )


@pytest.mark.parametrize(("slots", "tolerance"), [(16, 0.01), (200, 0.03), (2000, 0.12), (50_000, 0.02)])
def test_a_large_stage_in_runs_is_close_to_one_task_at_a_time(slots, tolerance):
    chance = random.Random(slots)
    durations = [round(chance.lognormvariate(7, 0.6)) for _ in range(20_000)]
    predicted = seconds(workload(stage(0, durations, slots=64), slots=64), Capacity(slots, 1))
    assert predicted == pytest.approx(makespan(durations, slots) / 1000, rel=tolerance)


def test_time_between_cells_is_not_work():
    work = workload(stage(0, [1000] * 8), stage(1, [1000] * 8, at=3_600_000))
    runtime = Replayer(work, BEFORE).replay(BEFORE, Capacity(2, 4))

    assert (runtime.observed, runtime.seconds, runtime.usage.executor_seconds) == pytest.approx((4, 2, 4))
    assert [moment.busy for moment in runtime.usage.timeline(2)] == pytest.approx([8, 8])
    assert Replayer(work.only([1]), BEFORE).replay(BEFORE).observed == pytest.approx(2)


def test_jobs_side_by_side_add_their_demand_and_share_slots():
    work = workload(stage(0, [1000] * 3), stage(1, [1000] * 2), slots=5)

    assert Replayer(work, BEFORE).peak_tasks(BEFORE) == 5
    assert (seconds(work, Capacity(5, 1)), seconds(work, Capacity(1, 1))) == pytest.approx((1, 5))


@pytest.mark.parametrize(("mode", "short_job_seconds"), [("FIFO", 11), ("FAIR", 1.9)])
def test_a_short_job_overtakes_only_from_another_fair_pool(mode, short_job_seconds):
    work = workload(stage(0, [1000] * 40, pool="a"), stage(1, [1000] * 2, at=1100, ended_at=12_000, pool="b"))
    runtime = Replayer(work, BEFORE).replay(BEFORE.changed({"spark.scheduler.mode": mode}), Capacity(1, 4))
    assert runtime.stage_seconds[1] == pytest.approx(short_job_seconds, abs=0.11)


def test_dynamic_allocation_doubles_its_requests_and_lets_idle_executors_go():
    # Requests at 1, 2 and 3 s bring 1, 3 and 7 executors, each 6 s later.
    first, second = stage(0, [10_000] * 7, slots=7), stage(1, [10_000] * 7, at=500_000, slots=7)
    soon = stage(1, [10_000] * 7, at=20_000, slots=7)
    capacity, dynamic = Capacity(7, 1, dynamic=True), {"spark.default.parallelism": "3"}
    before = BEFORE.changed(dynamic)

    assert Replayer(workload(first, second, slots=7), before).replay(before, capacity).seconds == pytest.approx(38)
    assert Replayer(workload(first, soon, slots=7), before).replay(before, capacity).seconds == pytest.approx(29)


def test_slots_beyond_the_cores_help_only_tasks_that_wait():
    busy, waiting = stage(0, [1000] * 16, totals=Totals(cpu_ms=15_000)), stage(0, [1000] * 16)
    crowded = Capacity(4, 4, physical_cores=4)
    assert (seconds(workload(busy), crowded), seconds(workload(waiting), crowded)) == pytest.approx((4, 1), abs=0.01)


def test_a_hot_key_does_not_shrink():
    query = Query(id=0, shuffle_partitions=8)
    even = workload(stage(0, [8000] * 8, totals=SHUFFLED), query=query)
    hot = workload(stage(0, [8000] * 7 + [60_000], totals=SHUFFLED), query=query)

    assert seconds(even, Capacity(16, 4), **{PARTITIONS: "64"}) == pytest.approx(1, abs=0.05)
    assert seconds(hot, Capacity(16, 4), **{PARTITIONS: "64"}) == pytest.approx(53, abs=0.05)


@pytest.mark.parametrize("adaptive", ["true", "false"])
def test_a_hot_key_in_one_of_two_tasks_is_told_by_its_bytes(adaptive):
    """The times and sizes are of a real applyInPandas, which more partitions made no faster."""
    sizes, times = (9_802_205,) * 3 + (70_984_695,) * 6, (4677,) * 3 + (7153,) * 6
    none = dict.fromkeys(("peak_memory_bytes", "memory_spill_bytes"), (0,) * 9)
    facts = {
        "totals": Totals(shuffle_read_bytes=80_786_900, run_ms=11_830),
        "spread": Spread(duration_ms=times, run_ms=times, read_bytes=sizes, **none),
        "slowest": (Task(index=0, duration_ms=7153, read_bytes=sizes[-1]),),
    }
    partitions = 200 if adaptive == "true" else 2
    before = BEFORE.changed({"spark.sql.adaptive.enabled": adaptive, PARTITIONS: str(partitions)})
    query = Query(id=0, shuffle_partitions=partitions)
    work = workload(stage(0, [7153, 4677], slots=2, completed_tasks=2, **facts), query=query, slots=2)
    after = before.changed({PARTITIONS: "16", "spark.sql.adaptive.advisoryPartitionSizeInBytes": "4m"})
    assert Replayer(work, before).replay(after, Capacity(4, 4)).seconds > 6


def test_a_query_keeps_its_own_partition_count_until_the_setting_is_changed():
    work = workload(stage(0, [100] * 30, totals=SHUFFLED), query=Query(id=0, shuffle_partitions=30))
    replayer = Replayer(work, BEFORE)
    assert [replayer.peak_tasks(one) for one in (BEFORE, BEFORE.changed({PARTITIONS: "12"}))] == [30, 12]


def test_a_cache_follows_the_scan_that_fills_it_only_if_that_runs_again():
    scan = Scan(format="parquet", stage_id=0, files=1, size_bytes=1024 * MIB, splittable=True)
    stages = stage(0, [100] * 8, cached_rdds=(3,)), stage(1, [100] * 8, at=9000, cached_rdds=(3,), cached_by=0)
    work, after = workload(*stages, query=Query(id=0, scans=(scan,))), BEFORE.changed({SPLIT: "32m"})

    assert [plan.tasks for plan in Replayer(work, BEFORE).plan_stages(after, 4)] == [32, 32]
    assert [plan.tasks for plan in Replayer(work.only([1]), BEFORE).plan_stages(after, 4)] == [8]


@pytest.mark.parametrize(
    ("scan", "clue"),
    [
        (Scan(format="jdbc", stage_id=0), "numPartitions"),
        (Scan(format="bigquery", stage_id=0), "preferredMinParallelism"),
        (Scan(format="csv", stage_id=0, files=1, size_bytes=700 * MIB), "cannot be split"),
    ],
)
def test_a_source_that_ignores_the_split_size_says_what_governs_it(scan, clue):
    work = workload(stage(0, [5000]), query=Query(id=0, scans=(scan,)))
    (plan,) = Replayer(work, BEFORE).plan_stages(BEFORE.changed({SPLIT: "1m"}), 64)

    assert (plan.tasks_low, plan.tasks_high) == (1, 1)
    assert clue in sentence(plan.note)


def test_memory_follows_partitions_and_cores():
    flat = dict.fromkeys(("duration_ms", "run_ms", "read_bytes"), (1000,) * 9)
    spread = Spread(**flat, peak_memory_bytes=(100 * MIB,) * 9, memory_spill_bytes=(300 * MIB,) * 9)
    query = Query(id=0, shuffle_partitions=8, operators={"BatchEvalPython": 1})
    peak = PeakMemory(heap_bytes=MIB, native_bytes=100 * MIB, python_rss_bytes=200 * MIB)
    work = workload(stage(0, [1000] * 8, totals=SHUFFLED, spread=spread), query=query, peak=peak)
    replayer = Replayer(work, BEFORE)

    today = replayer.memory(BEFORE)
    assert today.task_mb == pytest.approx((1024 - 300) * 0.6 / 4) and 100 + 300 <= today.task_need_mb < 500
    assert ["spill" in warning for warning in worded(today.warnings)] == [True]
    assert replayer.memory(BEFORE.changed({"spark.executor.memory": f"{today.heap_need_mb}m"})).warnings == ()
    assert replayer.memory(BEFORE.changed({PARTITIONS: "40"})).warnings == ()
    wide = replayer.memory(BEFORE.changed({"spark.executor.cores": "16"}))
    assert wide.overhead_need_mb >= 100 + 16 * 50
    assert "may be killed" in sentence(wide.warnings[-1])

    unmeasured = replace(work, executors=(Executor(id="1", cores=4, peak=replace(peak, python_rss_bytes=0)),))
    assert Replayer(unmeasured, BEFORE).memory(BEFORE).overhead_need_mb is None


def test_a_killed_executor_needs_more_overhead_than_it_had():
    reason = "Container killed by YARN for exceeding physical memory limits. 1.4 GB of 1.4 GB physical memory used."
    memory = Replayer(workload(stage(0, [100]), removed_reason=reason), BEFORE).memory(BEFORE)

    assert memory.overhead_need_mb > 384
    assert "killed" in sentence(memory.warnings[0])


@pytest.mark.parametrize("ids", [[7], ["0"], [True], 0, "0", None])
def test_unknown_jobs_are_refused(ids):
    with pytest.raises(TuningError):
        workload(stage(0, [100]), stage(1, [100], at=5000)).only(ids)


def test_a_wait_for_the_first_executors_comes_again():
    work = workload(stage(0, [1000] * 8, launched_at=6000, ended_at=8000), added_at=6000)
    assert seconds(work, Capacity(2, 4)) == pytest.approx(6)


def test_a_straggler_has_a_core_to_itself_once_the_others_end():
    """Eight tasks on two cores run at a quarter of their speed: seven end after 4 s, and the last has 9 s to go."""
    cpu = Totals(cpu_ms=17_000, input_bytes=MIB)
    roomy = workload(stage(0, [10_000] + [1000] * 7, slots=2, totals=cpu), slots=2)
    crowded = workload(stage(0, [13_000] + [4000] * 7, slots=8, totals=cpu), slots=8)

    assert seconds(roomy, Capacity(1, 8, physical_cores=2)) == pytest.approx(13)
    assert seconds(crowded, Capacity(1, 2, physical_cores=2)) == pytest.approx(10)
    assert seconds(crowded, Capacity(1, 1, physical_cores=2, slowing=1)) == pytest.approx(17)


def test_the_range_covers_python_that_computes_and_python_that_waits():
    work = workload(stage(0, [1000] * 16), query=Query(id=0, operators={"BatchEvalPython": 1}))
    runtime = Replayer(work, BEFORE).replay(BEFORE, Capacity(4, 4, physical_cores=4))
    assert runtime.low < 1 < 4 < runtime.high


def test_the_cost_of_launching_tiny_tasks_goes_with_them():
    """On real YARN, these 1,000 tasks took 9.6 s, and then 0.2 s as 16. The first run's warm-up is replayed."""
    runs = recording("tiny-tasks")
    before = runs.before.settings
    runtime = Replayer(runs.before.workload, before).replay(before.changed(runs.changes))
    assert runtime.seconds < runtime.observed / 2


def test_under_fair_the_default_pool_is_shared_unless_a_file_defines_the_pools():
    long, short = stage(0, [1000] * 16), stage(1, [1000] * 2, at=1500, ended_at=3000)
    fair = BEFORE.changed({"spark.scheduler.mode": "FAIR"})
    replayer = Replayer(workload(long, short), fair)
    shared, in_turn = (
        replayer.replay(settings, Capacity(1, 4)).stage_seconds[1]
        for settings in (fair, fair.changed({"spark.scheduler.allocation.file": "pools.xml"}))
    )
    assert in_turn == pytest.approx(3 * shared, rel=0.02)  # 4.5 s behind the long stage, and 1.5 s beside it


def test_the_range_reaches_down_where_merged_tasks_were_nearly_empty():
    played = recording("tiny-tasks")
    plan = ta.Tuner(played.before).what_if(played.changes)
    assert plan.runtime.low < plan.runtime.observed / 10  # the real run took a sixtieth


@pytest.mark.parametrize(
    ("name", "seconds_more"), [("ArrowEvalPython", 198 * 0.11), ("FlatMapGroupsInPandas", 28 * 0.11)]
)
def test_only_a_function_of_whole_groups_starts_no_python_for_an_empty_partition(name, seconds_more):
    """On real Spark an empty task took 0.1 to 0.3 s under a pandas UDF, and next to nothing under applyInPandas."""
    plan = (Operator(name=name, stages=(0,), metrics={"rows": 30}),)
    spread = Spread(**dict.fromkeys(Spread.__struct_fields__, (2000,) * 9))
    ran = stage(0, [2000] * 2, completed_tasks=2, totals=SHUFFLED, spread=spread, runs_python=True)
    before = BEFORE.changed({PARTITIONS: "2"})
    replayer = Replayer(workload(ran, query=Query(id=0, shuffle_partitions=2, plan=plan)), before)
    (planned,) = replayer.plan_stages(before.changed({PARTITIONS: "200"}))
    assert planned.overhead_seconds == pytest.approx(seconds_more, abs=1.1)


def test_a_cache_that_is_filled_from_another_has_its_partitions():
    """As in a loop of localCheckpoint(), whose every stage had the first shuffle's count on real Spark."""
    first = stage(0, [100] * 8, totals=SHUFFLED, cached_rdds=(3,))
    second, third = stage(1, [100] * 8, at=5000, cached_rdds=(3, 4)), stage(2, [100] * 8, at=9000, cached_by=1)
    replayer = Replayer(workload(first, second, third, query=Query(id=0, shuffle_partitions=8)), BEFORE)
    assert [plan.tasks for plan in replayer.plan_stages(BEFORE.changed({PARTITIONS: "2"}))] == [2, 2, 2]


def test_fewer_and_larger_tasks_take_in_the_hot_keys():
    tasks = [Took(9, 60 * MIB)] * 60 + [Took(18, 120 * MIB)] * 5
    conf = {"spark.sql.adaptive.coalescePartitions.parallelismFirst": "false"}
    ran = runs.run(runs.stage(tasks, 16, shuffled=True), query=Query(id=0, shuffle_partitions=200), conf=conf)
    plan = ta.Tuner(ran).what_if({"spark.sql.adaptive.advisoryPartitionSizeInBytes": "600m"})
    assert plan.runtime.seconds < 2 * (60 * 9 + 5 * 18) / plan.stages.tasks[0]


def test_the_time_rises_smoothly_as_tasks_grow_past_the_hot_keys():
    tasks = [Took(9, 60 * MIB)] * 60 + [Took(18, 120 * MIB)] * 5
    conf = {"spark.sql.adaptive.coalescePartitions.parallelismFirst": "false", PARTITIONS: "2000"}
    query = Query(id=0, shuffle_partitions=2000)
    tuner = ta.Tuner(runs.run(runs.stage(tasks, 64, shuffled=True), query=query, conf=conf, executors=16))
    for size_mb in (100, 110, 120, 130, 200, 600):
        plan = tuner.what_if({"spark.sql.adaptive.advisoryPartitionSizeInBytes": f"{size_mb}m"})
        assert plan.runtime.seconds == pytest.approx(max(18, 630 / plan.stages.tasks[0]), rel=0.05)
