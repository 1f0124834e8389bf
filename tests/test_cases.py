"""Figures that users reported from their own clusters. Every expected value is theirs."""

import pytest

import tuning_assistant as ta

CAPACITY = "yarn.scheduler.capacity."
CLUSTER_MODE = {"spark.submit.deployMode": "cluster"}


def limits(minimum_mb, maximum_mb, **more):
    sizes = {"minimum-allocation-mb": minimum_mb, "maximum-allocation-mb": maximum_mb, "maximum-allocation-vcores": 64}
    return {f"yarn.scheduler.{key}": value for key, value in sizes.items()} | more


def test_three_containers_miss_an_emr_node_by_1024_mib():
    conf = {"spark.executor.instances": 29, "spark.executor.cores": 5, "spark.executor.memory": "16g"}
    conf |= {"spark.executor.memoryOverhead": "2g", "spark.yarn.unmanagedAM.enabled": True}
    tuner = ta.describe(nodes=[ta.Node(vcores=16, memory_mb=54272, count=10)], yarn=limits(32, 54272), conf=conf)
    grant = tuner.what_if({}).grant
    assert (grant.executors, grant.binding) == (20, ("node-memory",))
    assert 3 * grant.container_mb - 54272 == 1024


@pytest.mark.parametrize(("heap", "container_mb"), [("3g", 4096), ("4g", 6144), ("5g", 6144), ("6g", 8192)])
def test_rounding_to_2048_and_one_vcore_per_container(heap, container_mb):
    conf = {"spark.executor.instances": 4, "spark.executor.cores": 4, "spark.executor.memory": heap}
    tuner = ta.describe(nodes=[ta.Node(vcores=32, memory_mb=106496, count=4)], yarn=limits(2048, 106496), conf=conf)
    grant = tuner.what_if({}).grant
    assert (grant.container_mb, grant.am_mb, grant.used_vcores, grant.slots) == (container_mb, 2048, 5, 16)


def test_one_user_stops_at_the_guarantee_and_two_fill_the_cluster():
    shares = {"root.queues": "big,small", "root.big.capacity": 90, "root.small.capacity": 10}
    cluster = {
        "nodes": [ta.Node(vcores=32, memory_mb=102400, count=4)],
        "yarn": limits(1024, 102400, **{CAPACITY + key: value for key, value in shares.items()}),
        "conf": {"spark.executor.instances": 1000, "spark.executor.memory": "640m"},
        "queue": "big",
    }
    first = ta.describe(**cluster).what_if({}).grant
    assert first.binding == ("user-limit",)
    assert 0.9 * 409600 <= first.used_mb <= 0.9 * 409600 + first.container_mb

    tenant = ta.Tenant(user="first", memory_mb=first.used_mb, vcores=first.used_vcores, containers=first.executors + 1)
    second = ta.describe(**cluster, user="second", applications=[tenant]).what_if({}).grant
    assert first.used_mb + second.used_mb == 409600


@pytest.mark.parametrize(("running", "starts"), [(9, True), (10, False)])
def test_the_eleventh_application_waits_with_300_gib_free(running, starts):
    tenants = [ta.Tenant(memory_mb=10240, am_mb=4096)] * running
    tuner = ta.describe(
        nodes=[ta.Node(vcores=32, memory_mb=102400, count=4)],
        yarn=limits(4096, 102400),
        conf={"spark.yarn.am.memory": "1g"},
        applications=tenants,
    )
    grant = tuner.what_if({}).grant
    assert (grant.executors > 0, "am-limit" in grant.binding) == (starts, not starts)


@pytest.mark.parametrize(("driver", "am_mb", "starts"), [("6g", 6784, False), ("4g", 4512, True)])
def test_a_second_large_driver_waits_under_an_am_limit_of_12288(driver, am_mb, starts):
    tuner = ta.describe(
        nodes=[ta.Node(vcores=4, memory_mb=12288, count=2)],
        yarn=limits(32, 12288, **{CAPACITY + "maximum-am-resource-percent": 0.5}),
        conf=CLUSTER_MODE | {"spark.driver.memory": driver},
        applications=[ta.Tenant(memory_mb=am_mb, am_mb=am_mb, containers=1)],
    )
    grant = tuner.what_if({}).grant
    assert (grant.am_mb, grant.executors > 0, "am-limit" in grant.binding) == (am_mb, starts, not starts)


def test_a_heap_of_9309m_makes_the_10_gb_container_that_was_killed():
    conf = {"spark.executor.memory": "9309m"}
    tuner = ta.describe(nodes=[ta.Node(vcores=8, memory_mb=24576, count=2)], yarn=limits(1024, 24576), conf=conf)
    assert tuner.what_if({}).grant.container_mb == 10 * 1024


def test_a_gigabyte_of_overhead_enlarges_a_6g_engines_container():
    conf = CLUSTER_MODE | {"spark.driver.memory": "6g"}
    tuner = ta.describe(nodes=[ta.Node(vcores=8, memory_mb=24576, count=2)], yarn=limits(1, 24576), conf=conf)
    assert tuner.what_if({}).grant.am_mb == 6144 + 614
    assert tuner.what_if({"spark.driver.memoryOverhead": "1g"}).grant.am_mb == 7168


def test_yarn_keys_set_through_spark_are_refused():
    with pytest.raises(ta.TuningError, match="belongs to the cluster"):
        ta.describe().what_if({"yarn.scheduler.maximum-allocation-mb": "16384"})


def test_a_key_that_does_not_exist_changes_nothing():
    plan = ta.describe().what_if({"spark.num.executors": 10})
    assert plan.grant.executors == 2
    assert any(line.startswith("spark.num.executors:") for line in plan.assumptions)
