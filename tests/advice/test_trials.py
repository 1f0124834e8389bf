"""A trial's choices, with recorded runs standing in for Spark. tests/live has it on a real session."""

import random

import pytest

from tools.accuracy.real import recordings
from tools.accuracy.real.design import BROADCAST
from tools.accuracy.real.scoring import tuner_of
from tuning_assistant.advice.trials import Run, next_run, verdict
from tuning_assistant.api.trial import Trial

A, B = {"spark.sql.shuffle.partitions": "8"}, {"spark.sql.shuffle.partitions": "16"}


def timed(*pairs):
    return [Run(changes, None, seconds, "finished") for changes, seconds in pairs]


@pytest.mark.parametrize(
    ("runs", "best"),
    [
        (timed(({}, 10), (A, 5)), A),
        (timed(({}, 10), (A, 8)), {}),  # today's only run may have been a cold one
        (timed(({}, 10), (A, 8), (A, 7.9), ({}, 9.9)), A),
        (timed(({}, 10), (A, 8), (A, 7.9), ({}, 8.1)), {}),
        (timed(({}, 10), (A, 9.6), (A, 9.5), ({}, 10)), {}),
        ([*timed(({}, 10)), Run(A, None, 1, "failed"), Run(B, None, 2, "stopped")], {}),
        ([*timed(({}, 300), (A, 100)), Run(A, None, 154, "stopped")], A),
        ([*timed(({}, 10), (A, 9.6)), Run(A, None, 1, "stopped")], {}),
        ([*timed(({}, 300), (A, 100)), Run(A, None, 20, "failed")], {}),
    ],
)
def test_a_winner_must_beat_the_noise(runs, best):
    assert verdict(runs).best == best


@pytest.mark.parametrize(("predicted", "best"), [(8.5, A), (10, {})])
def test_a_small_gain_counts_if_it_was_predicted(predicted, best):
    first = Run(A, predicted, 8.9, "finished")
    assert verdict([*timed(({}, 10)), first, *timed((A, 8.9), ({}, 10))]).best == best


def test_the_last_run_checks_a_gain_against_todays_settings():
    assert next_run(timed(({}, 10), (A, 4), (B, 5), (A, 4)), 1, ())[0] == {}


def test_equal_settings_seldom_give_a_winner():
    draw = random.Random(1)
    trials = [
        timed(*((changes, 10 * draw.lognormvariate(0, 0.08)) for changes in ({}, A, B, A, {}))) for _ in range(500)
    ]
    assert sum(bool(verdict(runs).best) for runs in trials) < 35


@pytest.mark.parametrize(("barred", "is_tried"), [((), True), (("scan", "shuffle"), False)])
def test_a_thousand_empty_tasks_are_the_first_thing_to_go(barred, is_tried):
    run = next(run for run in recordings.load() if (run.query, run.configuration) == ("tpch-3", "fixed-1000"))
    choice = next_run([Run({}, None, run.seconds, "finished", tuner_of(run)._predictor.snapshot)], 4, barred)
    assert bool(choice and choice[1] < run.seconds / 2) == is_tried


def test_a_broadcast_that_plainly_lost_is_not_tried_again():
    run = next(run for run in recordings.load() if (run.query, run.configuration) == ("tpch-18", "default"))
    today = Run({}, None, run.seconds, "finished", tuner_of(run)._predictor.snapshot)
    first, _ = next_run([today], 4, ())
    second, _ = next_run([today, Run(first, None, 1.6 * run.seconds, "stopped")], 3, ()) or ({}, None)
    assert BROADCAST in first and BROADCAST not in second


@pytest.mark.parametrize(("is_late", "why"), [(True, "the budget ran out"), (False, "no other settings promised")])
def test_a_trial_that_ends_early_says_why(is_late, why):
    assert f"after 2 runs, since {why}" in Trial(timed(({}, 10), (A, 2)), {}, is_late=is_late, unused=3).sentence
