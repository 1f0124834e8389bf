"""A real ResourceManager's list, a real History Server, and executors that lack the package."""

import gzip
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import tuning_assistant as ta
from tools.bench.survey import copies
from tools.lab import Lab, LabNode
from tools.lab.history_server import history_server
from tools.lab.notebook import CellError, Kernel

START = """
import tuning_assistant as ta
from pyspark.sql import SparkSession
spark = SparkSession.builder.config("spark.executor.instances", 1).config("spark.executor.cores", 2).getOrCreate()
"""


def python_without_the_package(folder):
    """Return a Python that has this one's libraries, but not the file through which it finds the checkout."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    own = next(folder.glob("lib/*/site-packages"))
    for each in Path(sysconfig.get_path("purelib")).iterdir():
        if "tuning_assistant" not in each.name:
            (own / each.name).symlink_to(each)
    return folder / "bin" / "python", own


@pytest.mark.lab
def test_executors_give_the_same_tables_as_one_process(tmp_path):
    logs, (python, libraries) = copies(tmp_path / "logs", 5), python_without_the_package(tmp_path / "bare")
    (logs / "empty").touch()
    (libraries / "cramjam").rename(tmp_path / "cramjam")
    with Lab([LabNode(4096, 4)]) as lab:
        env = lab.spark_env() | {"PYSPARK_PYTHON": str(python), "XDG_CACHE_HOME": str(tmp_path / "cache")}
        with Kernel(lab.folder, env) as kernel:
            kernel.run(START)
            kernel.run("from importlib.util import find_spec\none = spark.sparkContext.parallelize([0], 1)")
            assert kernel.value("one.map(lambda _: bool(find_spec('tuning_assistant'))).collect()") == [False]
            with pytest.raises(CellError, match="pip install cramjam"):
                kernel.run(f"ta.survey({str(logs)!r}, spark=spark)")
            (tmp_path / "cramjam").rename(libraries / "cramjam")
            assert kernel.value(f"ta.survey({str(logs)!r}, spark=spark).to_dict()") == ta.survey(logs).to_dict()
            kernel.run("spark.stop()")
        (app,), listed = lab.get("apps")["apps"]["app"], ta.survey(resource_manager=lab.url, since="1h").applications
        (later,) = lab.get("apps")["apps"]["app"]  # YARN counts on until the last container has ended
    assert list(listed.app_id) == [app["id"]]
    assert 0 < app["memorySeconds"] <= round(listed.gib_hours[0] * 1024 * 3600) <= later["memorySeconds"]


@pytest.mark.spark
@pytest.mark.slow
def test_a_history_server_gives_what_its_folder_gives(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    for each in copies(tmp_path / "packed", 3).iterdir():
        with gzip.open(each) as source, (logs / each.stem).open("wb") as target:
            shutil.copyfileobj(source, target)
    with history_server(logs, 3) as url:
        assert ta.survey(url).to_dict() == ta.survey(logs).to_dict()
