"""From a recorded sample to more data, and to another cluster."""

import pytest

import tuning_assistant as ta
from tests.advice.test_whole_session import of, session
from tools.provoked.recordings import recording as provoked
from tools.queries.rewrites import recording
from tuning_assistant.cli import main


def sample(name):
    return recording(name)[0][0]


def workers(count):
    return ta.describe(nodes=[ta.Node(machine="n2-standard-8", count=count)], dataproc="2.2")


def test_a_local_sample_gets_the_grant_of_the_cluster_that_it_is_put_on():
    small, large = (sample("python-udf").what_if(data_scale=1000, cluster=workers(count)) for count in (2, 8))
    assert (small.grant.executors, large.grant.executors) == (4, 16)  # Dataproc puts two on each worker
    assert 3 < small.runtime.seconds / large.runtime.seconds <= 4
    assert "local" not in str(large) and "today" not in str(large) and large.cost.usd > 0


@pytest.mark.parametrize("goal", ["fastest", "balanced", "cheapest"])
def test_a_recommendation_for_another_cluster_is_the_plan_of_its_own_changes(goal):
    tuner, where = sample("missed-broadcast"), {"data_scale": 300, "cluster": workers(10)}
    plan = tuner.recommend(goal, **where)
    assert plan.runtime == tuner.what_if(plan.changes, **where).runtime
    assert all(key in plan.export("spark-submit") for key in plan.changes if key.startswith("spark.sql."))
    assert plan.changes and "local" not in plan.export("spark-submit")


def test_the_command_line_puts_a_run_on_described_nodes(tmp_path, capfd):
    sample("python-udf").save(path := tmp_path / "sample.json")
    described = [str(path), "--nodes", "8xn2-standard-8", "--dataproc", "2.2"]
    assert main(["recommend", *described, "--data-scale", "1000"]) == 0
    assert "on 8 workers" in capfd.readouterr().out
    assert main(["recommend", *described, "--prices", "2"]) == 0
    assert "$2.000 for a worker-hour" in capfd.readouterr().out
    assert main(["diagnose", *described]) == 2


def test_the_settings_that_a_sample_had_go_with_it_into_an_export():
    for plan in (sample("skew").what_if(cluster=workers(4)), sample("skew").recommend(cluster=workers(4))):
        own = [f"{key}={value}" for key, value in plan.changes.items() if key.startswith("spark.sql.")]
        assert own and all(each in plan.export("spark-submit") for each in own)
    assert "autoBroadcastJoinThreshold=-1" in sample("skew").what_if(cluster=workers(4)).export("spark-submit")


def test_a_failure_is_told_of_the_run_and_not_of_the_other_cluster(tmp_path):
    killed = ta.demo("killed-executors")
    plan, title = killed.recommend(cluster=workers(10)), killed.diagnose()[0].title
    killed.report(tmp_path / "report.html", plan)
    assert title in str(plan) and "heap of 12.6 GiB" not in (tmp_path / "report.html").read_text()
    assert title not in sample("skew").what_if(cluster=killed).export("notebook")


def test_a_return_to_the_other_clusters_default_stays_a_change():
    split = "spark.sql.files.maxPartitionBytes"
    plan = ta.demo().what_if({split: "128m"}, cluster=workers(10))
    assert plan.changes[split] == "128m" and f"{split}=128m" in plan.export()
    assert plan.runtime == ta.demo().what_if(plan.changes, cluster=workers(10)).runtime


def test_a_setting_in_the_description_beats_the_runs():
    key = "spark.sql.autoBroadcastJoinThreshold"
    stated = ta.describe(nodes=[ta.Node(8, 26448, 4)], conf={key: "50m"})
    assert f"{key}=50m" in sample("skew").what_if(cluster=stated).export()


@pytest.mark.parametrize("form", [None, "builder", "snippet", "gcloud"])
def test_an_export_says_that_it_is_for_the_other_cluster(form):
    text = sample("skew").recommend(cluster=workers(4)).export(form)
    assert "for the other cluster" in text and ("spark-submit \\" in text) == (form is None)


def test_a_failed_run_gives_no_time_on_another_cluster():
    failed = ta.Tuner(provoked("heap-ends-application").before)
    assert "Run time" not in str(failed.what_if()) and "Run time" not in str(failed.what_if(cluster=workers(4)))


def test_a_query_that_ran_again_counts_once_on_another_cluster():
    last, where = of("fixed-8")[-1], {"data_scale": 100, "cluster": workers(10)}
    twice, once = (session(*runs).recommend("fastest", **where) for runs in ([of("fixed-1000")[0], last], [last]))
    assert twice.runtime.seconds == pytest.approx(once.runtime.seconds, rel=0.25)


def test_described_nodes_take_their_price_from_the_command_line(capfd):
    assert main(["recommend", "--nodes", "4x8x26448", "--prices", "banana"]) == 2
    assert "banana" in capfd.readouterr().err


def test_a_cluster_must_know_its_nodes():
    with pytest.raises(ta.TuningError, match="knows its nodes"):
        sample("skew").what_if(cluster=sample("skew"))


def test_a_hinted_broadcast_and_a_collect_outgrow_the_driver():
    assert "Broadcasting lineitem" in sample("big-broadcast").what_if(data_scale=20).warnings[-1]
    collected = sample("big-collect")  # its tasks sent 17 MB
    assert not collected.what_if(data_scale=30).warnings
    assert "maxResultSize" in collected.what_if(data_scale=100).warnings[-1]


def test_a_join_without_keys_grows_with_both_its_sides():
    tuner = sample("not-in")
    assert tuner.what_if(data_scale=10).runtime.seconds > 40 * tuner.what_if().runtime.observed


def test_a_little_more_data_keeps_a_scans_uneven_tasks():
    times = [sample("not-in").what_if(data_scale=scale).runtime.seconds for scale in (1, 1.001, 1.1, 1.25)]
    assert times == sorted(times)


def test_a_few_rows_that_the_code_makes_do_not_grow_with_the_table():
    every, one = (sample("cross-join").what_if(data_scale=100, growing=names) for names in (None, "orders"))
    assert every.runtime.seconds == pytest.approx(one.runtime.seconds, rel=0.05)


def test_one_task_fills_no_more_disk_than_it_holds():
    fits, fills = (sample("global-window").what_if(data_scale=scale, cluster=workers(10)) for scale in (400, 2000))
    assert "disk" not in " ".join(fits.warnings) and "disk" in " ".join(fills.warnings)


def test_settings_under_which_a_query_would_fail_are_not_called_good():
    text = str(sample("big-broadcast").recommend("fastest", data_scale=100, cluster=workers(10)))
    assert "would fail" in text and "No plan that was tried avoids" in text and "already good" not in text


def test_twice_the_row_groups_are_shared_among_idle_tasks(corpus):
    tuner = ta.load(corpus / "eventlogs/rapids/attempt_1_eventlog.zstd")
    two, four = (tuner.what_if(data_scale=scale).runtime.seconds for scale in (2, 4))
    assert two == pytest.approx(four, rel=0.05)  # both fit one wave of tasks with a row group each
