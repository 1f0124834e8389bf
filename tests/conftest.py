"""Skips for absent tools, and what every test shares."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tools import quick_java

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
quick_java.use()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

NEEDS = {"lab": ("java", "mvn"), "spark": ("java",), "browser": ("chromium",)}
give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    marks = {mark.name for mark in item.iter_markers()}
    absent = sorted({tool for mark in marks for tool in NEEDS.get(mark, ()) if not shutil.which(tool)})
    if marks & {"lab", "spark"} and not importlib.util.find_spec("pyspark"):
        absent.append("pyspark")
    if absent:
        give_up(f"needs {' and '.join(absent)}")


@pytest.fixture(autouse=True)
def patience(request, monkeypatch):
    """A real server that has just started, on cores that other tests keep busy, may take long to answer."""
    if request.node.get_closest_marker("lab") or request.node.get_closest_marker("spark"):
        monkeypatch.setattr("tuning_assistant.sources.io.http.BUDGET_SECONDS", 60)


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    """No test reads or fills the user's own cache and history."""
    os.environ.update({name: str(tmp_path_factory.mktemp("home")) for name in ("XDG_CACHE_HOME", "XDG_DATA_HOME")})


@pytest.fixture(scope="session")
def shared():
    """Public files and small inputs, kept beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "corpus").is_dir():
        give_up("needs the public corpus in ../shared/corpus")
    return folder


@pytest.fixture(scope="session")
def corpus(shared):
    """Public event logs, REST replies and configuration files."""
    return shared / "corpus"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    """A real local session with three slots, in the tests' own process."""
    from pyspark.sql import SparkSession

    conf = {
        "spark.master": "local[3]",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.port": "0",
        "spark.ui.showConsoleProgress": "false",
        "spark.ui.retainedTasks": "100",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "true",
        "spark.eventLog.compression.codec": "lz4",
        "spark.eventLog.dir": tmp_path_factory.mktemp("events").as_uri(),
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.hadoop.fs.s3a.secret.key": "hunter2",
        "spark.pyspark.python": sys.executable,
    }
    session = SparkSession.builder.config(map=conf).getOrCreate()
    yield session
    session.stop()
    # The JVM would keep these settings for the next test's session.
    gateway = type(session.sparkContext)._gateway
    gateway.shutdown()
    gateway.proc.stdin.close()
    gateway.proc.wait()
    type(session.sparkContext)._gateway = type(session.sparkContext)._jvm = None
