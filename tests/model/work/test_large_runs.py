"""Made-up runs of a size that two cores cannot record. Each answer can be worked out by hand."""

import pytest
from msgspec.structs import replace

import tuning_assistant as ta
from tests.advice.rules.runs import START, Took, run, stage
from tuning_assistant.model.work.cores import Cores
from tuning_assistant.snapshot.cluster import Resources, Worker
from tuning_assistant.snapshot.notes import note
from tuning_assistant.snapshot.plans import Operator
from tuning_assistant.snapshot.summary import RunSummary
from tuning_assistant.snapshot.workload import PeakMemory, Query, Scan

MIB, GIB = 2**20, 2**30
PARTITIONS, INSTANCES = "spark.sql.shuffle.partitions", "spark.executor.instances"
HEAP, OVERHEAD = "spark.executor.memory", "spark.executor.memoryOverhead"
MAXIMUM, INITIAL = "spark.dynamicAllocation.maxExecutors", "spark.dynamicAllocation.initialExecutors"
DYNAMIC = {"spark.dynamicAllocation.enabled": "true", "spark.shuffle.service.enabled": "true"}
IDLE = "Executor killed by driver."
SHUFFLING = Query(id=0, shuffle_partitions=200)


def scanning(files, file_bytes, **facts):
    scan = Scan(format="parquet", stage_id=0, files=files, size_bytes=files * file_bytes, splittable=True, **facts)
    return Query(id=0, scans=(scan,))


def needing(whole, peak_bytes, spill_bytes=0, hot_spill_bytes=0):
    spills = (*[spill_bytes] * 8, spill_bytes + hot_spill_bytes)
    spread = replace(whole.spread, peak_memory_bytes=(peak_bytes,) * 9, memory_spill_bytes=spills)
    totals = replace(whole.totals, memory_spill_bytes=whole.tasks * spill_bytes + hot_spill_bytes)
    return replace(whole, spread=spread, totals=totals)
    return replace(whole, spread=spread, totals=replace(whole.totals, memory_spill_bytes=spill_bytes))


def test_executors_that_were_let_go_would_stay_for_more_data():
    scan = stage([Took(900, 128 * MIB), *[Took(60, 128 * MIB)] * 1999], 200)
    executors = [{}, *[{"removed_at": START + 670_000, "removed_reason": IDLE}] * 49]
    conf = DYNAMIC | {MAXIMUM: "50", INITIAL: "50"}
    tuner = ta.Tuner(run(scan, query=scanning(2000, 128 * MIB), conf=conf, executors=executors))
    assert tuner.what_if(data_scale=10).runtime.seconds == pytest.approx(20_000 * 60 / 200, rel=0.2)


def test_a_run_that_asked_in_vain_for_executors_is_not_promised_more():
    scan = stage([Took(60, 128 * MIB)] * 8000, 200)
    tuner = ta.Tuner(run(scan, query=scanning(8000, 128 * MIB), conf=DYNAMIC, executors=50))
    larger, fastest = tuner.what_if(data_scale=10), tuner.recommend("fastest")
    assert larger.runtime.seconds == pytest.approx(10 * 2400, rel=0.05) and "asked in vain" in repr(larger)
    assert int(fastest.changes.get(INITIAL, 0)) <= 100 and fastest.runtime.seconds > 2400 / 4


def test_executors_that_were_preempted_do_not_come_back_with_a_new_split_size():
    taken = {"removed_at": START + 1, "removed_reason": "Container was preempted."}
    conf, executors = DYNAMIC | {MAXIMUM: "50", INITIAL: "50"}, [*[{}] * 10, *[taken] * 40]
    whole = run(
        stage([Took(60, 128 * MIB)] * 2000, 40), query=scanning(2000, 128 * MIB), conf=conf, executors=executors
    )
    assert ta.Tuner(whole).what_if({"spark.sql.files.maxPartitionBytes": "300m"}).runtime.seconds > 2700


def test_a_straggler_is_no_sign_that_the_cluster_was_full():
    executors = [{}, *[{"removed_at": START + 200_000, "removed_reason": IDLE}] * 49]
    whole = run(stage([1800, *[60] * 199], 200), conf=DYNAMIC, executors=executors)
    assert ta.Tuner(whole)._predictor.replayer.executors.held_back_at is None


@pytest.mark.parametrize("threads", [1, 8])
def test_jobs_are_not_sped_up_by_executors_that_the_ui_has_dropped(threads):
    stages = (stage([60] * (8000 // threads), 800 // threads, id=at) for at in range(threads))
    whole = run(*stages, executors=100, conf={INSTANCES: "200"})
    gaps = (note("ui-dropped-executors", about="executors", count=100),)
    tuner = ta.Tuner(replace(whole, workload=replace(whole.workload, gaps=gaps)))
    assert tuner.what_if({INSTANCES: 100}).runtime.seconds == pytest.approx(1200, rel=0.05)


@pytest.mark.parametrize("draining", [0, 48])
def test_a_cluster_that_has_shrunk_since_does_not_make_the_tasks_look_crowded(draining):
    hosts = [{"host": f"worker-{at // 4}"} for at in range(200)]
    whole = run(stage([60] * 8000, 800), executors=hosts, conf={HEAP: "4g", INSTANCES: "200"}, nodes=2)
    leaving = (Worker(id=f"old-{at}", total=Resources(0, 0), draining=True) for at in range(draining))
    tuner = ta.Tuner(replace(whole, cluster=replace(whole.cluster, nodes=(*whole.cluster.nodes, *leaving))))
    assert tuner.what_if(workers=50).runtime.seconds == pytest.approx(600, rel=0.1)
    assert "The run had 50 workers, and this time is for today's 2." in repr(tuner.what_if({INSTANCES: 100}))


def test_a_straggler_beside_the_next_stage_adds_no_cores():
    stages = stage([600] + [300] * 799, 800), stage([300] * 1598, 799, id=1, at=300)
    workload = replace(
        run(*stages, executors=100).workload, gaps=(note("ui-dropped-executors", about="executors", count=100),)
    )
    assert Cores(workload).peak == 800


def on_dataproc(whole, workers, *, has_secondary=False):
    """The same run with the settings of Dataproc 2.2, on workers that hold two executors each."""
    described = ta.describe(nodes=[ta.Node(machine="n2-standard-8", count=workers)], dataproc="2.2")._predictor.snapshot
    nodes = tuple(
        replace(node, id=f"c-sw-{at}:8026" if has_secondary else node.id)
        for at, node in enumerate(described.cluster.nodes)
    )
    return replace(
        described,
        conf=described.conf | whole.conf,
        workload=whole.workload,
        cluster=replace(described.cluster, nodes=nodes),
    )


def test_half_the_executors_do_not_make_rented_cores_faster():
    tuner = ta.Tuner(on_dataproc(run(stage([60] * 8000, 160), executors=40, conf=DYNAMIC), 20))
    assert tuner.what_if({MAXIMUM: 20}).runtime.seconds == pytest.approx(6000, rel=0.03)
    half_full = ta.Tuner(on_dataproc(run(stage([60] * 8000, 80), executors=20, conf=DYNAMIC | {MAXIMUM: "20"}), 20))
    assert half_full.what_if(workers=11).runtime.seconds > 7000


@pytest.mark.parametrize(("has_secondary", "most"), [(False, "40"), (True, "2000")])
def test_a_maximum_is_lifted_beyond_todays_nodes_where_they_may_grow(has_secondary, most):
    whole = run(stage([60] * 8000, 80), executors=20, conf=DYNAMIC | {MAXIMUM: "20"})
    tuner = ta.Tuner(on_dataproc(whole, 20, has_secondary=has_secondary))
    assert next(each.changes for each in tuner.diagnose() if each.id == "max-executors") == {MAXIMUM: most}
    assert (int(tuner.recommend("fastest").changes[MAXIMUM]) > 1000) == has_secondary


def test_one_hot_task_does_not_size_every_executor():
    hot = needing(stage([Took(60, 100 * MIB)] * 1600, 160, shuffled=True), GIB, 0, 14 * GIB)
    whole = run(hot, executors=40, conf={HEAP: "12g"}, nodes=10)
    cluster = replace(whole.cluster, maximum=whole.cluster.nodes[0].total)
    plan = ta.Tuner(replace(whole, cluster=cluster)).recommend("fastest")
    assert plan.grant.slots >= 160 and plan.runtime.seconds <= 1.01 * plan.runtime.observed


def test_a_huge_shuffle_gets_partitions_that_fit():
    shuffle = needing(stage([Took(900, 10 * GIB)] * 200, 160, shuffled=True), GIB, 30 * GIB)
    tuner = ta.Tuner(run(shuffle, query=SHUFFLING, executors=40, conf={HEAP: "8g"}, nodes=10))
    assert int(tuner.recommend("fastest").changes[PARTITIONS]) > 8 * 160


@pytest.mark.parametrize(("rss_bytes", "is_cut"), [(0, False), (16 * GIB, True)])
def test_an_overhead_that_someone_chose_is_cut_only_if_the_whole_process_was_measured(rss_bytes, is_cut):
    peak = PeakMemory(heap_bytes=GIB, native_bytes=250 * MIB, jvm_rss_bytes=rss_bytes)
    whole = run(stage([60] * 64, 16), executors=[{"peak": peak}] * 4, conf={HEAP: "16g", OVERHEAD: "6g"})
    executor = ta.Tuner(whole).recommend("cheapest")._prediction.executor
    assert (executor.overhead_mb / executor.vcores < 1536) == is_cut


def test_a_cache_that_was_unpersisted_keeps_its_room():
    peak = PeakMemory(heap_bytes=12 * GIB, storage_bytes=7 * GIB)
    work, query = needing(stage([60] * 64, 16), 200 * MIB), Query(id=0, operators={"InMemoryTableScan": 1})
    plan = ta.Tuner(run(work, query=query, executors=[{"peak": peak}] * 4, conf={HEAP: "20g"})).recommend("cheapest")
    assert plan.grant.executors * plan._prediction.executor.heap_mb * 0.6 > 4 * 7 * 1024


@pytest.mark.parametrize("changes", [{PARTITIONS: 1600}, {PARTITIONS: 1600, "spark.sql.adaptive.enabled": False}])
def test_thirty_keys_fill_no_more_than_thirty_tasks(changes):
    by_date = stage([Took(590 + at % 18 / 2, 10 * GIB) for at in range(30)], 200, shuffled=True)
    plan = ta.Tuner(run(by_date, query=SHUFFLING, executors=50)).what_if(changes)
    assert plan.runtime.seconds == pytest.approx(600, rel=0.05) and "distinct keys" in plan.stages.note[0]


@pytest.mark.parametrize(("group_bytes", "seconds"), [(None, 60), (120 * MIB, 60), (8 * MIB, 15)])
def test_a_scan_divides_no_finer_than_its_row_groups(group_bytes, seconds):
    query = scanning(200, 120 * MIB, row_group_bytes=group_bytes)
    tuner = ta.Tuner(run(stage([Took(60, 120 * MIB)] * 200, 200), query=query, executors=50))
    assert tuner.what_if({INSTANCES: 200}).runtime.seconds == pytest.approx(seconds, rel=0.1)


def test_turning_off_aqe_that_split_a_hot_key_is_not_predicted():
    query = replace(SHUFFLING, plan=(Operator(name="AQEShuffleRead", metrics={"split_partitions": 1}),))
    tuner = ta.Tuner(run(stage([Took(60, 500 * MIB)] * 299, 16, shuffled=True), query=query))
    assert tuner.what_if({"spark.sql.adaptive.enabled": False}).runtime.not_predicted


def test_a_hinted_broadcast_that_grows_is_warned_of():
    plan = (
        Operator(name="BroadcastHashJoin", inputs=(1, 2), mode="Inner", origin="BuildRight", stages=(0,)),
        Operator(name="Scan parquet", table="sales", metrics={"rows": 10**9, "bytes": 100 * GIB}),
        Operator(name="BroadcastExchange", inputs=(3,)),
        Operator(name="Scan parquet", table="users", columns=("id", "name"), metrics={"rows": 10**7, "bytes": 2 * GIB}),
    )
    conf = {HEAP: "8g", "spark.driver.memory": "8g"}
    tuner = ta.Tuner(run(stage([60] * 64, 16), query=Query(id=0, plan=plan), conf=conf))
    assert ["Broadcasting users" in repr(tuner.what_if(data_scale=scale)) for scale in (1, 10)] == [False, True]


def test_a_faster_run_of_yesterday_is_no_gain_for_a_change_that_does_nothing():
    whole = run(stage([60] * 320, 16))
    earlier = (RunSummary(settings=whole.conf, job_seconds=600),)
    runtime = ta.Tuner(replace(whole, earlier=earlier)).what_if({"spark.sql.files.maxPartitionBytes": "64m"}).runtime
    assert runtime.low < 800 and runtime.seconds == pytest.approx(1200, rel=0.02)


@pytest.mark.parametrize(
    ("query", "least_mb"),
    [
        (Query(id=0, operators={"FlatMapGroupsInPandas": 1}), 22 * 1024 / 4),
        (Query(id=0, scans=(Scan(format="existingrdd"),)), 512 + 2048 / 4),
    ],
)
def test_python_that_was_not_measured_keeps_the_memory_that_it_could_reach(query, least_mb):
    executors = [{"peak": PeakMemory(heap_bytes=3 * GIB, native_bytes=200 * MIB)}] * 4
    whole = run(needing(stage([60] * 64, 16), 200 * MIB), query=query, executors=executors, conf={HEAP: "20g"})
    executor = ta.Tuner(whole).recommend("cheapest")._prediction.executor
    assert executor.memory_mb / executor.vcores >= least_mb


def test_what_mllib_cached_while_it_trained_keeps_its_room():
    executors = [{"peak": PeakMemory(heap_bytes=6 * GIB, storage_bytes=3 * GIB)}] * 4
    whole = run(needing(stage([Took(60, GIB)] * 64, 16), 200 * MIB), executors=executors, conf={HEAP: "16g"})
    plan = ta.Tuner(whole).recommend("cheapest")
    assert plan.grant.executors * plan._prediction.executor.heap_mb * 0.6 > 4 * 3 * 1024


def test_eight_threads_that_fill_the_executors_keep_them():
    stages = [stage([10] * 25, 25, id=at, at=at // 8 * 10.1) for at in range(400)]
    plan = ta.Tuner(run(*stages, executors=50)).recommend("balanced")
    assert plan.runtime.seconds < 1.1 * plan.runtime.observed
