"""What a trial leaves behind in a session with dynamic allocation."""

import pytest

from tools.lab import Lab, LabNode
from tools.lab.notebook import Kernel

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
