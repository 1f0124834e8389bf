"""From a recorded sample to more data, and to another cluster."""

from pathlib import Path

import pytest
from msgspec.structs import replace

import tuning_assistant as ta
from tests.advice.rules.runs import Took, run, stage
from tests.advice.test_whole_session import of, session
from tools.provoked.recordings import recording as provoked
from tools.queries.rewrites import recording
from tuning_assistant.cli import main
from tuning_assistant.snapshot.plans import Operator
from tuning_assistant.snapshot.workload import Query


def sample(name):
    return recording(name)[0][0]


def saved(name):
    return ta.load(Path(__file__).with_name(f"{name}.json"))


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


def test_a_hint_is_told_by_a_table_that_was_read_whole():
    """F.broadcast() of a table of 21 MiB, under a threshold of 10 MiB."""
    text = str(saved("hinted_join").what_if(data_scale=100))
    assert "Broadcasting dim" in text and "no longer broadcast" not in text


@pytest.mark.parametrize("goal", ["fastest", "balanced", "cheapest"])
def test_a_spill_of_more_data_is_ended_by_a_moderate_count_of_partitions(goal):
    """The latest row of each of 1.5 million keys, by row_number()."""
    tuner, where = saved("latest_rows"), {"data_scale": 10_000, "cluster": workers(10)}
    plan = tuner.recommend(goal, **where)
    assert "would spill" in tuner.what_if(**where).warnings[0] and not plan.warnings
    assert int(plan.changes["spark.sql.shuffle.partitions"]) < 5000


def test_the_top_rows_of_many_keys_are_not_doubted_to_divide():
    plan = saved("latest_rows").what_if(data_scale=100, cluster=workers(10))
    assert "few" not in str(plan)


def test_a_moved_runs_setting_is_told_against_its_own_value():
    key = "spark.sql.autoBroadcastJoinThreshold"
    assert f"{key}: -1 -> 20m" in str(sample("skew").what_if({key: "20m"}, cluster=workers(4)))


@pytest.mark.parametrize(("later_bytes", "is_warm_up"), [(10**7, True), (10**6, False)])
def test_a_slow_first_wave_does_not_grow_unless_it_had_more_data(later_bytes, is_warm_up):
    tasks = [Took(2.5, 10**7)] * 2 + [Took(0.5, later_bytes)] * 2
    tuner = ta.Tuner(run(stage(tasks, 2, cpu_share=0.95), executors=1, cores=2))
    # 400 tasks of 0.5 s on two slots, or else a hundred times the 3 s that it took
    assert tuner.what_if(data_scale=100).runtime.seconds == pytest.approx(102 if is_warm_up else 300, rel=0.2)


def test_the_last_step_of_a_count_does_not_grow_by_its_fixed_time():
    last = stage([Took(0.3, 480, rows=8)], 2, shuffled=True, cpu_share=0.95)
    last = replace(last, totals=replace(last.totals, shuffle_read_records=8))
    query = Query(id=0, plan=(Operator(name="HashAggregate", metrics={"rows": 1}, stages=(0,)),))
    assert ta.Tuner(run(last, query=query, executors=1, cores=2)).what_if(data_scale=1000).runtime.seconds < 2
