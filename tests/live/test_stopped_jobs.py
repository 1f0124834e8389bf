"""What a stopped job leaves behind in a session with dynamic allocation."""

import pytest

import tuning_assistant as ta
from tools.lab import Lab, LabNode
from tools.lab.notebook import CellError, Kernel
from tools.provoked.checks import fires, quiet

pytestmark = [pytest.mark.lab, pytest.mark.slow]

DYNAMIC = {"enabled": "true", "initialExecutors": 1, "maxExecutors": 1}
STOP_UNTIL_SPARK_MISCOUNTS = """
from unittest import mock
from pyspark.sql import SparkSession
from tuning_assistant.sources.session.experiments import Experiments
spark = SparkSession.builder.config("spark.executor.cores", 4).getOrCreate()
spark.range(9).collect()
context = spark.sparkContext._jsc.sc()
def pending():
    context.listenerBus().waitUntilEmpty()
    return context.executorAllocationManager().get().listener().pendingTasksPerResourceProfile(0)
experiments = Experiments(spark.range(0, 20_000, 1, 20_000))
with mock.patch.object(experiments, "_forget_cancelled"):
    for _ in range(40):
        if experiments.run({}, 1) and pending():
            break
"""


def test_a_stopped_run_leaves_spark_with_a_true_count_of_waiting_tasks():
    conf = {f"spark.dynamicAllocation.{key}": value for key, value in DYNAMIC.items()}
    with Lab([LabNode(4096, 4)]) as lab, Kernel(lab.folder, lab.spark_env(conf)) as kernel:
        kernel.run(STOP_UNTIL_SPARK_MISCOUNTS)
        assert kernel.value("pending()") < 0
        kernel.run("for _ in range(5): experiments.run({}, 1)")
        assert kernel.value("pending()") == 0


def test_a_job_that_spark_asks_no_executor_for_is_named_and_one_kept_executor_cures_it():
    conf = {f"spark.dynamicAllocation.{key}": value for key, value in (DYNAMIC | {"executorIdleTimeout": "3s"}).items()}
    with Lab([LabNode(4096, 4)]) as lab, Kernel(lab.folder, lab.spark_env(conf)) as kernel:
        kernel.run(
            f"%load_ext tuning_assistant\nimport threading, time, tuning_assistant as ta\n{STOP_UNTIL_SPARK_MISCOUNTS}"
        )
        assert kernel.value("pending()") < 0
        kernel.run("while context.getExecutorIds().size(): time.sleep(0.5)\ntime.sleep(3)")
        kernel.run("threading.Timer(35, spark.sparkContext.cancelAllJobs).start()")
        with pytest.raises(CellError, match="cancelled"):
            kernel.run("%%tune\nspark.range(0, 9, 1, 1).collect()")
        live = [
            each["content"]["data"]["state"].get("value", "")
            for each in kernel.outputs
            if each["msg_type"] == "comm_msg"
        ]
        live = [text for text in live if "This cell has run for" in text]
        assert "Spark asks YARN for none" in live[-1] and "on their way" not in live[-1]
        assert "Spark asks YARN for none" not in live[0]
        shown = [
            each["content"]["data"].get("text/plain", "")
            for each in kernel.outputs
            if each["msg_type"] == "display_data"
        ]
        assert "Spark asks YARN for none" in shown[-1]
        kernel.run("tuner = ta.attach(); top = tuner.diagnose()[0]; tuner.save('stalled.json')")
        fires("forgotten-tasks", ta.load(lab.folder / "stalled.json"))
        kernel.run("spark.range(0, 999, 1, 999).collect(); ta.attach().save('served.json')")
        quiet("forgotten-tasks", ta.load(lab.folder / "served.json"))
        kernel.run(kernel.value("tuner.what_if(top.changes).export()"))
        kernel.run(STOP_UNTIL_SPARK_MISCOUNTS + "time.sleep(6)")
        assert kernel.value("pending()") < 0
        assert kernel.value("len(spark.range(0, 9, 1, 1).collect())", seconds=30) == 9
