"""Findings on made-up runs whose executors come and go, as on a large cluster."""

from msgspec.structs import replace

import tuning_assistant as ta
from tests.advice.rules.runs import START, Took, run, stage
from tests.model.work.test_large_runs import (
    DYNAMIC,
    GIB,
    HEAP,
    IDLE,
    MAXIMUM,
    MIB,
    PARTITIONS,
    SHUFFLING,
    needing,
    on_dataproc,
    scanning,
)
from tools.provoked.checks import fires, lacks, quiet
from tuning_assistant.advice.rules.yarn.tenants import _fair_share
from tuning_assistant.snapshot.cell import CellRun
from tuning_assistant.snapshot.workload import CachedRdd


def gone(seconds, reason):
    return {"removed_at": START + 1000 * seconds, "removed_reason": reason}


def test_skew_is_found_although_the_idle_executors_were_let_go():
    tasks = [Took(3600, 8 * GIB, 10**8), *[Took(60, 128 * MIB, 10**6)] * 8000]
    problem = fires("skew", run(stage(tasks, 400), conf=DYNAMIC, executors=[{}, *[gone(1270, IDLE)] * 99]))
    assert 2300 < problem.seconds < 2400 and "repartition(8001)" in problem.example


def test_an_idle_executors_end_explains_no_other():
    executors = [{}, gone(5, IDLE), gone(50, "Executor Process Lost")]
    fires("executor-lost", run(stage([60] * 8, 4), executors=executors))
    quiet("executor-lost", run(stage([60] * 8, 4), executors=executors[:2]))


def test_one_tasks_missed_heartbeat_explains_no_other_executors_exit():
    first = stage([60] * 8, 4, failures=("Executor heartbeat timed out after 130000 ms",))
    fires("unexplained-exit", run(first, executors=[{}, gone(50, "Container from a bad node. Exit status: 143.")]))


def test_a_node_that_was_lost_and_made_good_is_not_why_the_cell_failed():
    whole = run(stage([60] * 8, 4, failed_tasks=4), executors=[{}, gone(5, "Container released on a *lost* node")])
    cell = CellRun(started_at=START, seconds=130, outcome="failed", error="KeyError")
    assert fires("node-lost", replace(whole, cell=cell)).severity == "warning"
    given_up = replace(whole.workload.stages[0], status="failed", failures=("FetchFailedException: Failed to connect",))
    fatal = replace(whole, cell=cell, workload=replace(whole.workload, stages=(given_up,)))
    assert fires("node-lost", fatal).title.startswith("Earlier in the cell")
    assert fires("node-lost", replace(fatal, messages=given_up.failures)).severity == "critical"


def test_a_fetch_failure_that_ended_the_cell_leads_its_findings():
    reason = "org.apache.spark.shuffle.FetchFailedException: Failed to connect to worker-1:7337"
    whole = run(stage([60] * 8, 4, status="failed", failed_tasks=4, failures=(reason,)))
    cell = CellRun(started_at=START, seconds=130, outcome="failed", error="Py4JJavaError")
    assert ta.Tuner(replace(whole, cell=cell, messages=(reason,))).diagnose()[0].id == "fetch-failed"


def test_a_fetch_failure_that_was_retried_is_not_why_the_cell_failed():
    reasons = "org.apache.spark.shuffle.FetchFailedException: Failed to connect to worker-1:7337", "ValueError: bad"
    attempts = (
        stage([60] * 8, 4, at=130 * at, attempt=at, status="failed", failed_tasks=4, failures=(reason,))
        for at, reason in enumerate(reasons)
    )
    cell = CellRun(started_at=START, seconds=260, outcome="failed", error="PythonException")
    assert fires("fetch-failed", replace(run(*attempts), cell=cell)).severity == "warning"


def test_partitions_against_a_spill_are_not_sized_for_a_hot_key():
    shuffle = needing(stage([Took(60, GIB)] * 200, 16, shuffled=True), GIB, 2 * GIB, 147 * GIB)
    shuffle = replace(shuffle, totals=replace(shuffle.totals, disk_spill_bytes=100 * GIB))
    assert fires("spill", run(shuffle, query=SHUFFLING, conf={HEAP: "8g"})).changes[PARTITIONS] == "800"


def test_a_split_under_a_row_group_is_no_cure_for_a_spill():
    scan = needing(stage([Took(60, 120 * MIB)] * 400, 16), GIB, GIB // 2)
    scan = replace(scan, totals=replace(scan.totals, disk_spill_bytes=50 * GIB))
    problem = fires("spill", run(scan, query=scanning(400, 120 * MIB), conf={HEAP: "8g"}))
    assert "spark.sql.files.maxPartitionBytes" not in problem.changes


def test_one_executor_that_was_let_go_is_not_why_a_hundred_came_late():
    late = [{"added_at": START + 540_000}] * 99
    waiting = stage([60] * 4000, 400, at=240, ended_at=START + 1_140_000)
    problem = fires("slow-start", run(waiting, conf=DYNAMIC, executors=[{}, gone(60, IDLE), *late]))
    assert "nodes being added" in problem.fix and not problem.changes


def test_a_long_last_wave_is_found_although_its_idle_executors_were_let_go():
    whole = run(stage([600] * 1000, 960), conf=DYNAMIC, executors=[*[{}] * 10, *[gone(661, IDLE)] * 230])
    assert 500 < fires("last-wave", whole).seconds < 600


def test_overhead_comes_from_a_roomy_heap_where_a_larger_container_would_halve_the_executors():
    killed = gone(
        9, "Container killed by YARN for exceeding physical memory limits. 13 GB of 13 GB physical memory used."
    )
    whole = run(needing(stage([60] * 800, 160), 200 * MIB), executors=[killed, *[{}] * 40], conf=DYNAMIC)
    tuner = ta.Tuner(on_dataproc(whole, 20))
    assert tuner.what_if(fires("container-killed", tuner).changes).grant.executors == tuner.what_if().grant.executors


def test_another_cells_caches_are_not_this_ones_fault():
    def selected(**facts):
        whole = run(stage([60] * 16, 16, **facts), stage([60] * 16, 16, id=1, at=100))
        cached = (CachedRdd(id=7, memory_bytes=200 * GIB, disk_bytes=100 * GIB),)
        return ta.Tuner(replace(whole, workload=replace(whole.workload, is_selection=True, cached=cached)))

    quiet("cache-on-disk", selected())
    lacks("cache-unused", selected(cached_rdds=(7,)))


def test_idle_notebooks_leave_their_share_of_a_queue_to_the_others():
    assert _fair_share([*[1] * 28, 64], 1600) == (1600 - 28 - 64) / 1600
    assert _fair_share([2000], 1600) == 0.5


def test_a_task_that_lost_to_its_copy_is_no_wait_for_locality():
    local = stage([62] * 200, 200, locality="NODE_LOCAL", ended_at=START + 150_000)
    fires("locality-wait", run(local, executors=50))
    quiet("locality-wait", run(replace(local, killed_tasks=1), executors=50))


def test_jobs_side_by_side_show_that_the_maximum_binds():
    stages = [stage([60] * 40, 40, id=at, at=at // 2 * 60, submitted_at=START) for at in range(16)]
    problem = fires("max-executors", run(*stages, executors=20, conf=DYNAMIC | {MAXIMUM: "20"}, nodes=25))
    assert "640 tasks for 80 slots" in problem.evidence


def test_a_function_on_whole_groups_is_neither_salted_nor_called_slow_code():
    query = replace(SHUFFLING, operators={"FlatMapGroupsInPandas": 1}, python_stages=(0,))
    tasks = [Took(900, 3 * GIB, 10**7), *[Took(30, 100 * MIB, 10**5)] * 199]
    assert "% 16" not in fires("skew", run(stage(tasks, 16, shuffled=True), query=query)).example
    assert not fires("python-udf", run(stage([60] * 200, 16, cpu_share=0.05), query=query)).in_code
