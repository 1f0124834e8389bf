"""A session in which a real query ran under bad settings, and then under good ones."""

import pytest
from msgspec.structs import replace

import tuning_assistant as ta
from tools.accuracy.real import recordings
from tools.accuracy.real.design import PARTITIONS
from tools.accuracy.real.scoring import tuner_of
from tuning_assistant.advice.diagnosis import diagnose
from tuning_assistant.snapshot.plans import Operator
from tuning_assistant.snapshot.reruns import superseded
from tuning_assistant.snapshot.workload import TRIAL
from tuning_assistant.sources.plans.queries import with_latest_settings

RUNS = [run for run in recordings.load() if run.query == "tpch-3"]
UDF_FAILURES = (  # as real Spark's are kept
    "Job aborted due to stage failure: Task 0 in stage 10.0 failed 4 times …… ValueError: (hidden)",
    "org.apache.spark.api.python.PythonException: Traceback (most recent call last): … ValueError: (hidden)",
)


def of(configuration):
    return [run for run in RUNS if run.configuration == configuration]


def session(*runs, description=""):
    """The recordings of one query's SQL settings share an application, so their ids do not clash."""
    snapshot = tuner_of(runs[-1])._predictor.snapshot
    parts = {name: [each for run in runs for each in getattr(run.workload, name)] for name in ("jobs", "stages")}
    queries = tuple(replace(each, description=description) for run in runs for each in run.workload.queries)
    whole = replace(snapshot.work, queries=queries, **{name: tuple(each) for name, each in parts.items()})
    return ta.Tuner(replace(snapshot, workload=whole))


def test_a_gain_that_has_been_had_is_not_promised_again():
    bad, good = of("fixed-1000")[0], of("fixed-8")[-1]
    both = session(bad, good)
    assert both.recommend("fastest").changes == tuner_of(good).recommend("fastest").changes
    time = both.what_if({PARTITIONS: 4}).runtime
    assert time.observed - time.seconds < good.seconds / 2 < bad.seconds / 4


def test_of_a_trials_runs_only_the_last_is_judged():
    assert len(diagnose(session(*of("default"))._predictor).context.queries) == 2
    assert len(diagnose(session(*of("default"), description=TRIAL)._predictor).context.queries) == 1


@pytest.mark.parametrize("typed", ["spark.sql.shuffle.partition", "sql.shuffle.partitions"])
def test_a_misspelt_key_is_said_to_do_nothing(typed):
    text = repr(tuner_of(of("default")[0]).what_if({typed: 8}))
    assert f"Write {PARTITIONS}." in text and "Run the work to find out" not in text


def test_a_first_run_is_not_taken_for_a_worse_setting():
    cold, warm = (
        tuner_of([run for run in recordings.load() if (run.query, run.configuration) == ("tpch-7", name)][-1])
        for name in ("cold", "default")
    )
    assert "of the earlier run looks like the JVM warming up" in repr(ta.compare(cold, warm))
    assert "Run it again to compare" in repr(ta.compare(warm, cold))
    assert "warming up" not in repr(ta.compare(tuner_of(of("fixed-1000")[0]), tuner_of(of("fixed-8")[0])))


def test_only_a_finished_run_of_the_same_query_replaces_an_earlier_one():
    work = session(of("fixed-1000")[0], of("fixed-8")[-1])._predictor.snapshot.work
    first, second = work.queries
    assert superseded(work) == {first.id}
    interrupted = replace(work.jobs[-1], status="failed")
    assert superseded(replace(work, jobs=(*work.jobs[:-1], interrupted))) == set()
    other_rows = tuple(replace(each, metrics={"rows": 7}) for each in second.plan)
    for other in (replace(second, description=TRIAL), replace(second, plan=other_rows)):
        assert superseded(replace(work, queries=(first, other))) == set()


def test_a_failure_that_has_been_mended_no_longer_leads():
    snapshot = session(*of("default"))._predictor.snapshot
    work, first = snapshot.work, snapshot.work.queries[0].id
    last = [job for job in work.jobs if job.query_id == first][-1]
    ran = max(each.id for each in work.stages if each.id in last.stage_ids)
    error = {"status": "failed", "failed_tasks": 4, "failures": UDF_FAILURES}
    work = replace(
        work,
        jobs=tuple(replace(job, status="failed") if job is last else job for job in work.jobs),
        stages=tuple(replace(each, **error) if each.id == ran else each for each in work.stages),
    )
    both = ta.Tuner(replace(snapshot, workload=work))
    (alone,), (mended,) = (
        [each for each in tuner.diagnose() if each.id == "failed-tasks"] for tuner in (both.select(query=first), both)
    )
    assert (alone.severity, mended.severity) == ("critical", "info") and "Python function" in alone.title
    job = replace(work.jobs[-1], id=999, query_id=999, status="failed", stage_ids=(999,))
    stage = replace(work.stages[-1], id=999, **error)
    later = ta.Tuner(replace(snapshot, workload=replace(work, jobs=(*work.jobs, job), stages=(*work.stages, stage))))
    assert (later.diagnose()[0].severity, later.diagnose()[0].location.stage) == ("critical", 999)
    sampled = replace(work.queries[1], plan=(*work.queries[1].plan, Operator(name="Sample")))
    assert superseded(replace(work, queries=(work.queries[0], sampled))) == set()


def test_slower_tasks_on_more_slots_are_put_down_to_full_machines():
    two, four = tuner_of(of("default")[-1]), tuner_of(of("4-slots")[0])  # on two cores
    assert "probably full" in repr(ta.compare(two, four))
    assert "probably full" not in repr(ta.compare(tuner_of(of("1-slot")[0]), two))


def test_where_the_time_went_is_told_of_the_latest_run():
    bad, good = of("fixed-1000")[0], of("fixed-8")[-1]
    assert diagnose(session(bad, good)._predictor).costliest.timed.query.id == good.workload.queries[0].id


@pytest.mark.parametrize(
    ("path", "query"), [(recordings.COMMITTED, "tpch-5"), (recordings.ANALYSES, "market-basket-brand-pairs")]
)
def test_code_is_not_blamed_for_what_a_thousand_partitions_cost(path, query):
    runs = {run.configuration: run for run in recordings.load(path) if run.query == query}
    assert runs["fixed-1000"].seconds > 3 * runs["default"].seconds
    found = tuner_of(runs["fixed-1000"]).diagnose()
    assert found[0].id == "tiny-tasks" and "rewrite" not in repr(found)


def test_a_query_that_ran_twice_as_often_had_no_more_data():
    once, twice = session(of("default")[0]), session(*of("default"))
    told = ta.compare(once, ta.Tuner(replace(twice._predictor.snapshot, app_id="another")))
    assert "queries went from 1 to 2" in repr(told) and "more data" not in repr(told) and told.predicted is None


def test_a_log_that_ends_in_a_trial_keeps_the_sessions_own_settings():
    snapshot = session(of("fixed-1000")[0], of("fixed-8")[-1], description=TRIAL)._predictor.snapshot
    work = replace(snapshot.work, jobs=tuple(replace(job, group="trial") for job in snapshot.work.jobs))
    assert with_latest_settings(replace(snapshot, conf={}, workload=work)).conf[PARTITIONS] == "1000"
