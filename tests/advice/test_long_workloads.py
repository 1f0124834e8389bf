"""Candidates for a long workload are ranked on a sample of it."""

import pytest
from msgspec.structs import replace

import tuning_assistant as ta
from tools.long_workload import repeated
from tuning_assistant.advice.recommender import choice, search
from tuning_assistant.advice.recommender.choice import GOALS, recommend
from tuning_assistant.model.prediction import Predictor


@pytest.fixture(scope="module")
def snapshot():
    short = ta.demo("idle-queue")._predictor.snapshot
    return replace(short, workload=repeated(short.workload, 20_000))


@pytest.mark.parametrize("goal", GOALS)
def test_the_sample_leads_to_as_good_a_plan_as_the_whole_does(snapshot, goal, monkeypatch):
    assert search.sample(Predictor(snapshot), search.RANKING_STAGES)
    sampled = recommend(Predictor(snapshot).today, goal)
    for module in (search, choice):
        monkeypatch.setattr(module, "sample", lambda *given, **more: None)
    # Plans within 5% of each other count as equal, and a setting that gains under 3% on the sample is left alone.
    measure = choice._MEASURES[goal]
    assert sampled.changes and measure(sampled) <= 1.05 * 1.03 * measure(recommend(Predictor(snapshot).today, goal))


@pytest.mark.parametrize("goal", GOALS)
def test_only_the_finalists_are_replayed_in_full(snapshot, goal, monkeypatch):
    predictor, replays = Predictor(snapshot), []
    replay = predictor.replayer.replay
    monkeypatch.setattr(predictor.replayer, "replay", lambda *given: replays.append(given) or replay(*given))
    best = recommend(predictor.today, goal)
    # Today twice, eight finalists, one with spare memory, and one without each change.
    assert len(replays) <= 11 + len(best.changes)
