"""What filled a heap. The frames are those of real Spark 3.5, and each cure let the same work pass in the same heap."""

import pytest
from msgspec.structs import replace

import tuning_assistant as ta
from tests.advice.failure_texts import in_task
from tests.advice.rules.runs import START, run, stage
from tools.provoked import recording
from tools.provoked.checks import fires, quiet
from tools.queries import rewrites
from tuning_assistant.snapshot.cell import CellRun
from tuning_assistant.snapshot.plans import Operator
from tuning_assistant.snapshot.workload import Query
from tuning_assistant.sources.yarn.diagnostics import diagnostic_lines

FULL = "java.lang.OutOfMemoryError: Java heap space"
KILL = "Container killed by YARN for exceeding physical memory limits. 1.5 GB of 1.4 GB physical memory used."
CACHE = {"name": "InMemoryTableScan", "inputs": (1,)}
MOST = "yarn.scheduler.maximum-allocation-mb"
SOURCES = "org.apache.spark.sql.execution.datasources"
JDBC = f"{SOURCES}.jdbc.JDBCRDD.compute(JDBCRDD.scala:304)"


def failed(*operators, description="save at job.py:3", conf=None, why=FULL):
    plan = tuple(Operator(stages=(0,), **each) for each in operators)
    dead = replace(stage([5], 2), status="failed", tasks=2, failed_tasks=1, failures=(why,))
    whole = run(
        dead,
        query=Query(id=0, description=description, plan=plan, operators={each.name: 1 for each in plan}),
        conf=conf,
        executors=1,
    )
    return replace(whole, workload=replace(whole.work, jobs=(replace(whole.work.jobs[0], status="failed"),)))


@pytest.mark.parametrize(
    ("frame", "cure"),
    [
        (JDBC, "fetchsize"),
        (f"{SOURCES}.json.MultiLineJsonDataSource$.$anonfun$readFile$16(JsonDataSource.scala:223)", "on each line"),
        (f"{SOURCES}.DynamicPartitionDataConcurrentWriter.write(FileFormatDataWriter.scala:468)", "FileWriters"),
        ("org.apache.spark.sql.execution.vectorized.OnHeapColumnVector.reserveInternal(OnHeap.java:594)", "BatchSize"),
    ],
)
def test_the_stack_trace_chooses_the_cure(frame, cure):
    found = fires(
        "heap-oom", in_task(f"{FULL}\n\tat java.base/java.util.Arrays.copyOf(Arrays.java:3537)\n\tat {frame}")
    )
    assert cure in found.fix + found.example + str(found.changes) and "smaller partitions" not in found.fix


def test_another_errors_trace_does_not():
    text = f"java.sql.SQLException: closed\n\tat {JDBC}\n{in_task(FULL)}"
    assert "smaller partitions" in fires("heap-oom", text).fix


@pytest.mark.parametrize(
    ("operators", "description", "cure"),
    [
        ([{"name": "OverwriteByExpression"}, {"name": "Scan JDBCRelation"}], "save", "fetchsize"),
        ([{"name": "HashAggregate", "mode": "partial"}, {"name": "Scan parquet"}], "collect", "BatchSize"),
        ([{"name": "ColumnarToRow"}, {"name": "Scan parquet"}], "collect", "write them out"),
        ([{"name": "Sort", "keys": ("day",)}, {"name": "Scan parquet"}], "collect", "smaller partitions"),
        ([{"name": "HashAggregate", "mode": "partial"}, {"name": "Generate"}], "collect", "whole array of a row"),
        ([CACHE, {"name": "Scan csv", "metrics": {"files": 4}}], "count", "inMemoryColumnarStorage.batchSize"),
        ([CACHE, {"name": "Scan csv"}], "count", "smaller partitions"),
        ([{"name": "ObjectHashAggregate", "functions": ("median",)}], "collect", "percentile_approx"),
        ([{"name": "ObjectHashAggregate", "keys": ("user", "day")}], "save", 'df.groupBy("user", "day").count()'),
    ],
)
def test_without_a_trace_the_failed_stages_plan_does(operators, description, cure):
    found = fires("heap-oom", failed(*operators, description=f"{description} at job.py:3"))
    assert cure in found.fix + found.example + str(found.changes)


def test_the_thread_that_serves_a_collect_is_the_drivers():
    assert list(fires("heap-oom", f'Exception in thread "serve-DataFrame" {FULL}').changes) == ["spark.driver.memory"]


def test_nobody_is_promised_that_a_larger_heap_is_enough():
    assert "Predicted" not in repr(ta.explain(in_task(FULL)))


@pytest.mark.parametrize("conf", [{"spark.master": "local[4]"}, {}])
def test_a_recommendation_gives_at_least_the_findings_cure(conf):
    tuner = ta.Tuner(failed({"name": "ObjectHashAggregate"}, conf=conf))
    assert tuner.recommend().changes == tuner.diagnose()[0].changes


def test_a_failure_that_no_setting_cures_gets_no_resizing():
    plan = ta.Tuner(recording("disk-full").before).recommend("fastest")
    assert plan.changes == {} and "Nothing changes until that is cured" in repr(plan)


def test_asking_twice_does_not_raise_the_memory_twice():
    dashboard, overheads = ta.Tuner(recording("driver-killed").before).dashboard(), []
    for goal in ("fastest", "balanced"):
        dashboard._editor.recommend(goal)
        overheads.append(dashboard._editor.prediction.changes["spark.driver.memoryOverhead"])
    assert overheads[0] == overheads[1]


@pytest.mark.parametrize(("rule", "why"), [("heap-oom", FULL), ("container-killed", KILL)])
def test_a_write_that_may_keep_hundreds_of_files_open_is_told_to_keep_one(rule, why):
    key, write = "spark.sql.maxConcurrentOutputFileWriters", {"name": "Execute InsertIntoHadoopFsRelationCommand"}
    assert fires(rule, failed(write, conf={key: "400"}, why=why)).changes[key] == "0"
    assert key not in fires(rule, failed(write, why=why)).changes
    assert key not in fires("heap-oom", failed(write, {"name": "ObjectHashAggregate"}, conf={key: "400"})).changes
    assert key not in fires(rule, failed({"name": "Sort"}, conf={key: "400"}, why=why)).changes


def test_a_kill_blames_python_only_where_python_ran():
    assert "Python" not in fires("container-killed", failed({"name": "Sort"}, why=KILL)).evidence
    grouped = failed({"name": "FlatMapGroupsInPandas"}, why=KILL)
    found = fires("container-killed", grouped)
    assert "Python" in found.evidence and "smaller groups" in found.fix
    assert ta.Tuner(grouped).recommend("fastest").changes == found.changes


@pytest.mark.parametrize(("tasks", "limit"), [(20, "3g"), (250, None)])
def test_a_results_limit_is_sized_for_the_tasks_that_had_not_finished(tasks, limit):
    why = (
        "Total size of serialized results of 1 tasks (120.0 MiB) is bigger than spark.driver.maxResultSize (100.0 MiB)"
    )
    snapshot = failed(why=why)
    stages = (replace(snapshot.work.stages[0], tasks=tasks),)
    found = fires("result-too-large", replace(snapshot, workload=replace(snapshot.work, stages=stages)))
    assert found.changes.get("spark.driver.maxResultSize") == limit


def test_no_threshold_is_offered_against_a_hint():
    error = "org.apache.spark.SparkException: Not enough memory to build and broadcast the table to all worker nodes."
    hinted = ta.Tuner(replace(rewrites.recording("big-broadcast")[0][0]._predictor.snapshot, messages=(error,)))
    assert hinted.diagnose()[0].changes == hinted.recommend().changes == {}
    assert "slow code" not in repr(hinted.diagnose())
    assert "broadcast(" in hinted.diagnose()[0].location.code
    snapshot = hinted._predictor.snapshot
    cells = [
        replace(each, source=each.source.replace("F.broadcast", "sc.broadcast")) for each in snapshot.notebook.cells
    ]
    assert fires("heap-oom", replace(snapshot, notebook=replace(snapshot.notebook, cells=tuple(cells)))).changes
    assert ta.explain(f"spark.sql.autoBroadcastJoinThreshold -1\n\n{error}")[0].changes == {}


def test_a_batch_that_is_small_already_shrinks_again():
    key = "spark.sql.parquet.columnarReaderBatchSize"
    assert fires("heap-oom", failed({"name": "Scan parquet"}, conf={key: "256"})).changes[key] == "64"
    assert key not in fires("heap-oom", failed({"name": "Scan parquet"}, conf={key: "8"})).changes


def test_a_pandas_udf_that_fills_the_direct_buffers_gets_smaller_batches_and_no_word_of_the_heap():
    snapshot = failed({"name": "ArrowEvalPython"}, why="java.lang.OutOfMemoryError: Direct buffer memory")
    stages = (replace(snapshot.work.stages[0], failures=(*snapshot.work.stages[0].failures, "Exit status: 52.")),)
    plan = ta.Tuner(replace(snapshot, workload=replace(snapshot.work, stages=stages))).recommend()
    assert plan.changes["spark.sql.execution.arrow.maxRecordsPerBatch"] == "100"
    assert "out of heap" not in " ".join(plan.warnings)


@pytest.mark.parametrize(("most_mb", "limit", "cores"), [(16_384, "6g", None), (5120, "3g", "1")])
def test_pythons_limit_is_sized_for_what_it_asked_for(most_mb, limit, cores):
    key, why = "spark.executor.pyspark.memory", "numpy._core._exceptions._ArrayMemoryError: Unable to allocate 916. MiB"
    conf = {key: "1g", "spark.executor.cores": "2", "spark.yarn.isPython": "true", "spark.master": "yarn"}
    cluster = ta.describe(
        nodes=[ta.Node(vcores=4, memory_mb=most_mb, count=2)], yarn={MOST: most_mb}
    )._predictor.snapshot.cluster
    changes = fires("python-oom", replace(failed(conf=conf, why=why), cluster=cluster)).changes
    assert (changes[key], changes.get("spark.executor.cores")) == (limit, cores)


def test_a_collect_that_stopped_arriving_is_the_drivers_fault():
    """The sizes and times are those of a real collect(), which finished in 28 s with a heap of 2g."""

    def collecting(result_mb, seconds):
        done = stage([12, 10, 6], 2)
        whole = run(done, conf={"spark.driver.memory": "512m"}, executors=1, cores=2)
        totals = replace(done.totals, result_bytes=result_mb * 2**20)
        stuck = replace(done, status="active", ended_at=None, tasks=4, running_tasks=1, totals=totals)
        jobs = (replace(whole.work.jobs[0], status="running", ended_at=None),)
        work = replace(whole.work, stages=(stuck,), jobs=jobs, seen_until=done.submitted_at + 1000 * seconds)
        return replace(whole, workload=work)

    assert [each.id for each in ta.Tuner(collecting(271, 320)).diagnose() if each.severity != "info"] == [
        "driver-stuck"
    ]
    assert list(fires("driver-stuck", collecting(271, 320)).changes) == ["spark.driver.memory"]
    quiet("driver-stuck", collecting(271, 30))
    quiet("driver-stuck", collecting(20, 320))
    waiting = collecting(0, 45)
    stages = (replace(waiting.work.stages[0], fetching_ms=31_771),)
    assert "for 32 s" in fires("driver-stuck", replace(waiting, workload=replace(waiting.work, stages=stages))).evidence


def test_a_lost_result_is_laid_to_the_driver_unless_an_executor_was_killed():
    lost = "Lost task 3.3 in stage 1.0 (TID 7) (w-1 executor 1): TaskResultLost (result lost from block manager)"
    assert list(fires("result-lost", failed(why=lost)).changes) == ["spark.driver.memory"]
    quiet("result-lost", f"{KILL}\n{lost}")


@pytest.mark.parametrize(("size", "limit"), [("916. MiB", "3g"), ("74.5 GiB", None)])
def test_the_size_that_python_asked_for_is_read_from_pasted_text(size, limit):
    key, error = "spark.executor.pyspark.memory", f"MemoryError: Unable to allocate {size} for an array with shape (9,)"
    assert ta.explain(f"{key} 1g\n\n{in_task(error)}")[0].changes.get(key) == limit


def test_a_local_driver_that_fills_after_its_job_is_told_of_the_result():
    error = ("Py4JJavaError: An error occurred while calling o31.collectToPython.", f": {FULL}")
    snapshot = replace(run(stage([5], 2), conf={"spark.master": "local[2]"}), messages=error)
    assert "write them out" in fires("heap-oom", snapshot).fix


@pytest.mark.parametrize(
    ("frame", "cure"),
    [
        ("sql.catalyst.expressions.codegen.Block.toString(javaCode.scala:143)", "huge expression"),
        ("storage.memory.MemoryStore.putIterator(MemoryStore.scala:223)", "storing a cache"),
    ],
)
def test_sparks_own_frame_is_read_below_many_of_a_library(frame, cure):
    frames = ["java.base/java.util.Arrays.copyOf(Arrays.java:3537)"] * 13 + [f"org.apache.spark.{frame}"]
    error = "\n\tat ".join([f"Py4JJavaError: An error occurred while calling o1.count.\n: {FULL}", *frames])
    snapshot = replace(run(stage([5], 2), conf={"spark.master": "local[2]"}), messages=diagnostic_lines(error))
    assert cure in fires("heap-oom", snapshot).fix


@pytest.mark.parametrize(
    "frames",
    [
        ["sql.catalyst.expressions.codegen.BufferHolder.grow(BufferHolder.java:80)"],
        ["storage.memory.MemoryStore.putIterator(MemoryStore.scala:223)", "storage.BlockManager.putSingle(B.scala:1)"],
    ],
)
def test_a_large_row_is_no_generated_code_and_a_broadcast_is_no_cache(frames):
    lines = [f"Py4JJavaError: An error occurred while calling o1.count.\n: {FULL}"]
    error = "\n\tat ".join(lines + [f"org.apache.spark.{frame}" for frame in frames])
    snapshot = replace(run(stage([5], 2), conf={"spark.master": "local[2]"}), messages=diagnostic_lines(error))
    assert "smaller partitions" in fires("heap-oom", snapshot).fix


def test_a_stack_that_one_expression_overflowed_is_told_of_the_code_first():
    """With -Xss16m, the same filter of 1,000 conditions went on to fill the driver's heap."""
    frame = "at org.apache.spark.sql.catalyst.expressions.BinaryExpression.mapChildren(Expression.scala:653)"
    problem = fires(
        "stack-overflow", f"Py4JJavaError: while calling o31.filter.\n: java.lang.StackOverflowError\n\t{frame}"
    )
    assert problem.fix.index("isin") < problem.fix.index("-Xss16m") and "left_semi" in problem.example


@pytest.mark.parametrize(("rule", "reason"), [("heap-oom", ""), ("result-lost", "TaskResultLost (result lost)")])
def test_a_driver_that_fills_up_while_it_gathers_a_broadcast_is_told_to_broadcast_less(rule, reason):
    name, status = "$anonfun$withThreadLocalCaptured$1 at FutureTask.java:264", "failed" if reason else "active"
    gathering = stage([5] * 4, 4, name=name, status=status, failures=(reason,) * bool(reason))
    snapshot = replace(
        run(gathering, query=Query(id=0, operators={"BroadcastExchange": 1})),
        cell=CellRun(started_at=START, seconds=6, outcome="failed", error="Py4JJavaError"),
        messages=(reason or "The driver's JVM exited with code 52",),
        has_ended=not reason,
    )
    assert fires(rule, snapshot).changes == {"spark.sql.autoBroadcastJoinThreshold": "-1"}
    collecting = replace(snapshot.workload, stages=(replace(gathering, name="collect at cell:1"),))
    assert [*fires(rule, replace(snapshot, workload=collecting)).changes] == ["spark.driver.memory"]
