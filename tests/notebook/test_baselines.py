"""Which runs are compared, on recordings of real cells and their rewrites."""

import pytest
from msgspec.structs import replace

import tuning_assistant as ta
from tests.advice.rules.runs import START, Took, run, stage
from tools.accuracy.real import recordings
from tools.accuracy.real.scoring import tuner_of
from tools.queries.rewrites import BY_NAME, recording
from tuning_assistant.advice.history import last_finished
from tuning_assistant.advice.summary import summarise
from tuning_assistant.model.prediction import Predictor
from tuning_assistant.notebook.baselines import Baselines
from tuning_assistant.snapshot.workload import Query

PARTITIONS = "spark.sql.shuffle.partitions"


def runs(name):
    mistake = BY_NAME[name]
    return [
        (code, tuner._predictor)
        for code, (tuner, _) in zip((mistake.slow, mistake.rewritten), recording(name), strict=True)
    ]


def ended(predictor, outcome):
    return Predictor(replace(predictor.snapshot, cell=replace(predictor.snapshot.cell, outcome=outcome)))


@pytest.mark.parametrize("name", ["python-udf", "missed-broadcast", "cross-join", "exploding-join", "idle-dedup"])
def test_a_cell_is_the_same_work_after_its_rewrite(name):
    baselines, (slow, fast) = Baselines(), runs(name)
    assert baselines.compare("a", *slow) is None
    assert baselines.compare("a", *fast).is_edited


def test_a_comment_changes_nothing_even_without_a_cell_id():
    baselines, ((code, slow), _) = Baselines(), runs("python-udf")
    baselines.compare(None, code, slow)
    assert not baselines.compare(None, f"# again\n{code}", slow).is_edited


def test_other_work_is_not_compared_and_the_same_cell_says_why():
    baselines = Baselines()
    baselines.session = runs("cross-join")[0][1]
    assert baselines.compare("a", *runs("python-udf")[0]) is None
    assert baselines.compare("b", *runs("idle-dedup")[0]) is None
    assert baselines.compare("a", *runs("schema-inference")[0]).kind == "other-work"


@pytest.mark.parametrize("outcome", ["failed", "interrupted"])
def test_a_run_that_did_not_finish_is_neither_compared_nor_kept(outcome):
    baselines, ((code, slow), (_, fast)) = Baselines(), runs("missed-broadcast")
    baselines.compare("a", code, slow)
    assert baselines.compare("a", code, ended(fast, outcome)).kind == f"run-{outcome}"
    assert baselines.compare("a", code, fast).before.cell_seconds == slow.snapshot.cell.seconds
    said = repr(ta.compare(ta.Tuner(slow.snapshot), ta.Tuner(ended(fast, outcome).snapshot)))
    assert said.startswith("The times are not compared") and "faster" not in said


def test_the_heading_counts_the_drivers_time():
    (slow, _), (fast, _) = recording("huge-plan")
    assert repr(ta.compare(slow, fast)).startswith(f"{slow._predictor.snapshot.cell.seconds:.0f} s before")
    assert "was in Spark jobs" in repr(slow.dashboard())


def test_the_same_text_on_another_table_is_other_work():
    baselines = Baselines()
    baselines.compare("a", "df.count()", runs("cross-join")[0][1])
    assert baselines.compare("a", "df.count()", runs("schema-inference")[0][1]).kind == "other-work"


def test_a_cache_is_counted_in_rows_and_not_in_batches():
    (slow, _), (fast, _) = recording("text-rescans")
    assert ta.compare(slow, fast)._difference.data_ratio >= 1


def test_a_later_look_at_a_session_is_compared_by_its_new_jobs():
    whole = run(stage([8] * 64, 16), stage([2] * 64, 16, id=1, at=100))
    result = ta.compare(ta.Tuner(whole).select(jobs=[0]), ta.Tuner(whole))
    assert (round(result.before), round(result.actual)) == (32, 8)


def test_a_setting_that_was_changed_since_the_first_run_is_still_predicted():
    def under(count):
        query = Query(id=0, shuffle_partitions=count, settings={PARTITIONS: str(count)})
        tasks = stage([Took(160 / count, 2**20)] * count, 16, shuffled=True)
        return ta.Tuner(run(tasks, query=query, conf={PARTITIONS: "16", "spark.sql.adaptive.enabled": "false"}))

    assert ta.compare(under(4), under(16)).predicted == pytest.approx(10, rel=0.1)


def test_the_java_options_that_spark_adds_are_no_change():
    added = "-Djava.net.preferIPv6Addresses=false -XX:+IgnoreUnrecognizedVMOptions --add-opens=java.base/java.lang=ALL"
    keys = ("spark.driver.extraJavaOptions", "spark.executor.extraJavaOptions")
    logged, live = dict(zip(keys, (added, f"{added} -Xss4m"), strict=True)), {keys[1]: "-Xss4m"}
    assert ta.compare(*(ta.Tuner(run(stage([1], 1), conf=conf)) for conf in (logged, live))).changes.empty


def test_two_shells_are_not_the_same_work_for_their_name(corpus):
    runs = (ta.load(next(corpus.glob(f"eventlogs/*/rp_{kind}_eventlog*"))) for kind in ("nosql", "sql"))
    assert ta.compare(*runs)._difference.obstacle.kind == "other-work"


def test_two_cells_that_each_do_one_thing_with_a_table_are_not_compared():
    baselines, ((code, slow), _) = Baselines(), runs("needless-sort")
    assert baselines.compare("a", code, slow) is None
    assert baselines.compare("b", "sink(lineitem.withColumn('noise', F.rand()))", slow) is None


def test_an_unnamed_cell_learns_from_its_own_earlier_runs_only():
    baselines, ((code, slow), (other_code, fast)) = Baselines(), runs("missed-broadcast")
    assert baselines.earlier(code, slow.snapshot) == ()
    baselines.compare("a", code, slow)
    baselines.compare("a", other_code, fast)
    (earlier,) = baselines.earlier(f"# again\n{code}", slow.snapshot)
    assert earlier.started_at == slow.snapshot.cell.started_at
    assert baselines.earlier(code, runs("schema-inference")[0][1].snapshot) == ()


def test_a_cell_that_spark_failed_says_when_it_finishes():
    baselines, ((code, slow), (rewritten, fast)) = Baselines(), runs("missed-broadcast")
    baselines.compare("a", code, Predictor(replace(ended(slow, "failed").snapshot, messages=("OutOfMemoryError",))))
    assert baselines.compare("b", *runs("idle-dedup")[0]) is None
    assert baselines.compare("a", rewritten, fast).kind == "now-finishes"


def test_a_named_cell_is_not_compared_with_a_run_of_another_name():
    baselines, ((code, slow), _) = Baselines(), runs("missed-broadcast")
    baselines.compare("a", code, slow, "reads")
    assert baselines.compare("b", code, slow, "writes") is None


def test_a_comparison_names_its_earlier_run_unless_that_came_just_before():
    baselines, ((code, slow), _) = Baselines(), runs("missed-broadcast")
    baselines.compare("a", code, slow)
    assert not baselines.compare("a", code, slow).earlier_cell
    baselines.compare("b", *runs("idle-dedup")[0])
    assert baselines.compare("a", code, slow).earlier_cell == slow.snapshot.notebook.cells[-1].label


def test_a_job_that_ran_at_the_last_look_before_a_stop_is_not_called_unfinished():
    baselines, ((code, slow), _) = Baselines(), runs("missed-broadcast")
    work = slow.snapshot.workload
    jobs = (*work.jobs[:-1], replace(work.jobs[-1], status="running", ended_at=None))
    stopped = Predictor(replace(slow.snapshot, has_ended=True, workload=replace(work, jobs=jobs)))
    baselines.compare("a", code, slow)
    assert baselines.compare("a", code, stopped).kind == "run-unseen"
    assert summarise(stopped).outcome == "finished" and last_finished([summarise(stopped)]) is None


def test_a_wait_for_executors_is_named_as_the_cause():
    prompt = run(stage([4] * 16, 16))
    late = run(replace(stage([4] * 16, 16, at=8), submitted_at=START), executors=[{"added_at": START + 8000}] * 4)
    assert "The later run waited for its executors" in repr(ta.compare(ta.Tuner(prompt), ta.Tuner(late)))


def test_after_a_cold_run_under_new_settings_the_next_is_still_set_against_the_old_ones():
    def recorded(name, conf):
        chosen = [each for each in recordings.load() if (each.query, each.configuration) == ("tpch-7", name)]
        snapshot = tuner_of(chosen[-1])._predictor.snapshot
        return Predictor(replace(snapshot, conf=snapshot.conf | conf))

    baselines, larger = Baselines(), {"spark.driver.memory": "6g"}
    baselines.compare("a", "query()", recorded("default", {}))
    baselines.compare("a", "query()", recorded("cold", larger))
    assert baselines.compare("a", "query()", recorded("default", larger)).changes == {
        "spark.driver.memory": ("4g", "6g")
    }


def test_executors_that_left_during_a_straggler_were_not_waited_for():
    released = [{}, *[{"removed_at": START + 6000}] * 3]
    even, skewed = run(stage([4] * 16, 16)), run(stage([60, *[4] * 15], 16), executors=released)
    assert "waited" not in repr(ta.compare(ta.Tuner(even), ta.Tuner(skewed)))
