"""The heading and its leads, in long sessions and large jobs."""

import pytest
from msgspec.structs import replace

import tuning_assistant as ta
from tests.advice.rules.runs import START, Took, run, stage
from tuning_assistant.advice.diagnosis import diagnose
from tuning_assistant.model.prediction import Predictor
from tuning_assistant.render.answer import answer, leads
from tuning_assistant.snapshot.workload import Query

KILL = "Container killed by YARN for exceeding physical memory limits. 1.4 GB of 1.4 GB physical memory used."
SKEWED = [Took(1830, 2**34, 10**8), *[Took(30, 2**26, 10**6)] * 199]


def with_a_kill(tasks, seconds):
    executors = [{"added_at": START - 10**8, "removed_at": START + 1000 * seconds, "removed_reason": KILL}, {}, {}, {}]
    return run(stage(tasks, 12, shuffled=True), query=Query(id=0, shuffle_partitions=200), executors=executors)


@pytest.mark.parametrize(("seconds", "is_told"), [(-18_000, False), (20, True)])
def test_a_kill_belongs_only_to_the_cell_that_it_happened_in(seconds, is_told):
    snapshot = with_a_kill([30] * 200, seconds)
    tuner = ta.Tuner(replace(snapshot, workload=replace(snapshot.workload, is_selection=True)))
    assert ("container-killed" in [each.id for each in tuner.diagnose()]) == is_told
    assert ("were killed" in repr(tuner.what_if({"spark.executor.instances": 8}))) == is_told


def test_a_kill_that_the_job_survived_hides_neither_the_skew_nor_the_time():
    predictor = Predictor(with_a_kill(SKEWED, 20))
    diagnosis = diagnose(predictor)
    assert [lead.found.id for lead in leads(diagnosis)][:2] == ["container-killed", "skew"]
    assert "would take about" in answer(diagnosis, predictor.evaluate({"spark.sql.shuffle.partitions": 400}))


def test_half_an_hour_of_skew_is_told_among_six_hours_of_jobs():
    whole = run(stage(SKEWED, 16, shuffled=True), stage([200] * 1600, 16, id=1, at=2000))
    assert "skew" in [each.id for each in ta.Tuner(whole).diagnose()]


def test_the_gain_that_the_heading_promises_has_its_finding_beneath_it():
    predictor = Predictor(run(stage([10] * 32, 8), nodes=4))
    diagnosis = diagnose(predictor)
    assert "can take about" in answer(diagnosis, predictor.today)
    assert [(lead.found.id, lead.found.problem.severity) for lead in leads(diagnosis)] == [("fixed-executors", "info")]


def test_only_a_short_plan_that_needs_a_restart_warns_of_its_first_run():
    def warns(changes, data_scale):
        return any("the first run" in each for each in ta.demo().what_if(changes, data_scale=data_scale).assumptions)

    assert warns({"spark.executor.memory": "6g"}, 0.3)
    assert not warns({"spark.executor.memory": "6g"}, 3)
    assert not warns({"spark.sql.shuffle.partitions": "100"}, 0.3)
