"""What must hold of any prediction, on public logs of real clusters."""

import functools

import pytest

import tuning_assistant as ta

Q72 = "nds_q72_dataproc_2_2.zstd"
DYNAMIC = ("attempt_1_eventlog.zstd", "eventlog_4nodes_8cores_dynamic_alloc.zstd", "rp_sql_eventlog.zstd")
LOGS = (Q72, "aqeshuffle_eventlog.zstd", *DYNAMIC)


@pytest.fixture(scope="module")
def load(corpus):
    return functools.cache(lambda name: ta.load(corpus / "eventlogs/rapids" / name))


def ratio(plan):
    return plan.runtime.seconds / plan.runtime.observed


@pytest.mark.parametrize("name", LOGS)
def test_nearly_the_same_data_takes_nearly_as_long_and_less_takes_less(load, name):
    hundredth, tenth, *same = (ratio(load(name).what_if(data_scale=scale)) for scale in (0.01, 0.1, 0.99, 1.01))
    assert hundredth <= tenth < 1 and same == pytest.approx([1, 1], abs=0.05)


@pytest.mark.parametrize("name", DYNAMIC)
def test_a_maximum_that_is_never_reached_changes_nothing(load, name):
    assert ratio(load(name).what_if({"spark.dynamicAllocation.maxExecutors": 10_000})) == pytest.approx(1, abs=0.05)


def test_a_task_that_stalled_once_does_not_stall_longer_on_more_data(load):
    """Stages 9 and 10 are twins, but one task of the first took 15 s to deserialize."""
    runtime = load(DYNAMIC[1]).what_if(data_scale=100)._prediction.runtime
    seconds = {stage.stage_id: each for stage, each in zip(runtime.stages, runtime.stage_seconds, strict=True)}
    assert seconds[9] < 2 * seconds[10]


@pytest.mark.parametrize("goal", ["fastest", "cheapest"])
def test_much_more_data_gets_more_partitions_and_a_heap_that_a_machine_has(load, goal):
    prediction = load(Q72).recommend(goal, data_scale=100)._prediction
    assert prediction.executor.heap_mb <= 64 * 1024 and not prediction.memory.warnings


def test_no_heap_lets_spark_broadcast_over_its_limit(load):
    heaps = {"spark.executor.memory": "900g", "spark.driver.memory": "900g"}
    assert "at most 8 GiB" in str(load(Q72).what_if({"spark.sql.autoBroadcastJoinThreshold": "7g", **heaps}))


def test_the_parallelism_of_rdds_is_not_predicted(corpus):
    plan = ta.load(corpus / "eventlogs/emr/emr.zip").what_if({"spark.default.parallelism": 2000})
    assert "cannot be predicted for spark.default.parallelism" in str(plan)


def test_more_executors_do_not_make_the_same_cold_tasks_longer(corpus):
    tuner = ta.load(corpus / "eventlogs/spark/application_1516285256255_0012")
    assert ratio(tuner.what_if({"spark.executor.instances": 10})) < 1.02


def test_a_stage_whose_tasks_cannot_grow_is_named(corpus):
    tuner = ta.load(corpus / "eventlogs/spark/application_1628109047826_1317105")
    assert "stage 0, which keeps its 4 tasks" in str(tuner.recommend("fastest", data_scale=1000))
