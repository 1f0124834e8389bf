"""What people do in notebooks between two runs of a cell, on a real local session."""

import os
import sys

import pytest

from tools.lab.notebook import Kernel

pytestmark = pytest.mark.spark

START = """
%load_ext tuning_assistant
import tuning_assistant as ta
from pyspark.sql import SparkSession, functions as F
from tuning_assistant.notebook.dashboard.widget import latest_dashboard
spark = SparkSession.builder.master("local[2]").config("spark.ui.port", 0).getOrCreate()
spark.conf.set("spark.sql.shuffle.partitions", 4)
spark.range(50_000).selectExpr("id", "id % 500 as k").write.parquet("rows")
rows = spark.read.parquet("rows")
grown = lambda: repr(ta.Tuner(latest_dashboard().plan._prediction.snapshot).what_if(data_scale=10))
"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("habits"), os.environ | {"PYSPARK_PYTHON": sys.executable}) as kernel:
        kernel.run(START)
        yield kernel


def tuned(kernel, name, code):
    """Return all that a cell shows."""
    printed = kernel.run(f"%%tune {name} --folder runs\n{code};")
    shown = (each["content"]["data"] for each in kernel.outputs if each["msg_type"] == "display_data")
    return printed + " ".join(data.get("text/plain", "") for data in shown)


def whys(kernel, name):
    return kernel.value(f"ta.history({name!r}, 'runs').why.tolist()")


def test_a_second_collect_of_one_dataframe_is_neither_a_gain_nor_a_baseline(kernel):
    kernel.run(make := "counts = rows.groupBy('k').count()")
    assert "skipped stages" not in tuned(kernel, "again", "counts.collect()")
    kernel.run("spark.conf.set('spark.sql.shuffle.partitions', 3)")
    assert "the later run skipped stages" in tuned(kernel, "again", "counts.collect()")
    assert "keeps its plan" in kernel.value("repr(latest_dashboard().plan)")
    assert "kept it as shuffle files" in kernel.value("grown()")
    kernel.run(make)
    assert "spark.sql.shuffle.partitions: 4 -> 3" in tuned(kernel, "again", "counts.collect()")
    _, reused, remade = whys(kernel, "again")
    assert "not compared" in reused and "spark.sql.shuffle.partitions=3" in remade and "rows" not in remade


def test_a_cache_that_the_last_run_left_is_not_taken_for_less_data(kernel):
    code = "rows.groupBy('k').agg(F.max('id')).cache().count()"
    assert "filled before" not in tuned(kernel, "left", code) and "a cache" not in kernel.value("grown()")
    second = tuned(kernel, "left", code)
    assert "later run read a cache that was filled before" in second and "less data" not in second
    assert "kept it as a cache" in kernel.value("grown()")
    kernel.run("spark.catalog.clearCache()")
    assert "earlier run read a cache" in tuned(kernel, "left", code)
    assert all("filled before" in why and "rows" not in why for why in whys(kernel, "left")[1:])


def test_a_sample_that_another_cell_takes_out_is_named_as_the_cause(kernel):
    code = "chosen.groupBy('k').agg(F.min('id')).collect()"
    kernel.run("chosen = rows.sample(0.01, seed=1)")
    tuned(kernel, "view", code)
    assert "The code takes a sample()" in kernel.value("grown()")
    told = f"kept 50,000 rows, and {kernel.value('chosen.count()')} before"
    kernel.run("chosen = rows")
    assert told in tuned(kernel, "view", code) and told in whys(kernel, "view")[1]
    assert "sample()" not in kernel.value("grown()")


def findings(kernel):
    diagnosis = "ta.Tuner(latest_dashboard().plan._prediction.snapshot).diagnose()"
    return kernel.value(f"{{each.id: each.fix for each in {diagnosis}}}")


@pytest.mark.slow
def test_a_cache_of_tiny_partitions_is_to_be_made_anew_and_not_cached_again(kernel):
    kernel.run("spark.conf.set('spark.sql.shuffle.partitions', 400)\nready = rows.groupBy('k').count().cache()")
    kernel.run("ready.count()\nspark.conf.set('spark.sql.shuffle.partitions', 4)")
    tuned(kernel, "tiny", "for least in range(3): ready.where(F.col('count') > least).count()")
    assert "which no setting changes" in findings(kernel)["tiny-tasks"] and "recomputed" not in findings(kernel)
    assert kernel.value("ready.unpersist().coalesce(4).cache().rdd.getNumPartitions()") == 4


@pytest.mark.slow
def test_a_fix_names_the_line_of_the_cell_that_would_undo_it(kernel):
    settings = "spark.conf.set('spark.sql.adaptive.enabled', {})\nspark.conf.set('spark.sql.shuffle.partitions', {})\n"
    tuned(kernel, "undone", settings.format(False, 1500) + "rows.groupBy('id').count().collect()")
    kernel.run(settings.format(True, 4))
    assert "line 3 sets spark.sql.shuffle.partitions on every run" in findings(kernel)["tiny-tasks"]
