"""Predictions against recorded runs of TPC-H and TPC-DS. docs/measurements.md has the figures."""

from pathlib import Path
from statistics import fmean, median

import pytest
from msgspec.structs import replace

import tuning_assistant as ta
from tools.accuracy import samples
from tools.accuracy.real import recordings
from tools.accuracy.real.design import ADAPTIVE, BROADCAST, CONFIGURATIONS, DEVELOPMENT, PARTITIONS, SPLIT
from tools.accuracy.real.scoring import KINDS, conf_of, noise, scores, summary, tuner_of
from tuning_assistant.advice.summary import summarise
from tuning_assistant.model.work import Growth
from tuning_assistant.model.work.splits import ShuffleRule
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.plans import Operator
from tuning_assistant.snapshot.summary import RunSummary
from tuning_assistant.spark.settings import Settings

RUNS = recordings.load()


def runs(query, configuration):
    return [run for run in RUNS if (run.query, run.configuration) == (query, configuration)]


def tuner(query, configuration="default"):
    return tuner_of(runs(query, configuration)[-1])


def test_accuracy_does_not_fall():
    everything = list(scores(RUNS))
    assert 0.84 <= summary(everything)["in range"] <= 0.95 and summary(everything)["p90"] < 0.52
    for kind in KINDS:
        assert summary([each for each in everything if each.kind == kind])["median"] < median(noise(RUNS, kind)) + 0.06


def test_longer_queries_are_predicted_no_worse():
    """A false spill once doubled two of these, and a NOT IN was taken to follow the broadcast threshold."""
    everything = list(scores(recordings.load(recordings.LONGER)))
    assert summary(everything)["p90"] < 0.3 and max(each.error for each in everything) < 0.65


@pytest.mark.parametrize(
    ("source", "target"), [("default", "no-broadcast"), ("no-broadcast", "default"), ("default", "broadcast-100m")]
)
def test_most_joins_change_as_sparks_did(source, target):
    def shuffling(run):
        return sum(
            query.operators.get(name, 0) for query in run.workload.queries for name in ("SortMergeJoin", "Exchange")
        )

    signs = []
    for query in DEVELOPMENT:
        plan = tuner(query, source).what_if({BROADCAST: conf_of(target).get(BROADCAST)})
        real = shuffling(runs(query, target)[0]) - shuffling(runs(query, source)[0])
        said = ("would need a shuffle" if real > 0 else "would broadcast") in " ".join(plan.stages.note)
        signs.append(said == bool(real))
    assert sum(signs) >= len(signs) - 1


def test_a_lost_broadcast_adds_a_stage():
    stages = tuner("tpch-3").what_if({BROADCAST: -1}).stages
    assert len(stages) > len(tuner("tpch-3").what_if().stages) and (stages[stages.stage == -1].seconds > 0).all()


@pytest.mark.parametrize("query", ["tpch-3", "tpch-5", "tpch-13"])
def test_a_new_broadcast_costs_the_driver_time_in_which_no_job_runs(query):
    (real,) = runs(query, "broadcast-100m")
    jobs = real.workload.jobs
    between_jobs = (max(job.ended_at for job in jobs) - min(job.started_at for job in jobs)) / 1000 - real.seconds
    assert tuner(query).what_if({BROADCAST: "100m"}).runtime.driver_seconds == pytest.approx(between_jobs, rel=0.35)
    assert BROADCAST not in tuner(query).recommend("fastest").changes


def test_spilling_costs_time():
    assert any(stage.totals.disk_spill_bytes for stage in runs("tpch-18", "little-memory")[0].workload.stages)
    runtime = tuner("tpch-18").what_if(CONFIGURATIONS["little-memory"].settings).runtime
    assert runtime.seconds > 1.1 * runtime.observed


def test_more_data_gives_sparks_scan_tasks():
    for query in ("tpch-1", "tpch-3", "tpch-18"):
        stages = tuner(query).what_if(data_scale=4).stages
        real = max(runs(query, "4x-data")[0].workload.stages, key=lambda stage: stage.totals.input_records)
        assert real.tasks in list(stages.tasks)


def test_far_more_data_says_what_no_longer_fits_and_what_to_ask_for():
    plan = tuner("tpch-18").what_if(data_scale=1000)
    assert "would no longer broadcast customer" in repr(plan) and "would spill" in repr(plan)
    better = tuner("tpch-18").recommend("fastest", data_scale=1000)
    assert better.data_scale == 1000 and better.changes and "would spill" not in repr(better)


@pytest.mark.parametrize("scale", [0, -1, "10", None, True, float("nan"), 1e9])
def test_a_bad_scale_is_refused(scale):
    with pytest.raises(ta.TuningError, match="data_scale"):
        tuner("tpch-1").what_if(data_scale=scale)


def test_a_cold_jvm_is_told_from_a_warm_one():
    for cold in (run for run in RUNS if run.configuration == "cold"):
        shares = [
            tuner_of(run).what_if().runtime.warm_up / run.seconds for run in (cold, runs(cold.query, "default")[-1])
        ]
        assert shares[0] > 0.15 and shares[0] > 2 * shares[1]
        assert any("warming up" in line for line in tuner_of(cold).what_if().assumptions)


@pytest.mark.parametrize("query", DEVELOPMENT)
def test_more_slots_take_longer_only_for_a_stated_cause(query):
    today = tuner(query)
    for changes in ({"spark.master": "local[8]"}, *({"spark.executor.instances": count} for count in (3, 16, 500))):
        plan = today.what_if(changes)
        assert plan.runtime.seconds <= 1.01 * plan.runtime.observed or "More slots take longer here" in repr(plan)


def test_a_change_beyond_the_model_is_not_called_no_change():
    plan = tuner("tpch-3").what_if({"spark.sql.codegen.wholeStage": False})
    assert plan.runtime.not_predicted == ("spark.sql.codegen.wholeStage",)
    assert "cannot be predicted" in repr(plan) and "→" not in repr(plan)


def test_earlier_runs_narrow_a_prediction_and_bring_it_nearer():
    errors, widths = {False: [], True: []}, {False: [], True: []}
    for query, name in {(run.query, run.configuration) for run in RUNS if run.configuration.startswith("fixed")}:
        *earlier, last = runs(query, name)
        for knows in (False, True) * bool(earlier):
            told = tuple(RunSummary(settings=conf_of(name), job_seconds=run.seconds) for run in earlier) * knows
            snapshot = replace(tuner(query)._predictor.snapshot, earlier=told)
            runtime = ta.Tuner(snapshot).what_if(CONFIGURATIONS[name].settings).runtime
            errors[knows].append(abs(runtime.seconds / last.seconds - 1))
            widths[knows].append(runtime.high / runtime.low)
    assert fmean(errors[True]) < fmean(errors[False])
    assert all(known < blind for known, blind in zip(widths[True], widths[False], strict=True))


def test_the_data_slider_moves_the_answer():
    dashboard = tuner("tpch-3").dashboard()
    dashboard._on_request(None, {"moves": {"data_scale": "10×"}}, None)
    assert dashboard.plan.data_scale == 10 and "On 10 times the data" in dashboard._view["head"]


def with_totals(query, configuration, **times):
    """The same run, with some of every stage's totals multiplied."""
    run = runs(query, configuration)[0]
    stages = tuple(
        replace(
            stage,
            totals=replace(stage.totals, **{name: getattr(stage.totals, name) * by for name, by in times.items()}),
        )
        for stage in run.workload.stages
    )
    return tuner_of(replace(run, workload=replace(run.workload, stages=stages)))


def test_a_spill_that_ends_saves_no_more_than_its_stage_took():
    spilling = with_totals("tpch-18", "little-memory", memory_spill_bytes=3)
    runtime = spilling.what_if({"spark.memory.fraction": 0.6}).runtime
    assert 0 < runtime.seconds < runtime.observed


def test_a_large_shuffle_is_not_squeezed_into_one_partition_for_each_slot():
    large = with_totals("tpch-18", "fixed-1000", shuffle_read_bytes=10)
    most_bytes = max(stage.totals.shuffle_read_bytes for stage in large._predictor.snapshot.work.stages)
    assert 4 < most_bytes / 2**26 <= int(large.recommend("fastest").changes["spark.sql.shuffle.partitions"]) < 100


def test_a_join_that_is_broadcast_no_longer_spills_for_its_sort():
    seen = tuner("tpch-9", "little-memory")
    assert seen._predictor.snapshot.work.totals.disk_spill_bytes
    assert "still spill" in repr(seen.what_if({})) and "spill" not in repr(seen.what_if({BROADCAST: "1g"}))


def test_a_threshold_is_not_predicted_once_aqe_has_dropped_the_plan_of_an_empty_result():
    snapshot = tuner("tpch-3")._predictor.snapshot
    emptied = tuple(replace(each, plan=(Operator(name="LocalTableScan"),)) for each in snapshot.workload.queries)
    today = ta.Tuner(replace(snapshot, workload=replace(snapshot.workload, queries=emptied)))
    key = "spark.sql.autoBroadcastJoinThreshold"
    assert today.what_if({key: "-1"}).runtime.not_predicted == (key,)


def test_four_large_partitions_on_two_cores_become_two_tasks():
    """Real Spark gave 2 for the joins of TPC-H 4 and 21, which read 20 and 110 MiB."""
    rule = ShuffleRule.of(Settings({"spark.sql.shuffle.partitions": "4"}, (3, 5)), 2)
    assert [rule.tasks(mb * 2**20)[0] for mb in (20, 110)] == [2, 2]


def test_one_huge_stage_hides_no_other_gain():
    """TPC-DS 77 at scale 3, whose cross join took 14,400 tasks."""
    (run,) = recordings.load(Path(__file__).with_name("cross_join.json.xz"))
    conf = {
        "spark.master": "local[2]",
        "spark.driver.memory": "4g",
        ADAPTIVE: "false",
        PARTITIONS: "120",
        SPLIT: "4m",
        BROADCAST: "-1",
    }
    snapshot = Snapshot(source="session", conf=conf, spark_version="3.5", workload=run.workload, driver_cpus=2)
    assert {SPLIT, BROADCAST} <= set(ta.Tuner(snapshot).recommend("fastest").changes)


def test_a_sample_of_one_table_is_grown_alone():
    runs = recordings.load(samples.COMMITTED)
    one, every = (median(each.error for each in samples.scores(runs, tables)) for tables in ("lineitem", None))
    assert one < 1 / 3 and every > 1
    assert summary(list(samples.scores(runs, "lineitem")))["in range"] >= 0.85
    sample, whole = (tuner_of(run) for run in runs[:2])
    assert "If only one" in repr(sample.what_if(data_scale=8))
    plan = sample.what_if(data_scale=8, growing=["lineitem"])
    assert "on 8 times the data in lineitem" in repr(plan) and "If only one" not in repr(plan)
    assert sample.recommend(data_scale=8, growing="lineitem").growing == ("lineitem",)
    with pytest.raises(ta.TuningError, match="It read lineitem, orders and customer"):
        whole.what_if(data_scale=8, growing="events")


def test_a_cold_first_run_in_the_history_makes_no_change_look_slow():
    cold, warm = (runs("tpch-7", name)[-1] for name in ("cold", "default"))
    assert cold.seconds > 2 * warm.seconds
    alone = tuner_of(warm)
    told = ta.Tuner(replace(alone._predictor.snapshot, earlier=(summarise(tuner_of(cold)._predictor),)))
    for changes in ({PARTITIONS: 100}, {"spark.driver.memory": "5g"}):
        assert told.what_if(changes).runtime.seconds == pytest.approx(alone.what_if(changes).runtime.seconds)


def test_a_comparison_names_the_table_that_grew_and_predicts_as_what_if_did():
    sample, whole = (tuner_of(run) for run in recordings.load(samples.COMMITTED)[:2])
    told = sample.what_if(data_scale=8, growing="lineitem").runtime.seconds
    assert "8.0 times more data in lineitem" in repr(ta.compare(sample, whole))
    assert f" {told:.1f} s (" in repr(ta.compare(sample, whole))


def test_an_earlier_run_with_a_larger_lookup_table_says_nothing_of_more_data():
    alone = tuner_of(runs("tpch-5", "default")[-1])
    run = summarise(alone._predictor)
    earlier = replace(run, table_rows=run.table_rows | {"supplier": 5 * run.table_rows["supplier"]})
    told = ta.Tuner(replace(alone._predictor.snapshot, earlier=(earlier,)))
    assert told.what_if(data_scale=5).runtime.seconds == pytest.approx(
        alone.what_if(data_scale=5).runtime.seconds, rel=0.05
    )
    assert alone.what_if(data_scale=5, growing=frozenset({"orders"})).growing == ("orders",)


def test_a_comparison_counts_the_time_that_the_driver_takes_to_build_a_new_broadcast():
    shuffled, sent = (runs("tpch-5", name)[-1] for name in ("default", "broadcast-100m"))
    jobs = sent.workload.jobs
    whole = (max(job.ended_at for job in jobs) - min(job.started_at for job in jobs)) / 1000
    assert whole > 1.2 * sent.seconds
    assert ta.compare(tuner_of(shuffled), tuner_of(sent)).actual == pytest.approx(whole, rel=0.1)
    assert ta.compare(tuner_of(sent), tuner_of(shuffled)).before == pytest.approx(whole, rel=0.1)


def test_every_join_that_would_lose_its_broadcast_is_named():
    notes = " ".join(
        tuner_of(runs("tpch-5", "default")[-1]).what_if({"spark.sql.autoBroadcastJoinThreshold": -1}).stages.note
    )
    assert all(table in notes for table in ("supplier", "nation", "region"))


def test_a_small_table_that_grew_like_the_rest_is_taken_to_have_grown():
    rows = {"sales": 10**6, "items": 900, "shops": 12}
    assert Growth.between(rows, {name: 100 * count for name, count in rows.items()}, 100) == Growth(100)
    assert Growth.between(rows, rows | {"sales": 10**8, "items": 90_000}, 100) == Growth(100, ("sales", "items"))


def test_a_table_that_only_one_run_read_is_no_growth_of_another():
    rows = {"users": 10**6, "orders": 10**6}
    assert Growth.between(rows | {"archive": 10**7}, rows | {"orders": 2 * 10**6}, 0.25) == Growth(0.25)
    assert Growth.between(rows, rows | {"orders": 2 * 10**6, "archive": 10**7}, 6.5) == Growth(6.5)
    assert Growth.between(rows, {"users": 10**6, "all_orders": 5 * 10**6}, 3) == Growth(5, ("orders",))
