"""Rules of YARN that a description must follow although it does not spell them out."""

import pytest

import tuning_assistant as ta
from tests.sources.platforms.examples import FIFTY, MANAGED, granted, keys_of
from tuning_assistant.yarn_config.placement import placed_queue
from tuning_assistant.yarn_config.values import CAPACITY, FAIR


@pytest.mark.parametrize(("image", "reads_it"), [("2.2", False), ("3.0", True)])
def test_a_user_limit_for_all_queues_needs_hadoop_3_4(image, reads_it):
    quarter = {f"{CAPACITY}root.etl.capacity": 25}
    plain, raised = (
        granted(yarn=quarter | more, queue="etl", dataproc=image) for more in ({}, {f"{CAPACITY}user-limit-factor": 4})
    )
    assert (raised > plain) == reads_it


def test_no_administrator_is_asked_for_a_key_that_their_hadoop_ignores():
    with pytest.raises(ta.TuningError, match=r"3\.3\.6 ignores .*root\.QUEUE\.user-limit-factor"):
        ta.demo("idle-queue").what_if(yarn={f"{CAPACITY}user-limit-factor": "0.3"})


@pytest.mark.parametrize(
    ("own", "executors"),
    [({}, 23), ({"default-node-label-expression": ""}, 23), ({"accessible-node-labels": "big"}, 3)],
)
def test_a_queue_with_all_of_its_parents_labels_takes_its_default_label(own, executors):
    yarn = {
        f"{CAPACITY}root.team.accessible-node-labels": "big,small",
        f"{CAPACITY}root.team.default-node-label-expression": "big",
        **{
            f"{CAPACITY}{path}.accessible-node-labels.big.capacity": 100
            for path in ("root", "root.team", "root.team.etl")
        },
        **{f"{CAPACITY}root.team.etl.{name}": value for name, value in own.items()},
    }
    assert granted([ta.Node(8, 32768), ta.Node(8, 32768, 6, "big")], yarn=yarn, queue="etl") == executors


def test_the_fair_scheduler_does_not_look_for_a_short_name_among_nested_queues():
    yarn = {f"{FAIR}root.team.etl.maxResources": "20480 mb, 10 vcores"}
    assert [granted(yarn=yarn, queue=name) for name in ("team.etl", "etl")] == [2, 23]
    assert "root.team.etl" in repr(ta.describe(nodes=[ta.Node(8, 32768, 6)], yarn=yarn, queue="etl"))


def test_queue_mappings_may_take_several_lines_and_those_by_name_are_doubted():
    assert placed_queue("capacity", {f"{CAPACITY}queue-mappings": "u:a:x,\n\tu:b:y"}, {}, "default", "b") == ("y", ())
    assert placed_queue("capacity", {"yarn.scheduler.queue-placement-rules.app-name": "n:x"}, {}, "default", "b")[1]


def test_the_fair_schedulers_default_maximum_holds_for_the_root_too():
    """Hadoop 3.3.6 and 3.4.1 grant 9."""
    yarn = {
        f"{FAIR}queueMaxResourcesDefault": "40960 mb, 20 vcores",
        f"{FAIR}root.etl.maxResources": "204800 mb, 60 vcores",
    }
    conf = FIFTY | {"spark.executor.memory": "3g", "spark.executor.memoryOverhead": "1g"}
    assert granted([ta.Node(16, 65536, 4)], conf, yarn=yarn, queue="etl") == 9


@pytest.mark.parametrize("change", [{"user-limit-factor": 4}, {"root.default.user-limit-factor": -1}])
def test_what_needs_hadoop_3_4_says_so_where_the_version_is_unknown(change):
    plan = ta.describe(nodes=[ta.Node(8, 32768)]).what_if(yarn={CAPACITY + key: value for key, value in change.items()})
    assert "needs Hadoop 3.4" in " ".join(plan.export("admin").split()) and "3.4" in " ".join(plan.assumptions)


def test_a_queues_largest_container_is_written_as_yarn_reads_it():
    key, nodes = f"{CAPACITY}root.default.maximum-allocation", [ta.Node(8, 32768)]
    assert (
        granted(nodes, yarn={key: "memory=8g,vcores=4"}) == granted(nodes, yarn={key: "memory-mb=8192,vcores=4"}) == 3
    )
    for refused in ("10240 mb, 12 vcores", "memory-mb=10Gi,vcores=4"):
        with pytest.raises(ta.TuningError, match="memory-mb=10240,vcores=12"):
            granted(nodes, yarn={key: refused})


@pytest.mark.parametrize(
    ("prefix", "keys", "executors"),
    [
        (
            CAPACITY,
            "default.capacity=50 users.capacity=50 users.auto-create-child-queue.enabled=true "
            "users.leaf-queue-template.capacity=30",
            4,
        ),
        (
            CAPACITY,
            "default.capacity=1w users.capacity=1w users.auto-queue-creation-v2.enabled=true "
            "users.auto-queue-creation-v2.leaf-template.maximum-capacity=40",
            9,
        ),
        (FAIR, "users.maxChildResources=20480mb,40vcores users.x.weight=1", 2),
    ],
)
def test_a_queue_that_yarn_makes_has_its_parents_template(prefix, keys, executors):
    """The counts are a real ResourceManager's."""
    yarn = dict(f"{prefix}root.{each}".split("=") for each in keys.split())
    yarn |= (
        {f"{CAPACITY}root.queues": "default,users", f"{CAPACITY}queue-mappings": "u:%user:users.%user"}
        if prefix == CAPACITY
        else {}
    )
    assert granted(yarn=yarn, queue="users.alice") == executors


def test_a_template_may_have_a_star_and_reach_two_levels_down():
    """Hadoop 3.4.1 grants 9."""
    keys = "queues=users users.capacity=1w users.auto-queue-creation-v2.enabled=true"
    keys += " users.*.auto-queue-creation-v2.leaf-template.maximum-capacity=40"
    assert (
        granted(yarn=dict(f"{CAPACITY}root.{each}".split("=") for each in keys.split()), queue="users.team.alice") == 9
    )


@pytest.mark.parametrize(("is_leaf", "queue"), [(True, "default"), (False, "root.team.ann")])
def test_the_fair_scheduler_makes_no_users_queue_under_a_leaf(is_leaf, queue):
    rules = '<rule name="nestedUserQueue"><rule name="default" queue="team"/></rule><rule name="default"/>'
    keys = {f"{FAIR}queuePlacementPolicy": f"<queuePlacementPolicy>{rules}</queuePlacementPolicy>"}
    assert placed_queue("fair", keys, {"root.team": is_leaf}, "default", "ann") == (queue, ())


def test_a_described_cluster_has_weights_only_from_hadoop_3_4():
    weights = {f"{CAPACITY}root.default.capacity": "3w", f"{CAPACITY}root.etl.capacity": "1w"}
    assert granted(yarn=weights, dataproc="3.0")
    with pytest.raises(ta.TuningError, match=r"Hadoop 3\.3 takes no weight"):
        granted(yarn=weights, dataproc="2.2")


@pytest.mark.parametrize(("image", "reads_it"), [("2.0", False), ("2.2", True)])
def test_a_limit_on_parallel_applications_needs_hadoop_3_3(image, reads_it):
    one_at_a_time = {f"{CAPACITY}root.default.max-parallel-apps": 1}
    assert (granted(yarn=one_at_a_time, dataproc=image, applications=[ta.Tenant(1024)]) == 0) == reads_it


def test_an_am_share_that_was_written_as_a_percentage_lifts_the_limit():
    others = [ta.Tenant(memory_mb=20480, am_mb=20480)]
    shares = [{f"{CAPACITY}maximum-am-resource-percent": share} for share in (0.1, 10)]
    assert [granted(yarn=each, applications=others) > 0 for each in shares] == [False, True]


def test_a_mapping_to_a_queue_that_is_not_there_is_passed_over():
    keys = {f"{CAPACITY}root.queues": "default,teams", f"{CAPACITY}root.teams.queues": "users"}
    keys[f"{CAPACITY}root.teams.users.auto-create-child-queue.enabled"] = "true"
    declared = {"root.default": True, "root.teams": False, "root.teams.users": False}
    placed = [
        placed_queue("capacity", keys | {f"{CAPACITY}queue-mappings": f"u:%user:{queue}"}, declared, "default", "ann")[
            0
        ]
        for queue in ("%user", "teams.%user", "users.%user")
    ]
    assert placed == ["default", "default", "root.teams.users.ann"]


@pytest.mark.parametrize("key", [f"{CAPACITY}root.default.max-parallel-apps", f"{FAIR}root.default.maxRunningApps"])
def test_minus_one_does_not_lift_a_limit_on_running_applications(key):
    assert granted(yarn={key: -1}, queue="default") == 0


@pytest.mark.parametrize(("memory_mb", "then"), [(40000, "-refreshQueues"), (20000, "restart the ResourceManager")])
def test_only_a_smaller_maximum_allocation_needs_a_restart(memory_mb, then):
    plan = ta.describe(nodes=[ta.Node(8, 32768)]).what_if(yarn={"yarn.scheduler.maximum-allocation-mb": memory_mb})
    assert then in " ".join(plan.export("admin").split())


def test_a_queue_that_yarn_made_is_changed_through_its_template():
    yarn = keys_of(f"{MANAGED} queue-mappings=u:%user:users.%user")
    tuner = ta.describe(nodes=[ta.Node(8, 32768, 6)], conf=FIFTY, yarn=yarn, user="ann.lee")
    assert "root.users.ann_dot_lee" in repr(tuner)
    assert "root.users.leaf-queue-template.user-limit-factor" in tuner.what_if().export("admin")
    with pytest.raises(ta.TuningError, match="leaf-queue-template"):
        tuner.what_if(yarn=keys_of("root.users.ann_dot_lee.user-limit-factor=7"))


@pytest.mark.parametrize("queue", ["users", "users.ann"])
def test_without_a_mapping_the_older_kind_of_parent_makes_no_queue(queue):
    with pytest.raises(ta.TuningError, match="no leaf queue"):
        granted(yarn=keys_of(MANAGED), queue=queue)


def test_another_users_weight_does_not_hide_the_user_limit():
    yarn = keys_of("root.a.capacity=25 root.a.minimum-user-limit-percent=25 root.a.user-settings.bob.weight=2")
    tuner = ta.describe(nodes=[ta.Node(8, 32768, 6)], conf=FIFTY, yarn=yarn, queue="a", user="ann")
    assert "user-limit" in [finding.id for finding in tuner.diagnose()]
    assert "user-limit-factor" in tuner.what_if().export("admin")


def test_a_mapping_that_overrides_holds_for_a_plan_too():
    yarn = keys_of("root.a.capacity=10 root.b.capacity=90 queue-mappings=u:ann:a queue-mappings-override.enable=true")
    tuner = ta.describe(nodes=[ta.Node(8, 32768, 6)], conf=FIFTY, yarn=yarn, user="ann")
    moved = tuner.what_if({"spark.yarn.queue": "b"}).grant.executors
    assert moved == tuner.what_if().grant.executors < granted(yarn=yarn, queue="b")


def test_the_whole_cluster_has_a_limit_on_applications_too():
    yarn = keys_of("maximum-applications=2 root.default.maximum-applications=10")
    assert [granted(yarn=yarn, applications=[ta.Tenant(1024)] * count) > 0 for count in (1, 2)] == [True, False]


def test_hadoop_3_3_ignores_an_absolute_maximum_beside_a_percentage():
    yarn = keys_of("root.default.maximum-capacity=[memory=70000,vcores=60]")
    assert granted(yarn=yarn, dataproc="2.2") == granted(dataproc="2.2")


@pytest.mark.parametrize(
    ("rules", "queue", "is_doubted"),
    [
        ('<rule name="user"><rule name="primaryGroup"/></rule><rule name="default" queue="b"/>', "b", True),
        ('<rule name="default" queue="a" create="false"/><rule name="default" queue="b"/>', "b", False),
    ],
)
def test_a_fair_rule_that_cannot_be_followed_is_passed_over(rules, queue, is_doubted):
    keys = {f"{FAIR}queuePlacementPolicy": f"<queuePlacementPolicy>{rules}</queuePlacementPolicy>"}
    placed, notes = placed_queue("fair", keys, {"root.b": True}, "default", "ann")
    assert (placed, bool(notes)) == (queue, is_doubted)


def test_naming_the_mapped_queue_lets_the_mapping_make_it():
    yarn = keys_of(f"{MANAGED} queue-mappings=u:%user:users.%user")
    assert granted(conf=FIFTY | {"spark.yarn.queue": "ann"}, yarn=yarn, user="ann") == granted(yarn=yarn, user="ann")


def test_a_default_of_no_applications_is_no_limit():
    assert granted(yarn=keys_of("global-queue-max-application=0")) == granted()


def test_hadoop_3_2_is_asked_for_a_larger_container_in_its_own_keys():
    tuner = ta.describe(
        nodes=[ta.Node(8, 32768)], dataproc="2.0", yarn=keys_of("root.default.maximum-allocation-mb=8192")
    )
    assert "root.default.maximum-allocation-mb</name>" in tuner.what_if().export("admin")


def test_a_capacity_in_two_kinds_of_unit_is_not_called_invalid():
    with pytest.raises(ta.TuningError, match="not modelled"):
        ta.describe(nodes=[ta.Node(8, 32768)], yarn=keys_of("root.default.capacity=[memory=50%,vcores=2w]"))


@pytest.mark.parametrize(("image", "share"), [("2.2", 3), ("3.0", 2)])
def test_fair_has_had_no_default_queue_since_hadoop_3_4(image, share, tmp_path):
    (tmp_path / "fair-scheduler.xml").write_text('<allocations><queue name="a"/><queue name="b"/></allocations>')
    tuner = ta.describe(tmp_path, nodes=[ta.Node(8, 30720, 4)], dataproc=image, queue="a")
    assert tuner._predictor.today.allocation.queue.guaranteed.memory_mb == 4 * 30720 // share


def test_fairs_increment_may_have_a_unit():
    yarn = {"yarn.resourcemanager.scheduler.class": "fair", "yarn.resource-types.memory-mb.increment-allocation": "3Gi"}
    assert ta.describe(nodes=[ta.Node(8, 30720)], yarn=yarn)._predictor.today.allocation.executor.memory_mb == 3072


def test_no_export_names_a_queue_that_only_a_mapping_may_choose():
    described = {"nodes": [ta.Node(8, 32768, 6)], "user": "ann", "dataproc": "2.2"}
    described["yarn"] = keys_of(f"{MANAGED} queue-mappings=u:%user:users.%user")
    plan = ta.describe(**described).what_if({"spark.executor.memory": "4g"})
    assert "spark.yarn.queue" not in plan.export("spark-submit")
    assert "root.users.leaf-queue-template.capacity=30" in plan.export("gcloud")
    assert "root.users.queues" not in plan.export("gcloud")
    with pytest.raises(ta.TuningError, match="only its queue-mappings"):
        ta.describe(**described, conf={"spark.yarn.queue": "root.users.ann"})


@pytest.mark.parametrize(
    ("image", "asked", "name"), [("2.2", "teams.bi", "root.teams.bi"), ("2.0", "root.teams.bi", "bi")]
)
def test_a_queue_is_named_as_that_hadoop_wants_it(image, asked, name):
    yarn = keys_of("root.queues=default,teams root.teams.queues=etl,bi")
    described = {"nodes": [ta.Node(8, 32768, 4)], "yarn": yarn, "dataproc": image}
    plan = ta.describe(**described, queue=asked).what_if({"spark.executor.memory": "4g"})
    assert f"spark.yarn.queue={name} " in plan.export("spark-submit")
    with pytest.raises(ta.TuningError, match=f"Write spark.yarn.queue={name}"):
        ta.describe(**described).what_if({"spark.yarn.queue": asked})


def test_a_rejection_for_an_ambiguous_queue_is_explained():
    said = "Application application_1_0001 submitted by user ann to ambiguous queue: etl"
    assert "several queues are called etl" in repr(ta.explain(said))


def test_an_absolute_capacity_is_exported_in_whole_numbers():
    plan = ta.describe(nodes=[ta.Node(8, 32768, 4)]).what_if(
        yarn=keys_of("root.default.capacity=[memory=40.5Gi,vcores=16]")
    )
    assert "[memory=41472,vcores=16]" in plan.export("admin")


@pytest.mark.parametrize(("reports", "is_long"), [(1, False), (3, True)])
def test_a_wait_is_timed_by_the_clock_since_spark_3_5_reports_it_seldom(reports, is_long):
    line = "26/01/05 10:0{}:00 INFO Client: Application report for application_1_0001 (state: ACCEPTED)"
    assert ("waited" in repr(ta.explain("\n".join(map(line.format, range(reports)))))) == is_long


def test_a_larger_container_is_asked_for_by_the_key_that_the_cluster_heeds():
    key = "yarn.resource-types.memory-mb.maximum-allocation"
    tuner = ta.describe(nodes=[ta.Node(16, 65536)], yarn={key: 8192}, conf={"spark.executor.memory": "16g"})
    assert f"<name>{key}</name>" in tuner.what_if().export("admin")


def test_outside_the_legacy_mode_a_queues_new_capacity_leaves_its_siblings_alone():
    yarn = keys_of("root.queues=default,b root.default.capacity=50 root.b.capacity=50 legacy-queue-mode.enabled=false")
    plan = ta.describe(nodes=[ta.Node(16, 65536)], yarn=yarn).what_if(yarn=keys_of("root.default.capacity=30"))
    assert "root.default.capacity" in plan.export("admin") and "root.b.capacity" not in plan.export("admin")


def test_a_fair_queues_largest_container_replaces_its_parents_whole():
    yarn = {
        f"{FAIR}root.p.maxContainerAllocation": "4096 mb, 2 vcores",
        f"{FAIR}root.p.c.maxContainerAllocation": "memory-mb=8192",
    }
    assert granted([ta.Node(8, 32768, 3)], {"spark.executor.cores": 4}, yarn=yarn, queue="root.p.c") == 2


@pytest.mark.parametrize(("first", "is_long"), [("23:59:59", False), ("23:50:00", True)])
def test_a_wait_may_cross_midnight(first, is_long):
    line = "26/01/0{} INFO Client: Application report for application_1_0001 (state: ACCEPTED)"
    assert ("waited" in repr(ta.explain("\n".join(map(line.format, (f"5 {first}", "6 00:00:00")))))) == is_long


def test_two_applications_first_reports_are_no_wait():
    line = "26/01/05 1{0}:00:00 INFO Client: Application report for application_1_000{0} (state: ACCEPTED)"
    assert not list(ta.explain("\n".join(map(line.format, (1, 2)))))


@pytest.mark.parametrize(
    "change",
    ["legacy-queue-mode.enabled=true", "legacy-queue-mode.enabled=banana", "root.no.allow-zero-capacity-sum=false"],
)
def test_a_switch_that_yarn_would_not_load_is_refused(change):
    yarn = keys_of("root.queues=default,b root.default.capacity=60 root.b.capacity=2w legacy-queue-mode.enabled=false")
    with pytest.raises(ta.TuningError):
        ta.describe(nodes=[ta.Node(16, 65536)], yarn=yarn).what_if(yarn=keys_of(change))
