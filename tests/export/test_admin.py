"""The administrator's XML. test_real_consumers.py hands it to a ResourceManager."""

from xml.etree import ElementTree

import pytest

import tuning_assistant as ta
from tests.export.consumers import CAPACITY, hadoop_keys, limited, xml_documents
from tuning_assistant.units import show_seconds
from tuning_assistant.yarn_config.fair_xml import fair_keys

FAIR = "yarn.scheduler.fair."


def words(text):
    return " ".join(text.split())


def proposed(tuner):
    return {
        key: value
        for document in xml_documents(tuner.what_if({}).export("admin"))
        for key, value in hadoop_keys(document).items()
    }


def test_a_plans_own_change_comes_with_its_reason_and_its_effect_on_others():
    text = limited().what_if({}, yarn={f"{CAPACITY}root.etl.user-limit-factor": 2}).export("admin")
    assert hadoop_keys(ElementTree.fromstring(text)) == {f"{CAPACITY}root.etl.user-limit-factor": "2"}
    # Executors of 2 GiB and an AM of 1: limits of 16 and 32 GiB let 8 and 16 in, which leaves 47 and 31 of 64 GiB.
    assert "gets 8 of the 20 executors" in words(text)
    assert "With this change it gets 16 of the 20" in words(text)
    assert "root.default could still get 31 GiB, in place of 47 GiB" in words(text)
    assert "Today root.etl.user-limit-factor is 1." in words(text)
    assert "-refreshQueues" in text


def test_a_proposal_lifts_each_limit_that_the_last_one_hid():
    tuner = limited({f"{CAPACITY}root.etl.maximum-capacity": 40})
    keys = proposed(tuner)
    assert keys.keys() == {f"{CAPACITY}root.etl.user-limit-factor", f"{CAPACITY}root.etl.maximum-capacity"}
    assert tuner.what_if({}, yarn=keys).grant.executors == 20


def test_a_proposal_admits_a_large_container():
    tuner = limited(spark_executor_memory="10g", spark_executor_cores=8, spark_executor_instances=1)
    assert proposed(tuner) == {
        "yarn.scheduler.maximum-allocation-mb": "11264",
        "yarn.scheduler.maximum-allocation-vcores": "8",
    }
    assert "yarn-site.xml, then run yarn rmadmin -refreshQueues" in words(tuner.what_if({}).export("admin"))


def test_a_proposal_admits_one_more_application():
    tuner = limited({f"{CAPACITY}root.etl.max-parallel-apps": 0}, spark_executor_instances=1)
    assert proposed(tuner) == {f"{CAPACITY}root.etl.max-parallel-apps": "1"}


@pytest.mark.parametrize(
    ("tuner", "sentence"),
    [
        (limited(spark_executor_instances=2), "Nothing is needed from an administrator"),
        (limited({f"{CAPACITY}root.etl.user-limit-factor": 9}, spark_executor_instances=99), "the nodes are full"),
        (limited(spark_executor_memory="20g"), "no node has room for such a container"),
        (limited({f"{CAPACITY}root.etl.state": "STOPPED"}), "No change is proposed"),
        (ta.describe(), "Nothing is known about the cluster"),
    ],
)
def test_with_nothing_to_ask_it_says_why(tuner, sentence):
    text = tuner.what_if({}).export("admin")
    assert sentence in words(text)
    assert not hadoop_keys(ElementTree.fromstring(text))


def test_values_are_spelled_as_yarn_needs_them_and_siblings_add_up():
    yarn = {f"{CAPACITY}root.etl.capacity": "40%", f"{CAPACITY}resource-calculator": "dominant"}
    text = limited().what_if({}, yarn=yarn).export("admin")
    assert hadoop_keys(ElementTree.fromstring(text)) == {
        f"{CAPACITY}root.etl.capacity": "40",
        f"{CAPACITY}root.default.capacity": "60",
        f"{CAPACITY}resource-calculator": "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
    }
    assert "restart the ResourceManager" in words(text)


def test_the_fair_schedulers_keys_become_its_allocation_file():
    tuner = ta.describe(
        nodes=[ta.Node(vcores=16, memory_mb=16384)],
        yarn={"yarn.resourcemanager.scheduler.class": "FairScheduler", f"{FAIR}root.a.b&c.maxResources": "25%"},
        queue="root.a.b&c",
    )
    in_file = {
        f"{FAIR}root.a.b&c.maxResources": "8192 mb, 8 vcores",
        f"{FAIR}root.a.b&c.maxAMShare": "0.8",
        f"{FAIR}user.a.n<a.maxRunningApps": "3",
        f"{FAIR}queueMaxAppsDefault": "9",
    }
    plan = tuner.what_if({}, yarn=in_file | {f"{FAIR}preemption": "true"})
    allocations, site = xml_documents(plan.export("admin"))
    assert fair_keys(ElementTree.tostring(allocations, encoding="unicode"))[0] == in_file
    assert hadoop_keys(site) == {f"{FAIR}preemption": "true"}
    assert "--properties cannot carry" in plan.export("gcloud")


def test_a_queues_own_container_limit_is_lifted_in_the_queue():
    tuner = limited({f"{CAPACITY}root.etl.maximum-allocation-mb": 2048}, spark_executor_memory="3g")
    assert proposed(tuner)[f"{CAPACITY}root.etl.maximum-allocation"] == "memory-mb=3456,vcores=4"


def test_a_queues_largest_container_is_changed_as_yarn_allows():
    own = f"{CAPACITY}root.etl.maximum-allocation"
    tuner = limited({own: "memory-mb=4096,vcores=2", f"{own}-mb": 1024}, spark_executor_memory="3g")
    assert tuner.what_if().grant.executors
    lowered, raised = (tuner.what_if(yarn={f"{own}-mb": mb}).export("admin") for mb in (2048, 6144))
    assert "restart the ResourceManager" in words(lowered) and "-refreshQueues" in raised
    assert hadoop_keys(ElementTree.fromstring(raised))[own] == "memory-mb=6144,vcores=2"
    with pytest.raises(ta.TuningError, match="larger containers than the cluster"):
        tuner.what_if(yarn={f"{own}-mb": 10**6})


def test_a_request_for_more_data_compares_like_with_like():
    plan = ta.demo("idle-queue").what_if(data_scale=10)
    text = words(plan.export("admin"))
    assert "On 10 times the data" in text and f"in place of {show_seconds(plan.runtime.seconds)}" in text
    lifted = ta.demo("idle-queue").what_if(yarn=hadoop_keys(xml_documents(plan.export("admin"))[0]), data_scale=10)
    assert f"in place of {show_seconds(plan.runtime.seconds)}" in words(lifted.export("admin"))
