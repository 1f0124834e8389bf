import pytest
from msgspec.structs import replace

import tuning_assistant as ta
from tests.advice.rules.runs import Took, run, stage
from tools.provoked import recording
from tools.provoked.checks import fires, lacks, quiet
from tuning_assistant.snapshot.workload import Query, Scan
from tuning_assistant.units import GIB, MIB

DYNAMIC = {"spark.dynamicAllocation.enabled": "true"}


def seconds(snapshot):
    return ta.Tuner(snapshot).what_if({}).runtime.observed


def scanning(form, files, size_bytes, **facts):
    return Query(id=0, scans=(Scan(format=form, stage_id=0, files=files, size_bytes=size_bytes, **facts),))


@pytest.mark.parametrize("name", ["too-few-tasks", "aqe-coalescing", "last-wave", "tiny-tasks"])
def test_the_setting_really_shortened_the_run(name):
    played = recording(name)
    assert played.changes
    assert seconds(played.after) < 0.8 * seconds(played.before)


def test_two_partitions_for_eight_slots():
    played = recording("too-few-tasks")
    problem = fires("too-few-tasks", played.before)
    assert "2 tasks for 8 slots" in problem.title
    assert problem.changes == {"spark.sql.shuffle.partitions": "8"}
    quiet("aqe-coalescing", played.before)
    quiet("last-wave", played.before)


def test_coalescing_is_told_once():
    before = recording("aqe-coalescing").before
    assert "200 partitions into 1 task" in fires("aqe-coalescing", before).title
    quiet("too-few-tasks", before)


def test_a_count_that_is_too_low_is_not_blamed_on_aqe():
    snapshot = run(
        stage([Took(100, 100_000, 5000)], 16, shuffled=True),
        query=Query(id=0, shuffle_partitions=2),
        conf={"spark.sql.shuffle.partitions": "2"},
    )
    quiet("aqe-coalescing", snapshot)
    changes = fires("too-few-tasks", snapshot).changes
    assert ta.Tuner(snapshot).what_if(changes).stages.tasks[0] >= 8


def test_spark_never_asked_for_more_nodes_to_read_one_multiline_csv():
    before = recording("unsplittable-input").before
    problem = fires("unsplittable-input", before)
    assert "1 task" in problem.title and "more nodes" in problem.evidence
    assert not problem.changes and "repartition" in problem.example
    tuner = ta.Tuner(before)
    assert tuner.what_if({}, workers=16).grant.executors == tuner.what_if({}).grant.executors == 1
    quiet("too-few-tasks", before)


def test_the_pass_that_infers_the_schema_has_the_same_cause():
    read = [Took(60, 700 * MIB)]
    snapshot = run(stage(read, 16, name="csv at cell.py:1"), stage(read, 16, id=1, at=61))
    query = Query(id=0, scans=(Scan(format="csv", stage_id=1, files=1, size_bytes=700 * MIB),))
    jobs = (snapshot.workload.jobs[0], replace(snapshot.workload.jobs[1], query_id=0))
    snapshot = replace(snapshot, workload=replace(snapshot.workload, jobs=jobs, queries=(query,)))
    assert fires("unsplittable-input", snapshot).seconds > 100
    quiet("too-few-tasks", snapshot)


def test_a_limit_or_a_coalesce_does_not_make_a_file_unsplittable():
    query = scanning("csv", 1, 700 * MIB)
    quiet("unsplittable-input", run(stage([Took(20, MIB)], 16, name="showString at <unknown>:0"), query=query))
    coalesced = run(stage([Took(60, 700 * MIB)], 16), query=replace(query, operators={"Coalesce": 1}))
    quiet("unsplittable-input", coalesced)
    assert "coalesce" in fires("too-few-tasks", coalesced).fix


def test_a_shuffle_behind_a_show_runs_in_full():
    shown = stage([60] * 2, 16, name="showString at <unknown>:0")
    fires("too-few-tasks", run(replace(shown, totals=replace(shown.totals, shuffle_write_bytes=GIB))))


def test_gzip_files_that_fill_the_slots_are_no_problem():
    query = scanning("csv", 64, 64 * 200 * MIB, splittable=False)
    quiet("unsplittable-input", run(stage([Took(30, 200 * MIB)] * 64, 16), query=query))


def test_a_smaller_split_is_not_offered_for_one_row_group():
    conf = {"spark.sql.files.minPartitionNum": "1"}
    parquet, text = (
        fires("too-few-tasks", run(stage([Took(90, 100 * MIB)], 16), query=scanning(form, 1, 100 * MIB), conf=conf))
        for form in ("parquet", "csv")
    )
    assert not parquet.changes and "repartition(16)" in parquet.example
    assert text.changes == {"spark.sql.files.minPartitionNum": "16"}


@pytest.mark.parametrize(
    ("query", "shuffled", "word"),
    [
        (Query(id=0, scans=(Scan(format="jdbc", stage_id=0),)), False, "numPartitions=16"),
        (Query(id=0, operators={"Window": 1}, fixed_partitions=(1,)), True, "partitionBy"),
        (Query(id=0, operators={"Coalesce": 1}), False, "in place of coalesce(1)"),
        (None, False, "rdd.repartition(16)"),
    ],
)
def test_the_example_suits_what_set_the_count(query, shuffled, word):
    assert word in fires("too-few-tasks", run(stage([Took(90, GIB)], 16, shuffled=shuffled), query=query)).example


def test_slots_that_dynamic_allocation_could_bring_count():
    stages = [stage([300] * 8, 8)]
    assert "8 tasks for 160 slots" in fires("too-few-tasks", run(*stages, conf=DYNAMIC, executors=2, nodes=10)).title
    quiet("too-few-tasks", run(*stages, executors=2, nodes=10))


def test_short_tasks_explain_an_empty_cluster_without_a_warning():
    problem = fires("too-few-tasks", run(stage([3] * 4, 4), conf=DYNAMIC, executors=1, nodes=10))
    assert problem.severity == "info" and "4 of the 160 slots" in problem.title


def test_small_stages_side_by_side_fill_the_slots_together():
    quiet("too-few-tasks", run(*(stage([60] * 2, 2, id=number) for number in range(8))))


@pytest.mark.parametrize("name", ["showString at <unknown>:0", "parquet at NativeMethodAccessorImpl.java:0"])
def test_a_peek_has_one_task_on_purpose(name):
    quiet("too-few-tasks", run(stage([20], 16, name=name)))


def test_a_ninth_task_on_eight_slots():
    problem = fires("last-wave", recording("last-wave").before)
    assert "1 of 8 slots" in problem.title
    assert problem.changes == {"spark.sql.shuffle.partitions": "16"}
    quiet("last-wave", run(stage([60] * 30, 16)))
    quiet("last-wave", run(stage([60] * 321, 16)))


def test_tiny_tasks():
    problem = fires("tiny-tasks", recording("tiny-tasks").before)
    assert "1,000 tasks" in problem.title
    quiet("tiny-tasks", run(stage([2] * 5000, 16)))
    quiet("tiny-tasks", run(stage([0.02] * 2000 + [60] * 32, 16)))


def test_a_python_rdd_has_tiny_tasks_sooner():
    """On real Spark, 100 such tasks on two slots took 9.4 s, and 2 tasks took 0.14 s."""
    python, jvm = (
        run(stage([0.18] * 100, 2, cpu_share=0.03, runs_python=each), executors=1, cores=2) for each in (True, False)
    )
    assert fires("tiny-tasks", python).severity == "warning"
    quiet("python-udf", python)
    quiet("tiny-tasks", jvm)


def test_small_splits_under_a_udf_start_too_many_python_workers():
    query = replace(scanning("parquet", 2, 102 * MIB, row_group_bytes=MIB // 2), python_stages=(0,))
    conf = {"spark.sql.files.maxPartitionBytes": "1m"}
    brief, busy = (
        run(stage([Took(each, MIB)] * 102, 2, cpu_share=0.03), query=query, conf=conf, executors=1, cores=2)
        for each in (0.22, 0.45)
    )
    assert fires("tiny-tasks", brief).changes == {"spark.sql.files.maxPartitionBytes": "128m"}
    quiet("tiny-tasks", busy)


def test_a_large_shuffle_beside_tiny_ones_keeps_its_partitions():
    small = stage([Took(0.01, 100)] * 4000, 16, shuffled=True, launch_ms=60)
    large = stage([Took(0.4, 200 * MIB)] * 4000, 16, id=1, at=30, shuffled=True)
    conf = {"spark.sql.adaptive.enabled": "false", "spark.sql.shuffle.partitions": "4000"}
    problem = fires("tiny-tasks", run(small, large, query=Query(id=0, shuffle_partitions=4000), conf=conf))
    assert problem.changes == {"spark.sql.adaptive.enabled": "true"}


def test_small_files_are_not_also_told_as_tiny_tasks():
    before = recording("small-files").before
    assert "3,000 files" in fires("small-files", before).title
    quiet("tiny-tasks", before)


def test_small_files_that_each_have_a_task_are_given_larger_splits():
    tasks, query = (
        stage([Took(0.03, 98_000)] * 1500, 2, launch_ms=16, cpu_share=0.3),
        scanning("json", 1500, 1500 * 98_000),
    )
    snapshot = run(tasks, query=query, conf={"spark.sql.files.maxPartitionBytes": "1m"}, executors=1, cores=2)
    assert fires("small-files", snapshot).changes == {"spark.sql.files.maxPartitionBytes": "128m"}


def test_a_key_that_aqe_leaves_alone_is_a_skew_and_more_partitions_are_not_offered():
    """The tasks are those of a real window over twelve countries, which four partitions made slower."""
    tasks = [Took(2.017, 40_889_023, 832_082), Took(5.716, 86_258_390, 1_758_963), Took(1.32, 29_968_929, 608_955)]
    snapshot = run(stage(tasks, 2, shuffled=True), query=Query(id=0, shuffle_partitions=200), executors=1, cores=2)
    assert "82 MiB" in fires("skew", snapshot).evidence
    assert ta.Tuner(snapshot).what_if({"spark.sql.shuffle.partitions": "4"}).runtime.seconds > 5.7


def test_one_row_group_for_two_slots_is_named():
    tasks = stage([Took(5.146, 13_686_671), Took(0.008, 2561)], 2)
    query = scanning("parquet", 1, 72_666_317, row_group_bytes=72_652_714)
    assert "groups of 69 MiB" in fires("skew", run(tasks, query=query, executors=1, cores=2)).fix


def test_row_groups_far_under_a_split_are_not_blamed_for_a_few_columns_read():
    tasks = stage([Took(5.146, 13_686_671), Took(0.008, 2561)], 2)
    query = scanning("parquet", 1, 200 * MIB, row_group_bytes=8 * MIB)
    assert "groups of" not in fires("skew", run(tasks, query=query, executors=1, cores=2)).fix


def test_small_files_are_not_blamed_for_time_that_opening_them_cannot_take():
    quiet("small-files", ta.demo("idle-queue"))
    quiet("small-files", run(stage([Took(2, 128 * MIB)] * 2000, 16), query=scanning("parquet", 2000, 250 * GIB)))


def test_without_jobs_a_rule_says_what_it_needs():
    assert "%%tune" in lacks("too-few-tasks", ta.describe())
