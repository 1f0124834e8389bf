"""Spills, against recorded runs of real queries in a heap of 1 GiB."""

from statistics import fmean

import pytest
from msgspec.structs import replace

import tuning_assistant as ta
from tools.accuracy import spills
from tools.accuracy.real import recordings
from tools.accuracy.real.design import BROADCAST
from tools.queries import rewrites
from tuning_assistant.advice.trials import Run, next_run

RUNS = recordings.load(spills.COMMITTED)


def tuner(query, configuration):
    (run,) = (each for each in RUNS if (each.query, each.configuration) == (query, configuration))
    return ta.Tuner(spills.snapshot_of(run))


@pytest.mark.parametrize("names", [spills.DEVELOPMENT, spills.HELD_OUT], ids=["development", "held out"])
def test_nine_spills_in_ten_are_foreseen_and_few_that_do_not_come(names):
    verdicts = [each[2:] for each in spills.verdicts([run for run in RUNS if run.query in names])]
    assert fmean(warned for spilled, warned in verdicts if spilled) >= 0.9
    assert fmean(warned for spilled, warned in verdicts if not spilled) <= 0.05


def test_a_join_that_outgrows_its_broadcast_is_foreseen_to_sort_and_to_spill():
    real = tuner("join", "1 0.6 adaptive")._predictor.snapshot.work
    assert "SortMergeJoin" in real.queries[-1].operators and real.totals.disk_spill_bytes
    text = repr(tuner("join", "0.25 0.6 adaptive").what_if(data_scale=4))
    assert "would no longer broadcast orders" in text and "would spill" in text


@pytest.mark.parametrize("query", ["running-sum", "join"])
def test_a_spills_own_fix_is_predicted_to_end_it(query):
    seen = tuner(query, "1 0.6 2")
    (found,) = (each for each in seen.diagnose() if each.id == "spill")
    assert found.changes and seen.what_if().warnings and not seen.what_if(found.changes).warnings


def test_settings_for_more_data_keep_its_partitions_small():
    plan = tuner("sort", "0.25 0.6 adaptive").recommend("fastest", data_scale=40)
    assert "spill" not in repr(plan)


def test_a_hot_key_is_not_sorted_once_its_join_is_broadcast():
    seen = rewrites.recording("skew")[0][0]
    assert "would spill" in repr(seen.what_if(data_scale=4))
    assert "spill" not in repr(seen.what_if({"spark.sql.autoBroadcastJoinThreshold": "1g"}, data_scale=4))


def test_what_did_fit_still_does_with_a_hundredth_more_data():
    for run in (each for each in RUNS if not each.workload.totals.disk_spill_bytes):
        assert "spill" not in repr(ta.Tuner(spills.snapshot_of(run)).what_if(data_scale=1.01)), run.query


def test_no_search_trades_a_spill_for_a_broadcast_that_may_not_fit():
    snapshot = tuner("join", "1 0.6 adaptive")._predictor.snapshot
    seen = ta.Tuner(replace(snapshot, conf=snapshot.conf | {"spark.driver.memory": "600m"}))
    assert "spill" in seen.what_if().warnings[0]
    assert "may not fit" in seen.what_if({BROADCAST: "100m"}).to_dict()["warnings"][0]
    assert seen.recommend("fastest").warnings == ()
    runs = [Run({}, None, seen.what_if().runtime.seconds, "finished", seen._predictor.snapshot)]
    assert BROADCAST not in next_run(runs, 4, ())[0]
