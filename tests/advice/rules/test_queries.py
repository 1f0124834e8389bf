"""The rules about queries, on recordings of real Spark over real files (`make rewrites`), and on public logs."""

import ast
import json
import re

import pytest
from msgspec.structs import replace

import tuning_assistant as ta
from tests.advice.rules.runs import Took, run, stage
from tools.provoked.checks import fires, quiet
from tools.queries.rewrites import BY_NAME, recording
from tuning_assistant.privacy.text import safe_code
from tuning_assistant.snapshot.notebook import Cell, Span
from tuning_assistant.snapshot.plans import Operator
from tuning_assistant.sources.plans.arguments import described
from tuning_assistant.sources.plans.queries import with_latest_settings
from tuning_assistant.spark.catalog import BROADCAST_LIMIT


@pytest.mark.parametrize("name", BY_NAME)
def test_the_mistake_is_the_top_finding_on_its_line_and_its_rewrite_clears_it(name):
    mistake, ((slow, answer), (fast, new_answer)) = BY_NAME[name], recording(name)
    top = slow.diagnose()[0]
    assert top.id == mistake.finding
    assert mistake.line in top.location.code
    assert 0 < top.seconds <= slow._predictor.snapshot.cell.seconds and top.example
    assert mistake.finding not in [each.id for each in fast.diagnose() if each.severity != "info"]
    assert fast._predictor.snapshot.cell.seconds < slow._predictor.snapshot.cell.seconds
    if mistake.tolerance:
        assert ast.literal_eval(new_answer) == pytest.approx(ast.literal_eval(answer), rel=mistake.tolerance)
    else:
        assert new_answer == answer


@pytest.mark.parametrize(
    ("mode", "words"), [("LeftAnti", '.select("l_suppkey").distinct()'), ("LeftOuter", 'hint("merge")')]
)
def test_a_large_broadcast_gets_a_rewrite_that_its_join_allows(mode, words):
    snapshot = recording("big-broadcast")[0][0]._predictor.snapshot
    queries = tuple(
        replace(query, plan=tuple(replace(each, mode=mode) if each.mode == "Inner" else each for each in query.plan))
        for query in snapshot.work.queries
    )
    assert words in fires("big-broadcast", replace(snapshot, workload=replace(snapshot.work, queries=queries))).example


def test_an_example_is_in_the_users_own_names_and_language():
    assert '"ps_suppkey"' in recording("exploding-join")[0][0].diagnose()[0].example
    assert "for name in columns" in recording("column-loop")[0][0].diagnose()[0].example
    assert "groupBy" in recording("action-loop")[0][0].diagnose()[0].example
    assert recording("not-in")[0][0].diagnose()[0].example.startswith("WHERE NOT EXISTS")


@pytest.mark.parametrize("name", ["one-writer", "global-window"])
def test_one_cause_gives_one_finding_and_no_promise_of_more_tasks(name):
    tuner = recording(name)[0][0]
    assert [each.id for each in tuner.diagnose() if each.severity != "info"] == [name]
    assert "spark.sql.files.maxPartitionBytes" not in tuner.recommend("fastest").changes


def test_time_in_the_code_heads_the_findings_and_the_recommendation():
    tuner = recording("cross-join")[0][0]
    for text in (repr(tuner.diagnose()), repr(tuner.recommend()), repr(tuner.dashboard())):
        assert "lost to slow code" in " ".join(text.split())


def test_a_healthy_query_still_says_where_its_time_went():
    assert re.search(
        "The most time, about .* went to the .* of lineitem", repr(recording("idle-join")[1][0].diagnose())
    )


def test_source_and_literals_stay_out_unless_asked_for(tmp_path):
    tuner = recording("filter-not-pushed")[0][0]
    for write in (tuner.save, tuner.report):
        write(tmp_path / "plain"), write(tmp_path / "with-code", code=True)
        assert "1995-03" not in (tmp_path / "plain").read_text() and "1995-03" in (tmp_path / "with-code").read_text()
    tuner.save(tmp_path / "plain")
    location = ta.load(tmp_path / "plain").diagnose()[0].location
    assert location.code is None and location.line.endswith("line 3")  # the action's, since no source tells more


def test_queries_are_listed_and_one_can_be_selected():
    tuner = recording("recomputed")[0][0]
    assert list(tuner.queries.columns) == ["query", "description", "seconds", "jobs"] and len(tuner.queries) == 4
    chosen = tuner.select(query=tuner.queries["query"][1])
    assert chosen.queries.jobs.tolist() == [tuner.queries.jobs[1]]
    assert "a selection of" not in repr(tuner) and "recomputed" not in [each.id for each in chosen.diagnose()]
    with pytest.raises(ta.TuningError, match="no query 9999"):
        tuner.select(query=9999)


def test_a_comparison_names_the_join_whose_strategy_changed():
    (slow, _), (fast, _) = recording("missed-broadcast")
    said = repr(ta.compare(fast, slow))
    assert re.search(
        r"The join of lineitem with supplier .* as a SortMergeJoin in place of a BroadcastHashJoin, and gave 6 million",
        said,
    )
    assert "spark.sql.autoBroadcastJoinThreshold" in said


def test_the_top_finding_of_q72_is_its_exploding_join(corpus):
    top = ta.load(next(corpus.glob("eventlogs/*/*q72*"))).diagnose()[0]
    assert top.id == "exploding-join" and "5.2 billion rows, of which later joins keep 30 million" in top.title
    assert json.loads(json.dumps(top.to_dict()))["location"]["node"].endswith("Join")


def test_a_printed_plans_finding_opens_with_a_capital(shared):
    text = (shared / "reports" / "plan-nested-loop-join.txt").read_text()
    assert fires("cross-join", text).title.startswith("The join of points with zones")


def test_the_notebooks_own_python_is_told_from_sparks_time():
    snapshot = recording("idle-join")[1][0]._predictor.snapshot
    quiet("driver-time", snapshot)
    last = snapshot.notebook.spans[-1]
    slept = Span(last.ended_at, last.ended_at + 60_000, last.frames, "")
    notebook = replace(snapshot.notebook, spans=(*snapshot.notebook.spans, slept))
    problem = fires("driver-time", replace(snapshot, notebook=notebook, cell=replace(snapshot.cell, seconds=62)))
    assert problem.title.startswith("Plain Python") and problem.seconds == pytest.approx(60, abs=0.5)


def test_a_huge_partition_matters_only_where_it_spills():
    """No task here can read 5 GiB in good time, so this run is made up."""
    huge = stage([Took(600, 6 * 1024**3)] * 16, 16, shuffled=True)
    quiet("huge-partition", run(huge))
    spilling = replace(huge, totals=replace(huge.totals, disk_spill_bytes=10**10))
    assert "6 GiB" in fires("huge-partition", run(spilling)).title


def edited(name, operator, /, **fields):
    """Return the findings of a recorded mistake, had some of its operators been otherwise."""
    snapshot = recording(name)[0][0]._predictor.snapshot
    queries = tuple(
        replace(query, plan=tuple(replace(each, **fields) if operator in each.name else each for each in query.plan))
        for query in snapshot.workload.queries
    )
    tuner = ta.Tuner(replace(snapshot, workload=replace(snapshot.workload, queries=queries)))
    return {each.id: each.example for each in tuner.diagnose()}


@pytest.mark.parametrize(
    ("name", "order", "rewrite"),
    [
        ("rank-then-filter", "t#2L ASC NULLS FIRST", 'F.min_by(F.struct("*"), "t")'),
        ("rank-then-filter", "t#2L DESC NULLS LAST, u#3L DESC NULLS LAST", 'max_by(F.struct("*"), F.struct("t", "u"))'),
        ("rank-then-filter", "t#2L DESC NULLS LAST, u#3L ASC NULLS FIRST", 'F.max_by(F.struct("*"), ...)'),
        ("global-window", "t#2L DESC NULLS LAST", 'orderBy(F.desc("t"))'),
        ("window-frame", "t#2L DESC NULLS LAST, u#3L DESC NULLS LAST", 'orderBy("t", "u")'),
        ("window-frame", "t#2L ASC NULLS FIRST", 'orderBy(F.desc("t"))'),
    ],
)
def test_a_windows_rewrite_keeps_the_meaning_of_its_order(name, order, rewrite):
    parsed = described("Window", f"[rank() windowspecdefinition(k#1L, {order}) AS n#4], [k#1L], [{order}]")
    assert rewrite in edited(name, "Window", other_keys=parsed["other_keys"], origin=parsed["origin"])[name]


def test_an_anti_join_on_a_range_is_no_not_in_and_stays_an_anti_join():
    assert "NOT EXISTS" not in edited("not-in", "Join", functions=())["cross-join"]
    assert '"left_anti")' in edited("cross-join", "Join", mode="LeftAnti")["cross-join"]


def test_a_computed_key_is_not_left_out():
    assert described("Window", "[rank() AS n#4], [user#1, _w0#9], [t#2L ASC NULLS FIRST]")["keys"] == (
        "user",
        "<expression>",
    )


def test_a_writes_own_sort_is_not_taken_for_its_partitioning():
    assert "partitionBy(*partition_columns)" in edited("small-writes", "Sort", keys=("day", "user"))["small-writes"]


@pytest.mark.parametrize(
    ("name", "operator", "fields"),
    [
        ("idle-join", "Exchange", {"functions": ("count",)}),
        ("late-filter", "Join", {"mode": "FullOuter"}),
        ("late-filter", "Window", {"keys": ()}),
        ("needless-sort", "WriteFiles", {"name": "GlobalLimit"}),
    ],
)
def test_no_rewrite_is_offered_that_would_give_other_rows(name, operator, fields):
    assert name in edited(name, "none") and name not in edited(name, operator, **fields)


def test_a_variable_is_hidden_beside_the_line_that_takes_it_for_a_password():
    lines = safe_code('x = "Planted-1"', 'reader.option("password", x)') + safe_code('pw = "Planted-1"')
    assert "Planted" not in "".join(lines) and safe_code('df.where("a > 1")') == ['df.where("a > 1")']


def test_tables_of_one_name_in_several_folders_are_not_one_table():
    snapshot = recording("union-of-scans")[0][0]._predictor.snapshot
    queries = tuple(
        replace(
            query,
            scans=tuple(replace(each, location=f"gs://b/{at}/lineitem/day=1") for at, each in enumerate(query.scans)),
        )
        for query in snapshot.workload.queries
    )
    found = ta.Tuner(replace(snapshot, workload=replace(snapshot.workload, queries=queries))).diagnose()
    assert "union-of-scans" not in [each.id for each in found]


def test_a_sort_inside_each_partition_is_not_called_needless():
    assert "needless-sort" not in edited("needless-sort", "Sort", mode="")


def test_a_join_that_is_slow_for_its_wide_rows_compares_no_more_pairs():
    snapshot = recording("weak-join-key")[0][0]._predictor.snapshot
    stages = tuple(replace(each, totals=replace(each.totals, output_bytes=2**28)) for each in snapshot.workload.stages)
    quiet("exploding-join", replace(snapshot, workload=replace(snapshot.workload, stages=stages)))


def with_plans(name, change):
    snapshot = recording(name)[0][0]._predictor.snapshot
    queries = tuple(
        replace(query, plan=tuple(change(each, query.id + at) for at, each in enumerate(query.plan)))
        for query in snapshot.workload.queries
    )
    return ta.Tuner(replace(snapshot, workload=replace(snapshot.workload, queries=queries)))


@pytest.mark.parametrize("name", ["union-of-scans", "recomputed", "action-loop"])
def test_reading_one_partition_after_another_repeats_no_work(name):
    def pruned(each, number):
        rows = {"rows": each.metrics.get("rows", 0) + number}
        return replace(each, other_keys=("day",), metrics=each.metrics | rows) if each.is_scan else each

    before, after = (
        {each.id: each.seconds for each in with_plans(name, how).diagnose()} for how in (lambda each, _: each, pruned)
    )
    assert after.get(name, 0) < 0.8 * before[name]


def test_a_step_that_drops_a_few_duplicates_is_not_to_be_removed():
    def dropping(each, _):
        is_final = each.name == "HashAggregate" and each.keys and each.mode != "partial"
        return replace(each, metrics=each.metrics | {"rows": each.metrics["rows"] - 10}) if is_final else each

    quiet("idle-dedup", with_plans("idle-dedup", dropping))


def test_counting_distinct_rows_is_a_check_and_no_waste():
    def only_counting(each, _):
        return replace(each, functions=("count",), columns=()) if each.functions else each

    quiet("idle-dedup", with_plans("idle-dedup", only_counting))


def test_a_merges_source_is_not_taken_for_its_target():
    source = (Operator(name="BatchScan", table="events", metrics={"rows": 10**9}),)
    snapshot = recording("iceberg-rewrite")[0][0]._predictor.snapshot
    queries = tuple(
        replace(
            query,
            plan=tuple(
                replace(each, inputs=(*each.inputs, len(query.plan))) if each.name == "ReplaceData" else each
                for each in query.plan
            )
            + source,
        )
        for query in snapshot.workload.queries
    )
    found = fires("iceberg-rewrite", replace(snapshot, workload=replace(snapshot.workload, queries=queries)))
    assert "events" not in found.title + found.example


def test_a_query_that_was_interrupted_after_an_hour_is_judged_by_its_plan():
    snapshot = recording("cross-join")[0][0]._predictor.snapshot
    last = snapshot.workload.jobs[-1]
    jobs = (*snapshot.workload.jobs[:-1], replace(last, status="failed", ended_at=last.ended_at + 3_600_000))
    stages = tuple(replace(each, status="failed") for each in snapshot.workload.stages)
    fires("cross-join", replace(snapshot, workload=replace(snapshot.workload, jobs=jobs, stages=stages)))
    quiet("cross-join", replace(snapshot, workload=replace(snapshot.workload, jobs=jobs)))  # it had got past the join


@pytest.mark.parametrize("test", ["id#1L IN ({})", "id#1L INSET {}"])
def test_a_list_beside_another_condition_is_no_long_filter(test):
    values = ", ".join(str(10**7 + number) for number in range(300))
    assert described("Filter", f"({test.format(values)} AND (amount#2 > 0))")["condition_chars"] < 100


def test_a_long_scan_is_not_charged_to_the_few_rows_that_it_collects():
    snapshot = recording("big-collect")[0][0]._predictor.snapshot
    work, more = snapshot.workload, 1_200_000
    stages = (
        *work.stages[:-1],
        replace(
            work.stages[-1],
            submitted_at=work.stages[-1].submitted_at - more,
            launched_at=work.stages[-1].launched_at - more,
        ),
    )
    jobs = (*work.jobs[:-1], replace(work.jobs[-1], started_at=work.jobs[-1].started_at - more))
    found = ta.Tuner(replace(snapshot, cell=None, workload=replace(work, stages=stages, jobs=jobs))).diagnose()
    assert all(each.seconds < 100 for each in found if each.id == "big-collect")


def test_a_join_that_chooses_among_a_keys_rows_is_not_told_to_drop_them():
    def with_condition(each, _):
        return replace(each, columns=("ts",)) if each.name.endswith("Join") else each

    finding = fires("exploding-join", with_plans("exploding-join", with_condition))
    assert "window" in finding.fix and "dropDuplicates" not in finding.example


def test_guessing_types_is_found_where_a_file_counts_as_one_record():
    snapshot = recording("schema-inference")[0][0]._predictor.snapshot
    stages = tuple(replace(each, totals=replace(each.totals, input_records=2)) for each in snapshot.work.stages)
    fires("schema-inference", replace(snapshot, workload=replace(snapshot.work, stages=stages)))


def test_a_join_that_multiplies_its_rows_is_not_given_a_broadcast():
    tuner, threshold = recording("exploding-join")[0][0], "spark.sql.autoBroadcastJoinThreshold"
    assert "many rows for each key" in " ".join(repr(tuner.what_if({threshold: "100m"})).split())
    assert threshold not in tuner.recommend("fastest").changes


def with_stages(name, change):
    snapshot = recording(name)[0][0]._predictor.snapshot
    stages = tuple(change(each, at) for at, each in enumerate(snapshot.work.stages))
    return replace(snapshot, workload=replace(snapshot.work, stages=stages))


def test_an_rdd_is_not_called_recomputed_where_a_cell_ran_again_or_a_cache_was_read():
    def run_again(stage, at):
        times = {name: getattr(stage, name) + 60_000 * at for name in ("submitted_at", "launched_at", "ended_at")}
        return replace(stage, name="count at cell.py:3", **times)

    def in_batches(stage, _):
        return replace(stage, totals=replace(stage.totals, input_records=200))

    quiet("rdd-recomputed", with_stages("rdd-recomputed", run_again))
    quiet("rdd-recomputed", with_stages("rdd-recomputed", in_batches))


@pytest.mark.parametrize(
    ("mode", "words"), [("LeftAnti", '"left_anti")'), ("RightOuter", "join them back"), ("FullOuter", "join them back")]
)
def test_a_range_joins_rewrite_keeps_the_rows_without_a_match(mode, words):
    found = fires("cross-join", with_plans("cross-join", lambda each, _: replace(each, mode=mode)))
    assert words in found.fix + found.example


@pytest.mark.parametrize(("kind", "title"), [(101, "runs row by row"), (200, None)])
def test_a_plain_udf_is_known_where_its_rows_travel_in_arrow(kind, title):
    plan = f"""== Physical Plan ==
*(2) Project [pythonUDF0#14 AS t#4]
+- ArrowEvalPython [tidy(s#2)#3], [pythonUDF0#14], {kind}
   +- FileScan parquet [s#2] Batched: true, Format: Parquet, Location: InMemoryFileIndex(1 paths)[file:/data/p]
"""
    assert [title in each.title for each in ta.explain(plan) if each.id == "python-udf"] == [True] * bool(title)


@pytest.mark.parametrize(
    ("version", "limit", "is_offered"), [("3.5.1", "1g", True), ("4.2.0", "1g", False), ("3.5.1", "30m", False)]
)
def test_arrow_is_offered_where_it_is_off_and_fits_and_its_gain_is_not_called_nothing(version, limit, is_offered):
    snapshot = recording("big-collect")[0][0]._predictor.snapshot
    snapshot = replace(snapshot, conf=snapshot.conf | {"spark.driver.maxResultSize": limit})
    spans = tuple(replace(each, call=each.call.replace("collect", "toPandas")) for each in snapshot.notebook.spans)
    snapshot = replace(snapshot, spark_version=version, notebook=replace(snapshot.notebook, spans=spans))
    found = next(each for each in ta.Tuner(snapshot).diagnose() if each.id == "big-collect")
    assert bool(found.changes) == is_offered
    assert found.gain_seconds is None


def test_a_query_chosen_from_a_log_lacks_a_setting_that_only_a_later_one_had():
    arrow, snapshot = "spark.sql.execution.arrow.pyspark.enabled", recording("recomputed")[0][0]._predictor.snapshot
    *earlier, last = snapshot.work.queries
    workload = replace(snapshot.work, queries=(*earlier, replace(last, settings={arrow: "true"})))
    log = ta.Tuner(with_latest_settings(replace(snapshot, source="event-log", workload=workload)))
    assert log.select(query=last.id).what_if({arrow: "true"}).changes == {}
    assert log.select(query=earlier[0].id).what_if({arrow: "true"}).changes == {arrow: "true"}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("or-join", "~first_part.eqNullSafe(True)"),
        ("total-to-date", "running sum"),
        ("left-range-join", 'points = orders.withColumn("bin", F.floor(F.col("o_totalprice") / width))'),
        ("left-range-join", '& condition, "left")'),
        ("as-of-join", "ignorenulls=True"),
        ("running-then-distinct", 'groupBy("l_suppkey", "l_linenumber")'),
    ],
)
def test_the_rewrite_that_is_offered_is_the_one_that_was_run(name, words):
    top = recording(name)[0][0].diagnose()[0]
    assert words in top.fix + top.example


def test_a_filter_after_a_window_is_no_warning_unless_it_drops_whole_groups():
    assert fires("late-filter", recording("late-filter")[0][0]).severity == "warning"
    by_supplier = with_plans("late-filter", lambda e, _: replace(e, keys=("l_suppkey",)) if e.name == "Window" else e)
    found = fires("late-filter", by_supplier)
    assert found.severity == "info" and "its results would change" in found.fix


def test_a_union_without_filters_is_given_grouping_sets():
    unfiltered = with_plans("union-of-scans", lambda e, _: replace(e, columns=()) if e.name == "Filter" else e)
    assert "GROUPING SETS" in fires("union-of-scans", unfiltered).example


def test_a_rewrite_that_reads_a_table_less_often_is_not_said_to_have_less_data():
    (slow, _), (fast, _) = recording("union-of-scans")
    assert "less data" not in repr(ta.compare(slow, fast)) and "as large as before" in repr(ta.compare(slow, fast))


def changed(name, operator, /, **fields):
    return with_plans(name, lambda each, _: replace(each, **fields) if each.name == operator else each)


def test_steps_that_have_no_cheaper_form_with_the_same_rows_are_left_alone():
    quiet("needless-sort", changed("needless-sort", "Sort", keys=("_nondeterministic",)))
    quiet("explode", changed("explode", "HashAggregate", keys=("wait",)))
    quiet("window-then-distinct", changed("window-then-distinct", "Window", other_keys=("l_shipdate",)))


@pytest.mark.parametrize(("frame", "call"), [("RowFrame", "rowsBetween"), ("RangeFrame", "rangeBetween")])
def test_a_sliding_windows_rewrite_keeps_its_kind_of_frame(frame, call):
    text = f"[sum(a#1) windowspecdefinition(k#2, specifiedwindowframe({frame}, -30, currentrow$()))], [k#2], [t#3 ASC]"
    example = fires("window-frame", changed("window-frame", "Window", mode=described("Window", text)["mode"])).example
    assert set(re.findall(r"\w+Between", example)) == {call}


def test_a_match_on_text_is_given_no_bins():
    found = fires("cross-join", changed("cross-join", "BroadcastNestedLoopJoin", functions=("levenshtein",)))
    assert "no longer found" in found.fix and "bin" not in found.example


def test_json_that_is_parsed_inside_an_aggregate_is_seen():
    text = "(key=[], functions=[partial_max(get_json_object(js#1, $.b)), partial_sum(cast(a#2 as double))])"
    assert described("SortAggregate", text)["functions"] == ("max", "sum", "get_json_object")


def test_no_broadcast_is_offered_on_collated_keys():
    text = "[collate(email#1, UTF8_LCASE)], [collate(mail#2, UTF8_LCASE)], Inner"
    functions = described("SortMergeJoin", text)["functions"]
    quiet("missed-broadcast", changed("missed-broadcast", "SortMergeJoin", functions=functions))


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("Inner, Contains(url#1, word#2)", "no longer found"),
        ("Inner, NOT (url#1 = word#2)", "no longer found"),
        ("Inner, ((url#1 < word#2) OR (url#1 > last#3))", "no longer found"),
        ("Inner, ((url#1 = word#2) OR (url#1 = last#3))", "each part of the OR"),
        ("LeftAnti, ((url#1 >= word#2) AND ((url#1 <= last#3) OR isnull(last#3)))", "Give an open end a value"),
        ("LeftAnti, ((url#1 = word#2) OR isnull((url#1 = word#2)))", "NOT EXISTS"),
    ],
)
def test_a_nested_loops_advice_follows_its_condition(condition, words):
    plan = f"""== Physical Plan ==
BroadcastNestedLoopJoin BuildRight, {condition}
:- FileScan parquet [url#1] Batched: true, Format: Parquet, Location: InMemoryFileIndex(1 paths)[file:/data/visits]
+- BroadcastExchange IdentityBroadcastMode, [plan_id=9]
   +- FileScan parquet [word#2,last#3] Batched: true, Format: Parquet, Location: InMemoryFileIndex[file:/data/words]
"""
    assert words in fires("cross-join", plan).fix


def test_several_actions_on_one_result_are_no_loop_where_the_lines_are_not_known():
    tuner = recording("recomputed")[0][0]
    snapshot = tuner.select(jobs=[job for jobs in tuner.queries["jobs"][1:] for job in jobs])._predictor.snapshot
    assert "is computed 3 times" in fires("recomputed", replace(snapshot, notebook=None)).title


def test_a_rank_before_distinct_is_not_turned_into_a_grouping():
    quiet("window-then-distinct", changed("running-then-distinct", "Window", functions=("rank",)))


def test_a_comparison_after_a_rewrite_blames_neither_the_data_nor_the_rows():
    def compared(name):
        return repr(ta.compare(*(tuner for tuner, _ in recording(name))))

    assert "rows as before" in compared("cube-of-rows") and "against" not in compared("cube-of-rows")
    assert "used a cache" in compared("rdd-recomputed") and "less data" not in compared("rdd-recomputed")


@pytest.mark.parametrize("name", ["as-of-join", "total-to-date", "many-distincts", "window-then-distinct"])
def test_a_comparison_tells_a_rewrite_from_the_plans_alone(name):
    slow, rewritten = (tuner for tuner, _ in recording(name))
    assert "code has changed" in repr(ta.compare(slow, rewritten))
    assert "code has changed" not in repr(ta.compare(slow, slow))


def test_a_comparison_predicts_nothing_for_a_setting_that_is_not_modelled():
    before = recording("big-collect")[0][0]
    snapshot = before._predictor.snapshot
    after = replace(
        snapshot, app_id="later", conf=snapshot.conf | {"spark.sql.execution.arrow.pyspark.enabled": "true"}
    )
    assert ta.compare(before, ta.Tuner(after)).predicted is None


def test_a_loop_over_its_own_checkpoints_recomputes_nothing():
    quiet("recomputed", recording("regrouping-loop")[1][0])
    quiet("action-loop", recording("regrouping-loop")[0][0])


def test_a_sort_stays_where_its_order_lasts_and_its_rewrite_drops_no_direction():
    write = "Execute InsertIntoHadoopFsRelationCommand"
    quiet("needless-sort", changed("needless-sort", write, metrics={"written_files": 1}))
    quiet("needless-sort", changed("needless-sort", "WriteFiles", name="InMemoryTableScan"))
    origin = described("Sort", "[price#1 DESC NULLS LAST, id#2 ASC NULLS FIRST], true, 0")["origin"]
    assert (
        "sortWithinPartitions(...)" in fires("needless-sort", changed("needless-sort", "Sort", origin=origin)).example
    )


def test_a_long_search_for_texts_is_given_a_pattern_and_no_list():
    form = described("Filter", "(NOT Contains(url#1, /a) AND NOT Contains(url#1, /b))")["form"]
    example = fires("long-filter", changed("long-filter", "Filter", form=form)).example
    assert "rlike" in example.lower() and "isin" not in example


def test_one_sorted_file_is_not_written_through_a_repartition():
    found = recording("one-writer")[0][0].diagnose()
    assert "call repartition(1)" in found[0].fix
    below = found._diagnosis.queries[-1].named("Coalesce")[0].fed_by().name
    assert "lose the order" in fires("one-writer", changed("one-writer", below, mode="global")).fix


def test_a_table_function_is_not_told_to_become_a_column():
    assert (
        "explode" in fires("python-udf", changed("python-udf", "BatchEvalPython", name="BatchEvalPythonUDTF")).example
    )


def test_one_text_search_among_many_values_does_not_make_a_pattern():
    values = " OR ".join(f"(country#1 = c{at})" for at in range(60))
    assert described("Filter", f"({values} OR Contains(url#2, x))")["form"] == ""


@pytest.mark.parametrize(("call", "is_found"), [("count", True), ("localCheckpoint", False)])
def test_a_loop_over_an_rdd_repeats_its_work_unless_it_makes_checkpoints(call, is_found):
    def on_rdd(each, _):
        return replace(each, name="Scan ExistingRDD", table="") if each.is_scan else each

    snapshot = with_plans("recomputed", on_rdd)._predictor.snapshot
    queries = tuple(replace(each, description=f"{call} at job.py:3") for each in snapshot.work.queries)
    tuner = ta.Tuner(replace(snapshot, notebook=None, workload=replace(snapshot.work, queries=queries)))
    assert ("recomputed" in [each.id for each in tuner.diagnose()]) == is_found


def test_no_broadcast_is_offered_that_the_driver_could_not_build():
    def larger(each, _):
        is_shuffle = each.name == "Exchange" and "bytes" in each.metrics
        return replace(each, metrics=each.metrics | {"bytes": 300 * each.metrics["bytes"]}) if is_shuffle else each

    snapshot = with_plans("missed-broadcast", larger)._predictor.snapshot
    fires("missed-broadcast", replace(snapshot, conf=snapshot.conf | {"spark.driver.memory": "2g"}))
    quiet("missed-broadcast", replace(snapshot, conf=snapshot.conf | {"spark.driver.memory": "512m"}))


def test_many_short_cases_are_no_long_one():
    sums = ", ".join(f"partial_sum(CASE WHEN (m#2 = {i}) THEN v#3 ELSE 0 END)" for i in range(100))
    branches = " ".join(f"WHEN (m#2 = {i}) THEN x" for i in range(100))
    assert "a long CASE" not in described("HashAggregate", f"(keys=[k#1], functions=[{sums}])")["functions"]
    assert "a long CASE" in described("Project", f"[CASE {branches} END AS label#9]")["functions"]


def test_no_threshold_is_recommended_against_a_hint_in_the_notebook():
    snapshot = recording("missed-broadcast")[0][0]._predictor.snapshot

    def is_offered(code):
        notebook = replace(snapshot.notebook, cells=(*snapshot.notebook.cells, Cell("In[9]", code)))
        return BROADCAST_LIMIT in ta.Tuner(replace(snapshot, notebook=notebook)).recommend("fastest").changes

    assert not any(
        map(
            is_offered,
            ('a = b.where("tag = \'#1\'").hint("merge")', 'a.hint(name="merge")', "SELECT /*+ MERGEJOIN(small) */"),
        )
    )
    assert all(
        map(is_offered, ('# small = small.hint("merge")', "-- /*+ MERGE(a) */", "SELECT /*+ BROADCAST(merged) */"))
    )


def with_aggregates(name, functions):
    snapshot = recording(name)[0][0]._predictor.snapshot
    facts = described("ObjectHashAggregate", f"(keys=[day#1], functions=[{', '.join(functions)}])")
    facts = {key: facts[key] for key in ("functions", "count")}
    queries = tuple(
        replace(query, plan=tuple(replace(o, **facts) if o.name == "ObjectHashAggregate" else o for o in query.plan))
        for query in snapshot.work.queries
    )
    return replace(snapshot, workload=replace(snapshot.work, queries=queries))


def test_each_summary_of_a_column_counts_against_the_heap():
    summaries = [f"partial_percentile_approx(price#2, 0.{n}, 10000, 0, 0)" for n in range(1, 30)]
    fires("sort-fallback", with_aggregates("sort-fallback", summaries[:1]))
    quiet("sort-fallback", with_aggregates("sort-fallback", summaries))


def test_a_set_beside_a_summary_is_named_but_gets_no_higher_threshold():
    both = with_aggregates(
        "sort-fallback", ["percentile_approx(price#2, 0.9, 10000, 0, 0)", "collect_set(tag#3, 0, 0)"]
    )
    assert fires("gathering-aggregate", both).severity == "info"
    quiet("sort-fallback", both)


def test_a_union_of_rdds_is_not_blamed_for_what_they_compute():
    snapshot = recording("union-of-lists")[0][0]._predictor.snapshot
    stages = tuple(replace(s, totals=replace(s.totals, run_ms=50 * s.totals.run_ms)) for s in snapshot.work.stages)
    busy = ta.Tuner(replace(snapshot, workload=replace(snapshot.work, stages=stages)))
    at_stake = sum(each.seconds for each in busy.diagnose() if each.id == "union-of-lists")
    assert at_stake < fires("union-of-lists", snapshot).seconds / 3


def test_a_cache_of_a_shuffle_that_aqe_merged_is_coalesced_first():
    (tuner, _), _ = recording("recomputed")
    (finding,) = (each for each in tuner.diagnose() if each.id == "recomputed")
    assert ".coalesce(2).cache()" in finding.example  # Spark merged 200 into one task, and the run had two slots
