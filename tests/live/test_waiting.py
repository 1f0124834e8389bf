"""Sessions that fail to start, or wait, in one kernel whose JVM lives on from one attempt to the next."""

import contextlib

import pytest

from tools.lab import Lab, LabNode, queues
from tools.lab.cluster import wait_for
from tools.lab.notebook import CellError, Kernel

pytestmark = pytest.mark.lab

QUEUES = {"root.queues": "default,etl", "root.default.capacity": 50, "root.etl.capacity": 50}
SETUP = """
%load_ext tuning_assistant
import os, signal, threading, time
import ipywidgets, tuning_assistant as ta
from pyspark.sql import SparkSession
from tuning_assistant.notebook.dashboard.widget import latest_dashboard

def start(queue, heap="512m"):
    builder = SparkSession.builder.config("spark.executor.instances", 1).config("spark.executor.memory", heap)
    builder = builder.config("spark.executor.extraJavaOptions", f"-Dqueue={queue} -Ddb.password=Hunter2Secret9")
    return builder.master("yarn").config("spark.yarn.queue", queue).getOrCreate()

def interrupt_once_shown(words):
    for _ in range(300):
        if any(words in str(getattr(each, "value", "")) for each in [*ipywidgets.Widget.widgets.values()]):
            return os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.2)
"""


@pytest.fixture(scope="module")
def lab():
    with Lab([LabNode(6144, 4)], queues(QUEUES | {"root.etl.max-parallel-apps": 0})) as lab:
        yield lab


@pytest.fixture(scope="module")
def kernel(lab):
    with Kernel(lab.folder, lab.spark_env()) as kernel:
        kernel.run(SETUP)
        yield kernel


def first_finding(kernel):
    return kernel.value("ta.attach().diagnose()[0].to_dict()")


def test_each_failed_start_is_judged_by_its_own_settings(kernel):
    with pytest.raises(CellError, match="above the max threshold"):
        kernel.run("start('default', heap='64g')")
    assert first_finding(kernel)["id"] == "max-allocation"
    with pytest.raises(CellError, match="unknown queue"):
        kernel.run("start('defualt')")
    assert first_finding(kernel)["changes"] == {"spark.yarn.queue": "root.default"}
    cell = kernel.value("ta.attach().recommend().export()")
    assert '"spark.executor.memory", "512m"' in cell and "spark.executor.extraJavaOptions" in cell
    assert "Hunter2" not in cell and "add-opens" not in cell


def test_a_waiting_restart_is_explained_while_it_waits_and_after_an_interrupt(lab, kernel):
    kernel.run("spark = SparkSession.builder.master('local[1]').getOrCreate()")
    kernel.run("threading.Thread(target=interrupt_once_shown, args=['applications at once'], daemon=True).start()")
    with pytest.raises(CellError, match=r"KeyboardInterrupt|Py4J"):
        kernel.run("%%tune\nspark.stop()\nstart('etl')", 60)
    (waiting,) = lab.applications()
    assert f"yarn application -kill {waiting['id']}" in kernel.value("latest_dashboard().plan.export()")
    lifted = first_finding(kernel)["yarn"]
    assert lifted == {"yarn.scheduler.capacity.root.etl.max-parallel-apps": "1"}
    assert kernel.value(f"ta.attach().what_if(yarn={lifted}).grant.executors") == 1

    lab.set_queues(queues(QUEUES) | lifted)
    wait_for(lambda: lab.applications()[0]["runningContainers"] == 2, "the interrupted start")
    wait_for(lambda: first_finding(kernel)["id"] == "abandoned-start", "its finding")
    lab.kill(waiting["id"])

    def starts():
        with contextlib.suppress(CellError):
            return kernel.value("start('etl').range(5).count()") == 5

    wait_for(starts, "a new session")
