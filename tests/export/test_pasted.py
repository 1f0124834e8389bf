"""Exports of a plan that began as pasted text."""

import json

import javaproperties
import pytest

import tuning_assistant as ta

HEAP = "spark.executor.memory"
LIVY = '%%configure -f\n{"executorMemory": "4g", "proxyUser": "etl", "jars": ["s3://bucket/a.jar"]}'
GCLOUD = f"gcloud dataproc jobs submit pyspark job.py --cluster=etl --properties={HEAP}=4g"


def plan_of(text):
    return ta.explain(text)._tuner().what_if({HEAP: "8g"})


@pytest.mark.parametrize(
    ("text", "name"),
    [(LIVY, "configure"), (GCLOUD, "gcloud"), ("spark-submit --executor-memory 4g --class a.B a.jar", "spark-submit")],
)
def test_it_comes_back_in_its_own_form_and_says_to_keep_the_rest(text, name, capsys):
    plan = plan_of(text)
    assert plan.export() == plan.export(name)
    assert "Keep the pasted text's other options" in plan.export() + "".join(capsys.readouterr())


def test_the_line_of_code_that_would_undo_the_plan_is_named():
    text = plan_of(f'import os\nSparkSession.builder.config("{HEAP}", "4g").getOrCreate()').export("spark-submit")
    assert f"{HEAP} on line 2" in " ".join(text.replace("#", "").split())


def test_an_operators_argument_is_said_to_win_over_its_conf(capsys):
    plan_of('SparkSubmitOperator(task_id="a", application="a.py", executor_memory="4g")').export("json")
    assert f"remove the one for {HEAP} on line 1" in "".join(capsys.readouterr())


def test_a_jobs_properties_keep_its_driver_in_the_cluster():
    exported = json.loads(plan_of(f"{GCLOUD},spark.submit.deployMode=cluster").export("json"))
    assert exported == {"spark.submit.deployMode": "cluster", HEAP: "8g"}


def test_one_jobs_way_of_overwriting_does_not_become_everyones():
    mode = "spark.sql.sources.partitionOverwriteMode"
    text = ta.describe(conf={mode: "dynamic", "spark.executor.cores": 2}).what_if({HEAP: "8g"}).export("spark-defaults")
    assert javaproperties.loads(text) == {HEAP: "8g", "spark.executor.cores": "2"} and mode in text


def test_one_jobs_speculation_and_class_path_do_not_become_everyones():
    conf = {"spark.speculation": "true", "spark.driver.extraClassPath": "/opt/mine.jar"}
    text = ta.describe(conf=conf).what_if({HEAP: "8g"}).export("spark-defaults")
    assert javaproperties.loads(text) == {HEAP: "8g"} and "mine.jar" in text


@pytest.mark.parametrize("format", ["builder", "snippet", "spark-submit", "spark-defaults"])
def test_an_export_warns_of_a_misspelt_key(format):
    assert "is not a Spark setting" in ta.demo("idle-queue").what_if({"spark.executor.memroy": "8g"}).export(format)


def test_a_queue_without_its_root_and_a_node_in_gib_are_refused():
    with pytest.raises(ta.TuningError, match="Write root"):
        ta.demo("idle-queue").what_if(yarn={"yarn.scheduler.capacity.reports.maximum-capacity": 100})
    with pytest.raises(ta.TuningError, match="write 32768"):
        ta.Node(8, 32)
