"""Pasted commands and code against what a real shell and a real Spark make of them. One JVM serves them all."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tuning_assistant as ta
from tuning_assistant.sources.pasted import read_text
from tuning_assistant.spark.keys import spark_keys

pytestmark = pytest.mark.spark

DEFAULTS = r"""
spark.driver.host 127.0.0.1
spark.ui.enabled = False
spark.driver.memory 512m
spark.executor.cores 2
spark.executor.cores:3
spark.executor.instances 5
spark.executor.memory   1g
spark.locality.wait \
    7s
spark.yarn.tags C:\\data # not a comment
"""
COMMAND = """\
spark-submit --master 'local[1]' --driver-memory 900m --conf spark.driver.memory=600m \\
  --executor-memory 2g --conf spark.executor.instances=6 job.py --executor-cores 9
"""
CODE = """
spark = (
    SparkSession.builder.config("spark.executor.memory", "3g").config("spark.driver.memory", "4g")
    .config("spark.sql.shuffle.partitions", 7).getOrCreate()
)
again = SparkSession.builder.config("spark.executor.instances", 8).config("spark.sql.shuffle.partitions", 9)
spark = again.getOrCreate()
"""
OPTIONS = [
    "--num-executors 3 --conf spark.executor.instances=4 --queue=etl",
    "--conf spark.executor.cores=4 --executor-cores 2 --executor-cores 3 -c spark.a.b=1 -c spark.a.b=2",
    r"""--conf "spark.yarn.tags=x  \"y\" \$z" -c 'spark.yarn.queue=$HOME;#' -c spark.ui.view.acls=a\ b#c=d""",
    "--conf executor.memory=8g --conf yarn.scheduler.maximum-allocation-mb=1 --name 'a b'",
    "--deploy-mode cluster --driver-memory 2g --conf spark.driver.memory=3g",
    "--conf spark.executor.memory=8GB --conf spark.speculation=True --conf spark.network.timeout=600",
    "--conf spark.executor.heartbeatInterval=119s",
    "--conf spark.executor.heartbeatInterval=120s",
    "--conf spark.executor.heartbeatInterval=300s --conf spark.network.timeout=301",
    "--conf spark.executor.extraJavaOptions=-Xmx4g",
    "--conf spark.executor.extraJavaOptions=-Dspark.a=b",
    "--conf spark.executor.extraJavaOptions=-Xss4m -Dzone=UTC",
    "--conf spark.executor.cores = 4",
    "--conf spark.sql.ansi.enabled=on",
    "--conf spark.sql.parquet.int64AsTimestampMillis=true",
    "--conf spark.sql.parquet.int64AsTimestampMillis=false",
    "--executor-memory 1.5g",
    "--executor-memory 8gib",
    "--executor-cores 0",
    "--num-executor 4",
    "--deploy-mode batch",
    "--master yarn-cluster",
]
PROBE = """
import json, sys
jvm, context = spark._jvm, spark.sparkContext._jsc.sc()

def submitted(words):
    try:
        arguments = jvm.org.apache.spark.deploy.SparkSubmitArguments(jvm.PythonUtils.toSeq(words), no_environment)
        conf = jvm.org.apache.spark.deploy.SparkSubmit().prepareSubmitEnvironment(arguments, none)._3()
        conf.validateSettings()
        settings = {pair._1(): pair._2() for pair in conf.getAll()}
        session = jvm.org.apache.spark.sql.internal.SQLConf()
        for key, value in settings.items():
            session.setConfString(key, value) if key.startswith("spark.sql.") else None
        return settings
    except Exception as error:
        return str(error)

seen = {pair._1(): pair._2() for pair in context.conf().getAll()}
seen["spark.sql.shuffle.partitions"] = spark.conf.get("spark.sql.shuffle.partitions")
options = jvm.java.lang.management.ManagementFactory.getRuntimeMXBean().getInputArguments().toString()
seen["spark.driver.memory"] = options.split("-Xmx")[1].split(",")[0]
declared = [row._1() for row in jvm.PythonSQLUtils.listRuntimeSQLConfigs()]
for key in jvm.System.getProperties().stringPropertyNames().toArray():
    jvm.System.clearProperty(key) if key.startswith("spark.") else None
no_environment, none = jvm.PythonUtils.toScalaMap({"HADOOP_CONF_DIR": "."}), jvm.scala.Option.empty()
commands = [submitted(words) for words in json.load(open("words.json"))]
json.dump({"seen": seen, "commands": commands, "declared": declared}, open("result.json", "w"))
"""


def whole(options):
    return f"spark-submit --master yarn {options} --class Main local:/app.jar --num-executors 99"


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pasted")
    home = Path(importlib.util.find_spec("pyspark").origin).parent
    printed = [whole(options).replace("spark-submit", r"printf '%s\0'") for options in OPTIONS]
    words = [subprocess.check_output(["bash", "-c", line], text=True).split("\0")[:-1] for line in printed]
    (folder / "words.json").write_text(json.dumps(words))
    (folder / "spark-defaults.conf").write_text(DEFAULTS)
    (folder / "job.py").write_text(f"from pyspark.sql import SparkSession\n{CODE}{PROBE}")
    environ = {"SPARK_HOME": str(home), "SPARK_CONF_DIR": str(folder), "HADOOP_CONF_DIR": str(folder)}
    environ |= {"PATH": f"{home}/bin:{os.environ['PATH']}", "PYSPARK_PYTHON": sys.executable}
    subprocess.run(["bash", "-c", COMMAND], cwd=folder, env=os.environ | environ, check=True, timeout=180)
    return json.loads((folder / "result.json").read_text())


def test_code_command_line_and_defaults_file_rank_as_in_spark(real):
    conf = read_text(f"{DEFAULTS}\n{COMMAND}\n{CODE}").conf
    del conf["spark.yarn.isPython"]
    assert len(conf) == 10
    assert {key: value.lower() for key, value in conf.items()} == {key: real["seen"][key].lower() for key in conf}


@pytest.mark.parametrize("number", range(len(OPTIONS)), ids=OPTIONS)
def test_a_command_is_read_or_refused_as_spark_submit_does(real, number):
    text, result = whole(OPTIONS[number]), real["commands"][number]
    refusals = [each for each in ta.explain(text) if each.id == "invalid-setting" or each.severity == "critical"]
    assert bool(refusals) == isinstance(result, str), result
    if not refusals:
        conf = read_text(text).conf
        assert {key: value.lower() for key, value in conf.items()} == {key: result[key].lower() for key in conf}
        filled = {
            "spark.app.name",
            "spark.app.submitTime",
            "spark.jars",
            "spark.submit.pyFiles",
            "spark.submit.deployMode",
        }
        assert result.keys() - conf.keys() <= filled


def test_the_table_of_keys_has_every_sql_setting_that_spark_lists(real):
    assert len(real["declared"]) > 100
    assert set(real["declared"]) <= spark_keys().keys()
