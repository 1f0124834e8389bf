"""A running cell's time left and alerts, on made-up stages of a large cluster."""

import pytest
from msgspec.structs import replace

import tuning_assistant as ta
from tests.advice.rules.runs import START, run, stage
from tuning_assistant.advice.running import Follower
from tuning_assistant.model.work.finish import time_left
from tuning_assistant.render import panels
from tuning_assistant.render.live import running_cell
from tuning_assistant.snapshot.cluster import NOTHING
from tuning_assistant.snapshot.facts import Sample
from tuning_assistant.snapshot.workload import Totals


def partway(snapshot, seconds, completed, running, **totals):
    """Return the run as it was seen during its last stage."""
    work = snapshot.workload
    counts = {"completed_tasks": completed, "running_tasks": running, "totals": Totals(**totals)}
    stages = (*work.stages[:-1], replace(work.stages[-1], status="active", ended_at=None, **counts))
    jobs = (*work.jobs[:-1], replace(work.jobs[-1], status="running", ended_at=None))
    return replace(snapshot, workload=replace(work, stages=stages, jobs=jobs, seen_until=START + 1000 * seconds))


def test_a_stage_of_one_task_counts_for_the_time_that_it_took():
    earlier = run(stage([60] * 4000, 400), stage([1200], 400, id=1, at=600), executors=100)
    left = time_left(partway(earlier, 900, 0, 1).workload, 400, earlier.workload)
    assert left.seconds == pytest.approx(900, rel=0.02)


def test_the_rows_of_running_tasks_are_not_taken_for_those_of_the_first_to_end():
    now = partway(run(stage([60] * 4000, 400)), 30, 1, 400, run_ms=30_000, shuffle_write_records=10**9)
    assert time_left(now.workload, 400).seconds < 900


@pytest.mark.parametrize(
    ("slots", "is_straggling"),
    [
        ({0: (400, 400), 140: (400, 400), 160: (400, 1), 290: (4, 1)}, True),  # the idle executors have gone
        ({0: (4, 4), 140: (4, 4), 280: (400, 400), 290: (400, 1)}, False),  # they came late
    ],
)
def test_a_straggler_is_told_from_when_the_other_tasks_ended(slots, is_straggling):
    now = partway(run(stage([30] * 2000, 400)), 290, 1999, 1, run_ms=1999 * 30_000)
    samples = tuple(Sample(START / 1000 + at, NOTHING, NOTHING, None, *counts) for at, counts in slots.items())
    progress = Follower().progress(replace(now, samples=samples))
    assert (bool(progress.stragglers), progress.left is None) == (is_straggling, is_straggling)


@pytest.mark.parametrize(("fetching_ms", "is_told"), [(2_000, False), (31_771, True)])
def test_a_result_that_does_not_arrive_is_told_while_the_cell_runs(fetching_ms, is_told):
    now = partway(run(stage([40], 2)), 80, 0, 1)
    work = replace(now.workload, stages=(replace(now.workload.stages[0], fetching_ms=fetching_ms),))
    assert ("run out of heap" in running_cell(Follower().progress(replace(now, workload=work)), 80)) == is_told


def test_no_time_is_predicted_for_work_of_which_no_task_has_ended():
    plan = ta.Tuner(partway(run(stage([40] * 8, 2)), 30, 0, 2)).what_if({"spark.executor.instances": 8})
    assert "No task has ended in 30 s" in repr(plan) and "→" not in repr(plan)


def test_a_stage_of_which_no_task_has_ended_is_not_predicted_to_take_no_time():
    now = partway(run(stage([5] * 8, 2), stage([40] * 8, 2, id=1, at=21)), 50, 0, 2)
    stages = (now.workload.stages[0], replace(now.workload.stages[1], durations_ms=(), spread=None, slowest=()))
    tuner = ta.Tuner(replace(now, workload=replace(now.workload, stages=stages)))
    assert "not known" in panels.run_time(tuner.what_if({"spark.executor.instances": 8})._prediction)
    assert "Predicted" not in panels.run_time(tuner.what_if()._prediction)


def test_a_job_that_still_runs_is_given_no_whole_run_time_and_no_praise():
    tuner = ta.Tuner(partway(run(stage([10] * 16, 16), stage([600] * 16, 16, id=1, at=10)), 200, 0, 16))
    for plan in (tuner.what_if({"spark.executor.instances": 8}), tuner.recommend("fastest")):
        assert "The work so far: 3.3 min" in repr(plan) and "already good" not in repr(plan)
