"""Ten times the data, from recorded runs on a sample. docs/measurements.md has the figures."""

import pytest

from tools.accuracy import first_runs
from tools.accuracy.real import recordings
from tools.accuracy.real.scoring import summary, tuner_of

RUNS = recordings.load(first_runs.COMMITTED)
BY_NAME = {(run.query, run.configuration): run for run in RUNS}


def test_accuracy_does_not_fall():
    figures = summary(list(first_runs.scores(RUNS, (*first_runs.DEVELOPMENT, *first_runs.HELD_OUT), "first")))
    assert figures["median"] < 0.3 and figures["in range"] > 0.85


@pytest.mark.parametrize("query", ["udf", "pandas", "pandas-udf-ticket-scoring"])
def test_new_python_workers_are_most_of_what_a_first_run_loses(query):
    first, third = BY_NAME[query, "first"], BY_NAME[query, "third"]
    assert 0.6 < tuner_of(first).what_if().runtime.warm_up / (first.seconds - third.seconds) < 1.2


def test_hundreds_of_nearly_empty_tasks_do_not_grow_with_the_data():
    (score,) = first_runs.scores(RUNS, ["cached-customer-metrics"], "third")
    assert score.error < 0.2


@pytest.mark.parametrize(("run", "times", "is_said"), [("third", 10, True), ("third", 2, False), ("whole", 10, False)])
def test_a_time_scaled_far_from_a_short_run_is_called_rough(run, times, is_said):
    assert ("That time is rough" in str(tuner_of(BY_NAME["tpch-18", run]).what_if(data_scale=times))) == is_said
