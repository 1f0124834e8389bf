"""Expected dollars are worked out from published list prices."""

import json

import pytest

import tuning_assistant as ta
from tuning_assistant.snapshot.cluster import Resources
from tuning_assistant.yarn_config.prices import dataproc_price, list_price


@pytest.mark.parametrize(
    ("machine", "usd"), [("n2-standard-4", 0.289), ("e2-standard-8", 0.403), ("m5.xlarge", 0.24), ("r5.2xlarge", 0.63)]
)
def test_a_worker_hour_includes_the_fee(machine, usd):
    assert list_price(machine).usd == pytest.approx(usd, abs=0.001)


def test_a_dataproc_worker_of_unknown_kind_gives_a_range_or_nothing():
    price = dataproc_price(Resources(13536, 4))
    assert price.low < price.usd == list_price("n2-standard-4").usd < price.high
    assert dataproc_price(Resources(50_000, 4)) is None
    assert not any(dataproc_price(Resources(26_448, vcores)) for vcores in (1, 7, 15))


def test_without_a_price_there_are_no_dollars():
    plan = ta.demo("idle-queue").what_if()
    assert plan.cost is None and plan.to_dict()["cost"] is None and "$" not in repr(plan)


def test_a_run_costs_the_share_of_the_workers_that_it_holds():
    plan = ta.demo("idle-queue", prices=2).what_if()
    worker_mb = plan._prediction.cluster.nodes[0].total.memory_mb
    assert plan.cost.usd == pytest.approx(2 * plan.grant.used_mb / worker_mb * plan.runtime.seconds / 3600, rel=0.02)
    assert "share of the cluster's cost" in repr(plan) and "$2.000" in plan.cost.basis


def test_the_cheapest_plan_costs_least():
    tuner = ta.demo("idle-queue", prices=2)
    costs = {goal: tuner.recommend(goal).cost for goal in ("cheapest", "balanced", "fastest")}
    assert costs["cheapest"].usd < tuner.what_if().cost.usd
    assert costs["cheapest"].usd <= 1.1 * min(each.usd for each in costs.values())
    assert all(each.low < each.usd < each.high for each in costs.values())


def test_every_way_to_give_a_price_agrees_and_is_saved(tmp_path):
    (file := tmp_path / "prices.json").write_text("\ufeff" + json.dumps({"node_hour": 2}) + "\r\n")
    costs = {
        ta.demo(prices=each).what_if().cost
        for each in (2, "2", "$2.00", {"node_hour": 2}, {"n2-standard-64": 2}, file, str(file))
    }
    ta.demo(prices=2).save(tmp_path / "saved.json")
    assert costs == {ta.load(tmp_path / "saved.json").what_if().cost}


@pytest.mark.parametrize(
    "prices",
    [0, -1, float("nan"), True, "cheap", "t2a-standard-4", {}, {"node_hour": "x"}, {"node_hour": 1, "cpus": 4}, [1]],
)
def test_a_bad_price_is_refused(prices):
    with pytest.raises(ta.TuningError):
        ta.demo(prices=prices)


def test_a_small_machines_price_is_not_that_of_a_large_worker():
    small, large = (ta.demo("idle-queue", prices=f"n2-standard-{size}").what_if().cost.usd for size in (8, 64))
    assert small == pytest.approx(large, rel=0.35)  # the workers have 64 vcores


def test_a_machine_with_the_workers_memory_and_far_fewer_cores_is_not_one_worker():
    assert ta.demo("busy-nodes", prices="n2-highmem-2")._predictor.snapshot.price.worker.vcores == 2  # of its 16
