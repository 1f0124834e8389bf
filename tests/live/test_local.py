"""A session that is not on YARN, and the tune, re-run and compare loop."""

import os
import socket
import sys

import pytest

from tools.lab.notebook import CellError, Kernel

pytestmark = pytest.mark.spark

START = """
%load_ext tuning_assistant
import tuning_assistant as ta
from pyspark.sql import SparkSession
from tuning_assistant.notebook.dashboard.widget import latest_dashboard
builder = SparkSession.builder.master("local[4]").config("spark.driver.host", "127.0.0.1").config("spark.ui.port", 0)
builder = builder.config("spark.eventLog.enabled", "true").config("spark.eventLog.dir", __import__("os").getcwd())
builder = builder.config("spark.eventLog.rolling.enabled", "false").config("spark.eventLog.compress", "false")
spark = builder.config("spark.sql.adaptive.enabled", "false").config("spark.sql.shuffle.partitions", 1).getOrCreate()
def work(rows, milliseconds):
    wait = f"reflect('java.lang.Thread', 'sleep', {milliseconds}L)"
    spark.range(rows, numPartitions=4).repartition("id").selectExpr(wait).write.format("noop").mode("overwrite").save()
work(4, 1)
"""
CELL = "%%tune\nwork(rows, 10)\n'done'"
ONE_QUICK_TASK_AND_TWO_LONG = """
spark.range(3, numPartitions=3).selectExpr("reflect('java.lang.Thread', 'sleep', id * 60000L)").collect()
"""
# Jupyter's stop button sends the kernel this signal.
INTERRUPT_ONCE_A_TASK_HAS_ENDED = """
import os, signal, threading, time
def interrupt(tracker=spark.sparkContext.statusTracker()):
    while not any(tracker.getStageInfo(stage).numCompletedTasks for stage in tracker.getActiveStageIds()):
        time.sleep(0.05)
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt, daemon=True).start()
"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("local"), os.environ | {"PYSPARK_PYTHON": sys.executable}) as kernel:
        kernel.run(START)
        yield kernel


def texts(kernel):
    shown = [each["content"]["data"] for each in kernel.outputs if each["msg_type"] == "display_data"]
    return [data["text/plain"] for data in shown if "text/plain" in data]


def test_a_local_master_is_said_and_the_request_counts_as_granted(kernel):
    kernel.run("plan = ta.attach().what_if({'spark.executor.instances': 5})")
    assert kernel.value("plan.grant.executors") == 5
    assert "The master is local, not YARN" in kernel.value("repr(plan)")


@pytest.mark.parametrize(("changes", "slots"), [({}, 4), ({"spark.executor.instances": 5}, 5)])
def test_waves_are_as_wide_as_the_local_master_until_a_plan_sizes_executors(kernel, changes, slots):
    kernel.run(f"from tuning_assistant.render import chart_rows\nplan = ta.attach().what_if({changes})")
    assert kernel.value("repr(plan)").startswith("Spark runs locally, on 4 task slots.")
    assert f"Tasks in rounds of {slots} at a time" in kernel.value("str(chart_rows.tasks(plan._prediction))")


def test_a_dead_resource_manager_costs_one_line(kernel):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        kernel.run(f"plan = ta.attach(spark, resource_manager='127.0.0.1:{closed.getsockname()[1]}').what_if({{}})")
    assert kernel.value("sum('ResourceManager' in line for line in plan.assumptions)") == 1
    assert kernel.value("len(plan.stages)") == 2


def test_the_cell_magic_profiles_its_own_jobs_and_compares_a_second_run(kernel):
    kernel.run("rows = 200")
    kernel.run(CELL)
    assert texts(kernel)[0] == "'done'"
    assert kernel.value("latest_dashboard().plan.stages.tasks.tolist()") == [4, 1]

    kernel.run(kernel.value("ta.attach().what_if({'spark.sql.shuffle.partitions': 8}).export()"))
    kernel.run(CELL)
    comparison = texts(kernel)[1]
    assert "predicted" in comparison
    assert "spark.sql.shuffle.partitions: 1 -> 8" in comparison

    kernel.run("rows = 400")
    kernel.run(CELL)
    assert "2.0 times more data" in texts(kernel)[1]


def test_a_saved_baseline_is_compared_with_the_prediction_that_its_plan_showed(kernel):
    for name, partitions in (("first", 1), ("second", 4)):
        kernel.run(f"spark.conf.set('spark.sql.shuffle.partitions', {partitions})")
        kernel.run(f"spark.sparkContext.setJobGroup('{name}', '')\nwork(200, 10)")
        kernel.run(f"{name} = ta.attach().select(jobs=spark.sparkContext.statusTracker().getJobIdsForGroup('{name}'))")
    kernel.run("first.save('first.json')\nresult = ta.compare(ta.load('first.json'), second)")
    assert kernel.value("result.changes.values.tolist()") == [["spark.sql.shuffle.partitions", "1", "4"]]
    assert kernel.value("result.before") >= 2  # one task sleeps 200 times for 10 ms

    kernel.run("from tuning_assistant.render.sentences import time_range")
    shown = kernel.value("time_range(first.what_if({'spark.sql.shuffle.partitions': 4})._prediction.runtime)")
    assert f"The prediction for the jobs, {shown}," in kernel.value("repr(result)")


def test_a_failing_cell_still_gets_a_dashboard_and_still_fails(kernel):
    with pytest.raises(CellError, match=r"^ZeroDivisionError"):
        kernel.run("%%tune\nspark.range(9, numPartitions=3).collect()\n1 / 0")
    assert kernel.value("latest_dashboard().plan.stages.tasks.tolist()") == [3]


def test_an_interrupted_cell_gets_a_dashboard_of_what_had_run(kernel):
    kernel.run(INTERRUPT_ONCE_A_TASK_HAS_ENDED)
    # On PySpark 4, an interrupt sometimes comes out as Py4J's error.
    with pytest.raises(CellError, match=r"^(KeyboardInterrupt|Py4JNetworkError)"):
        kernel.run(f"%%tune\n{ONE_QUICK_TASK_AND_TWO_LONG}", seconds=50)
    assert kernel.value("latest_dashboard().plan.stages.tasks.tolist()") == [3]
    assert "1 job did not finish" in kernel.value("repr(latest_dashboard().plan)")
    kernel.run("spark.sparkContext.cancelAllJobs()")  # as in any other cell, Spark carries on


def test_a_file_system_that_only_the_session_knows_is_read_and_written(kernel, tmp_path):
    """Python cannot reach viewfs://, whose mount table is in the session's Hadoop configuration."""
    link = f"'fs.viewfs.mounttable.lab.link./shared', '{tmp_path.as_uri()}'"
    kernel.run(f"spark.sparkContext._jsc.hadoopConfiguration().set({link})")
    kernel.run("live, path = ta.attach(), 'viewfs://lab/shared/run.json'\nlive.save(path)\nlive.save(path)")
    stages = kernel.value("live.what_if({}).stages.tasks.tolist()")
    assert [file.name for file in tmp_path.glob("[!.]*")] == ["run.json"]
    assert kernel.value("ta.load(path).what_if({}).stages.tasks.tolist()") == stages

    kernel.run(f"import glob, shutil\nshutil.copy(*glob.glob('local-*.inprogress'), '{tmp_path}/log')")
    assert kernel.value("ta.load('viewfs://lab/shared/log').what_if({}).stages.tasks.tolist()")[:2] == stages[:2]
    with pytest.raises(CellError, match=r"^SourceError: Could not read viewfs://lab/shared/absent: there is no such"):
        kernel.run("ta.load('viewfs://lab/shared/absent')")
    with pytest.raises(CellError, match=r"^SourceError: Could not write viewfs://lab/run.json: "):
        kernel.run("live.save('viewfs://lab/run.json')")


def test_an_earlier_application_is_found_by_its_id_and_a_session_without_a_ui_says_so(kernel):
    kernel.run("earlier, seen = spark.sparkContext.applicationId, len(ta.attach().what_if({}).stages)")
    kernel.run(kernel.value("ta.attach().what_if({'spark.ui.enabled': False}).export()"))
    assert "The Spark UI is off" in kernel.value("repr(ta.attach())")
    kernel.run("%tune $earlier")
    assert kernel.value("len(latest_dashboard().plan.stages) == seen")


def test_the_exit_code_of_a_jvm_that_died_names_its_cause(kernel):
    with pytest.raises(CellError):  # Spark's handler for an OutOfMemoryError ends the JVM with this code
        kernel.run("%%tune\nspark._jvm.Runtime.getRuntime().halt(52)")
    assert "the driver ran out of heap" in texts(kernel)[-1]
