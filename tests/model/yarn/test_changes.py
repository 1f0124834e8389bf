"""What-ifs: settings, workers, ended applications, and the administrator's view."""

import pytest
from msgspec.structs import replace

import tuning_assistant as ta
from tests.model.yarn.clusters import CAPACITY, DEFAULT, cluster_of, request_for
from tuning_assistant.errors import SettingError
from tuning_assistant.model import yarn
from tuning_assistant.render.notes import worded
from tuning_assistant.snapshot.cluster import Resources
from tuning_assistant.yarn_config.described import Tenant
from tuning_assistant.yarn_config.tree import QueueTree

HALF = {f"{DEFAULT}capacity": 50}


def granted(cluster, **request):
    grant = yarn.allocate(cluster, request_for(**request))
    return grant.executors, grant.binding


def test_each_limit_takes_over_from_the_last():
    cluster = cluster_of(HALF)
    assert granted(cluster) == (4, ("user-limit",))
    assert granted(yarn.with_settings(cluster, {f"{DEFAULT}maximum-capacity": 50})) == (3, ("queue-max",))
    assert granted(yarn.with_settings(cluster, {f"{DEFAULT}user-limit-factor": "2"})) == (6, ("node-memory",))


def test_lift_proposes_the_smallest_factor_and_nothing_for_full_nodes():
    # The sixth executor needs a limit of 16,384, and 1.2 × 12,288 rounds up to 15,360 only.
    assert yarn.lift(cluster_of(HALF), request_for()) == {f"{DEFAULT}user-limit-factor": "1.3"}
    assert yarn.lift(cluster_of(), request_for()) == {}


@pytest.mark.parametrize(("maximum", "kept"), [("24576 mb, 3 vcores", "24576 mb"), ("8192 mb, 20 vcores", "20 vcores")])
def test_lift_raises_only_the_part_of_a_maximum_that_binds(maximum, kept):
    key = "yarn.scheduler.fair.root.default.maxResources"
    keys = {"yarn.resourcemanager.scheduler.class": "FairScheduler", key: maximum}
    cluster = cluster_of(keys)
    change = yarn.lift(cluster, request_for())
    assert granted(cluster)[1] == ("queue-max",)
    assert kept in change[key]
    assert "node-memory" in granted(yarn.with_settings(cluster, change))[1]


def test_percentage_queues_scale_with_the_workers_and_absolute_ones_do_not():
    assert granted(yarn.with_workers(cluster_of(HALF), 6)) == (8, ("user-limit",))
    fixed = cluster_of({f"{DEFAULT}capacity": "[memory=12288,vcores=12]"})
    assert granted(yarn.with_workers(fixed, 6)) == (4, ("user-limit",))
    assert granted(yarn.with_workers(fixed, 0))[0] == 0


def test_a_smaller_cluster_is_no_larger_than_its_workers():
    plan = ta.demo("idle-queue").what_if(workers=1)  # each has 64 vcores and 256 GiB
    assert " of 64 vcores and " in repr(plan) and " of 256 GiB, on 1 worker" in repr(plan)


def test_the_emptiest_workers_leave_first():
    cluster = yarn.with_workers(cluster_of(applications=[Tenant(memory_mb=4096, containers=1)]), 1)
    assert [node.used.memory_mb for node in cluster.nodes] == [4096]


@pytest.mark.parametrize("count", [-1, 1.5, "3", True, None, 10**9])
def test_a_bad_worker_count_is_refused(count):
    with pytest.raises(SettingError, match="whole number"):
        yarn.with_workers(cluster_of(), count)


def test_room_freed_on_a_draining_node_is_of_no_use():
    cluster = cluster_of(applications=[Tenant(memory_mb=18432, vcores=3, containers=3)])
    draining = replace(cluster, nodes=(replace(cluster.nodes[0], draining=True), *cluster.nodes[1:]))
    ended = yarn.without(draining, [cluster.applications[0].id])
    assert (granted(ended)[0], yarn.worker_count(ended)) == (4, 2)


def test_containers_on_unknown_nodes_give_a_range_and_say_so():
    tenants = [Tenant(memory_mb=6144, vcores=3, containers=3, am_mb=0), Tenant(memory_mb=12288, vcores=3, am_mb=0)]
    cluster = cluster_of(applications=tenants)
    unplaced = replace(cluster, applications=tuple(replace(app, placed=None) for app in cluster.applications))
    first = [cluster.applications[0].id]
    grant = yarn.allocate(yarn.without(unplaced, first), request_for(am=None))
    assert granted(yarn.without(cluster, first), am=None)[0] == 3
    assert (grant.executors, grant.executors_high) == (0, 3)
    assert any(line.startswith("freed containers:") for line in worded(grant.assumptions))


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        (f"{DEFAULT}user-limit-factor", "two", "-1 for no limit"),
        (f"{DEFAULT}user-limit-factor", float("nan"), "not valid"),
        (f"{DEFAULT}maximum-capacity", 150, "0 to 100"),
        (f"{DEFAULT}capacity", "[memory=lots]", "memory=10240"),
        (f"{CAPACITY}maximum-am-resource-percent", 20, "0.2 for 20%"),
        (f"{CAPACITY}resource-calculator", "cpu", "DominantResourceCalculator"),
        (f"{CAPACITY}root.defualt.capacity", 50, "root.default"),
        ("yarn.scheduler.minimum-allocation-mb", "1g", "no unit"),
        ("yarn.scheduler.minimum-allocation-mb", 16384, "above the maximum"),
        ("yarn.nodemanager.resource.memory-mb", 0, "1 or more"),
        (f"{DEFAULT}capacity", None, "one value"),
        (f"{DEFAULT}capacity", 60, "YARN needs 100"),
    ],
)
def test_a_bad_setting_is_refused_with_a_valid_spelling(key, value, words):
    with pytest.raises(SettingError, match=words):
        yarn.with_settings(cluster_of(), {key: value})


def test_what_was_filled_in_or_ignored_is_stated():
    cluster = yarn.with_settings(cluster_of(HALF), {f"{DEFAULT}capacity": 75, "yarn.nodemanager.vmem-pmem-ratio": 4})
    assert tuple(worded(cluster.assumed)) == (
        "capacities: the other queues under root share the remaining 25%.",
        "not modelled: yarn.nodemanager.vmem-pmem-ratio changed nothing here.",
    )


def test_setting_an_assumed_value_settles_it():
    key = f"{CAPACITY}resource-calculator"
    cluster = cluster_of({key: "DominantResourceCalculator"}, assumed=[key])
    assert [control.key for control in yarn.admin_controls(cluster, "default") if control.assumed] == [key]
    assert yarn.with_settings(cluster, {key: "DefaultResourceCalculator"}).assumed == ()


def test_a_default_spares_the_queue_that_has_its_own_setting():
    keys = {f"{CAPACITY}root.queues": "default,a,b", f"{CAPACITY}root.a.maximum-am-resource-percent": 0.5}
    cluster = yarn.with_settings(cluster_of(keys), {f"{CAPACITY}maximum-am-resource-percent": 0.2})
    assert [queue.quota("").am_share for queue in cluster.queues if queue.leaf] == [0.2, 0.5, 0.2]


def test_ten_applications_fill_a_tenth_of_400_gib():
    cluster = cluster_of({"yarn.scheduler.minimum-allocation-mb": 4096}, count=10, memory_mb=40960)
    copies = yarn.concurrent(cluster, request_for(executors=1))
    assert (copies.applications, copies.limit) == (10, "am-limit")


def test_a_higher_factor_leaves_less_for_the_others():
    def room(cluster):
        rooms = yarn.room_for_others(cluster, request_for(), yarn.allocate(cluster, request_for()))
        return {other.name: (other.guaranteed.memory_mb, other.available.memory_mb) for other in rooms}

    assert room(cluster_of(HALF)) == {"another user of root.default": (12288, 11264), "root.others": (12288, 11264)}
    assert room(cluster_of({**HALF, f"{DEFAULT}user-limit-factor": 2}))["root.others"] == (12288, 5120)


def test_leaf_names():
    cluster = cluster_of({f"{CAPACITY}root.{path}.state": "RUNNING" for path in ("a.etl", "b.etl", "b.default")})
    assert QueueTree(cluster).leaf("default").path == "root.b.default"
    assert QueueTree(cluster).leaf("a.etl").path == "root.a.etl"
    with pytest.raises(SettingError, match=r"Several .* root\.a\.etl, root\.b\.etl"):
        QueueTree(cluster).leaf("etl")
    with pytest.raises(SettingError, match=r"no leaf queue 'a'.*root\.b\.default"):
        QueueTree(cluster).leaf("a")


def test_a_stopped_queue_and_an_unknown_label_refuse():
    assert granted(cluster_of({f"{DEFAULT}state": "STOPPED"})) == (0, ("queue-state",))
    labelled = yarn.Request("user1", "default", Resources(1024, 1), None, 2, executor_label="gpu")
    assert yarn.allocate(cluster_of(), labelled).blocked == "No node is labelled 'gpu'."


def test_a_huge_request_is_refused_and_keeps_its_size():
    grant = yarn.allocate(cluster_of(), request_for(memory_mb=10**18 * 1024))
    assert (grant.executors_high, grant.binding, grant.executor.memory_mb) == (0, ("max-allocation",), 10**18 * 1024)


@pytest.mark.parametrize(
    ("settings", "topic"),
    [
        ({"yarn.resourcemanager.scheduler.class": "FifoScheduler"}, "FIFO scheduler"),
        ({"yarn.resourcemanager.scheduler.monitor.enable": True}, "preemption"),
    ],
)
def test_what_is_not_modelled_is_stated(settings, topic):
    grant = yarn.allocate(cluster_of(settings), request_for())
    assert (grant.executors, [line.partition(":")[0] for line in worded(grant.assumptions)]) == (6, [topic])
