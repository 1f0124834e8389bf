"""The settings that a survey proposes, for made-up runs of a production size."""

import pytest
from msgspec.structs import replace

from tests.advice.rules.runs import START, run, stage
from tests.model.work.test_large_runs import GIB, HEAP, INSTANCES, MIB, OVERHEAD, needing
from tuning_assistant.advice.survey.digests import digest
from tuning_assistant.advice.survey.period import Period
from tuning_assistant.advice.survey.recurring import plain_name
from tuning_assistant.advice.survey.replays import Replays
from tuning_assistant.advice.survey.sizing import Job
from tuning_assistant.analysis.queue_use import joined
from tuning_assistant.render.survey import as_text
from tuning_assistant.snapshot.notes import note
from tuning_assistant.snapshot.surveyed import Listed
from tuning_assistant.snapshot.workload import CachedRdd, PeakMemory, Query

LIGHT = needing(stage([60] * 64, 16), 256 * MIB)


def proposed(snapshot, **facts):
    return Job("nightly", joined([replace(digest(snapshot, "log"), **facts)], [], None)).settings


def test_a_roomy_heap_is_cut_to_a_quarter_and_keeps_an_overhead_under_its_former_name():
    assert proposed(run(LIGHT, conf={HEAP: "16g"})) == {HEAP: "4g", OVERHEAD: "1638m"}
    assert proposed(run(LIGHT, conf={HEAP: "16g", "spark.yarn.executor.memoryOverhead": "8192"})) == {HEAP: "4g"}


def test_a_broadcast_keeps_its_room_in_the_heap():
    executors = [{"peak": PeakMemory(heap_bytes=20 * GIB, storage_bytes=6 * GIB)}] * 4
    assert int(proposed(run(LIGHT, conf={HEAP: "32g"}, executors=executors))[HEAP].rstrip("m")) * 0.6 > 6 * 1024
    query = Query(id=0, largest_broadcast_bytes=6 * GIB)
    small_cache = run(replace(LIGHT, cached_rdds=(1,)), query=query, conf={HEAP: "32g"}, executors=executors)
    workload = replace(small_cache.workload, cached=(CachedRdd(id=1, memory_bytes=50 * MIB),))
    assert int(proposed(replace(small_cache, workload=workload))[HEAP].rstrip("m")) * 0.6 > 6 * 1024


def test_no_heap_is_cut_after_a_retry_or_from_a_log_that_lacks_tasks():
    whole = run(LIGHT, conf={HEAP: "16g"})
    lacking = replace(whole, workload=replace(whole.workload, gaps=(note("log-lacks-tasks", count=1),)))
    assert proposed(whole, was_retried=True) == proposed(lacking) == {}


@pytest.mark.parametrize("gap", [note("log-lacks-tasks", count=1), note("log-damaged")])
def test_a_run_that_ran_out_of_heap_counts_although_its_log_lacks_work(gap):
    failed = stage([60] * 64, 16, status="failed", failures=("java.lang.OutOfMemoryError: Java heap space",))
    light, heavy = (run(each, conf={HEAP: "16g"}) for each in (LIGHT, failed))
    heavy = replace(heavy, workload=replace(heavy.workload, gaps=(gap,)))
    assert Job("nightly", joined([digest(heavy, "a"), digest(light, "b")], [], None)).settings == {HEAP: "24g"}


def test_a_short_wide_stage_does_not_hide_that_a_long_one_would_need_a_second_wave():
    stages = stage([5] * 500, 400), stage([600] * 300, 400, id=1, at=11)
    assert int(proposed(run(*stages, executors=100))[INSTANCES]) * 4 >= 300


def test_a_bad_record_does_not_turn_a_spill_into_a_huge_heap():
    spilling = needing(stage([60] * 64, 16), GIB, 9 * GIB)
    failed = stage([1], 16, id=1, at=300, status="failed", failures=("java.lang.IllegalStateException: bad",))
    assert HEAP not in proposed(run(spilling, failed, stage([1], 16, id=2, at=400), conf={HEAP: "16g"}))


def test_the_widest_stages_set_the_executors():
    stages = [
        stage([60 + at % 40 / 10 for at in range(500 - id % 2 * 200)], 500, id=id, at=65 * id) for id in range(10)
    ]
    assert INSTANCES not in proposed(run(*stages, executors=125))


def test_a_day_of_idling_is_no_licence_to_slow_the_queries():
    settings = proposed(run(stage([60] * 24_000, 400), executors=100, pause_seconds=23 * 3600))
    assert int(settings[INSTANCES]) == 91  # 66 waves in place of 60


def test_a_forgotten_application_is_in_the_queue_where_yarn_put_its_users_others():
    digests = [digest(replace(run(LIGHT), app_id=name, user="airflow"), name) for name in ("old", "new")]
    listed = [Listed(id="new", user="airflow", queue="root.etl", started_at=START, ended_at=START + 240_000)]
    assert [app.summary.queue for app in joined(digests, listed, None)] == ["root.etl"] * 2


def test_only_the_part_of_a_stream_that_lies_in_the_period_counts():
    day_ms = 86_400_000
    (stream,) = joined([], [Listed(id="a", started_at=START, ended_at=START + 180 * day_ms)], None)
    period = Period([stream], None, None, None, [], None, None, (START + 173 * day_ms, 2**62))
    assert period.share_inside(stream) == pytest.approx(7 / 180)


def test_an_executor_with_a_gpu_keeps_its_heap():
    assert proposed(run(LIGHT, conf={HEAP: "16g", "spark.executor.resource.gpu.amount": "1"})) == {}


def period_of(*snapshots):
    digests = [digest(replace(each, app_id=f"app-{at}"), "log") for at, each in enumerate(snapshots)]
    return Period(joined(digests, [], None), None, None, None, [], None, None)


def ending_in(*stages, name="billing"):
    """Return a run in which each failed stage fails its job."""
    whole = run(*stages, conf={HEAP: "16g", "spark.app.name": name})
    jobs = (
        replace(job, status="failed") if each.status == "failed" else job
        for job, each in zip(whole.workload.jobs, stages, strict=True)
    )
    return replace(whole, workload=replace(whole.workload, jobs=tuple(jobs)))


def test_a_job_that_fails_every_night_leads_with_its_cure_and_every_saving_counts():
    failed = stage([60] * 64, 16, status="failed", failures=("java.lang.OutOfMemoryError: Java heap space",))
    period = period_of(*(ending_in(LIGHT, name=f"load {name}") for name in "abcdefghijkl"), ending_in(failed))
    text = as_text(period, Replays(period), 0)
    assert "The latest run of billing failed. Smaller settings for 12 jobs" in text and "has 3 more" in text
    assert (period.jobs[0].name, period.jobs[0].failed, period.jobs[0].settings) == ("billing", 1, {HEAP: "24g"})


def test_a_cancelled_action_is_no_failure():
    cancelled = stage([1], 16, id=1, at=300, status="failed", failures=("Job 1 cancelled part of cancelled job group",))
    went_on, stopped = period_of(
        ending_in(LIGHT, cancelled, stage([1], 16, id=2, at=310)), ending_in(LIGHT, cancelled)
    ).apps
    assert (went_on.summary.outcome, stopped.summary.outcome) == ("finished", "interrupted")


def test_what_was_given_back_is_not_promised_again():
    before, since = (run(LIGHT, conf={HEAP: heap, OVERHEAD: "2g"}) for heap in ("64g", "16g"))
    assert period_of(before, since).jobs[0].freed == period_of(since, since).jobs[0].freed > (0, 0)


def test_a_month_and_a_day_are_no_part_of_a_jobs_name():
    assert [*map(plain_name, ("report Jan 3", "report December 31", "market 1 load"))] == [
        "report",
        "report",
        "market 1 load",
    ]
