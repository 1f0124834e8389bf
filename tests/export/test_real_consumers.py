"""Exports in the hands of spark-submit, Java's parsers, a kernel and a ResourceManager."""

import getpass
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import pytest

import tuning_assistant as ta
from tests.export.consumers import CAPACITY, HOSTILE, hadoop_keys, limited, shell_calls
from tools.lab import Lab, LabNode, queues
from tools.lab.cluster import wait_for
from tools.lab.config import HOST
from tools.lab.holdings import settled_holding
from tools.lab.notebook import Kernel

# Runs under spark-submit. It asks the JVM what it was given, and lends Spark's, Hive's and Hadoop's parsers.
READER = """
import json, sys
from pyspark import SparkContext

SparkContext._ensure_initialized()
gateway, jvm = SparkContext._gateway, SparkContext._jvm
defaults_file, url, xml_file = sys.argv[1:]

def array(kind, item):
    items = gateway.new_array(kind, 1)
    items[0] = item
    return items

parse_url = jvm.Class.forName("org.apache.hive.jdbc.Utils").getDeclaredMethod(
    "parseURL", array(jvm.Class, jvm.Class.forName("java.lang.String"))
)
parse_url.setAccessible(True)
connection = parse_url.invoke(None, array(jvm.Object, url))
loaded = jvm.org.apache.spark.util.Utils.getPropertiesFromFile(defaults_file)
hadoop = jvm.org.apache.hadoop.conf.Configuration(False)
hadoop.addResource(jvm.org.apache.hadoop.fs.Path(xml_file))
print(json.dumps({
    "spark": {pair._1(): pair._2() for pair in jvm.org.apache.spark.SparkConf().getAll()},
    "kyuubi": dict(jvm.scala.collection.JavaConverters.mapAsJavaMap(loaded)),
    "url": {**connection.getHiveConfs(), **connection.getHiveVars()},
    "hadoop": dict(hadoop.getValByRegex(".")),
}))
"""


def with_spark_submit(env):
    home = env.get("SPARK_HOME") or Path(pytest.importorskip("pyspark").__file__).parent
    return {**env, "PATH": f"{home}/bin{os.pathsep}{env['PATH']}", "PYSPARK_PYTHON": sys.executable}


@pytest.mark.spark
def test_spark_hive_and_hadoop_read_what_was_meant(tmp_path):
    in_url = "a b#c?d%41 $(touch x) 'é'"
    defaults = {"spark.modify.acls": HOSTILE, "spark.executor.memoryOverhead": "2g", "spark.executor.cores": "3"}
    (tmp_path / "spark-defaults.conf").write_text(ta.describe().what_if(defaults).export("spark-defaults"))
    kyuubi = (
        ta.describe(user="an a").what_if({"spark.ui.view.acls": in_url, "spark.admin.acls": HOSTILE}).export("kyuubi")
    )
    (tmp_path / "kyuubi-defaults.conf").write_text(kyuubi)
    (empty := tmp_path / "empty").mkdir()
    (beeline,) = shell_calls(kyuubi, empty)
    yarn = {f"{CAPACITY}root.etl.user-limit-factor": "2", f"{CAPACITY}root.etl.acl_submit_applications": "<a>&--é"}
    (tmp_path / "change.xml").write_text(limited().what_if({}, yarn=yarn).export("admin"), encoding="utf-8")
    (tmp_path / "reader.py").write_text(READER)

    changes = {"spark.app.name": HOSTILE, "spark.executor.memory": "8g", "spark.executor.memoryOverhead": None}
    changes["spark.master"] = "local[1]"
    arguments = ["reader.py", "kyuubi-defaults.conf", beeline[-1].replace("YOUR_KYUUBI_HOST", HOST), "change.xml"]
    command = ta.describe(conf={"spark.executor.memoryOverhead": "2g"})
    command = command.what_if(changes).export("spark-submit").replace("YOUR_APPLICATION", shlex.join(arguments))
    env = with_spark_submit({**os.environ, "SPARK_CONF_DIR": str(tmp_path), "LC_ALL": "C.UTF-8"})
    done = subprocess.run(["bash", "-c", command], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr

    read = json.loads(done.stdout.splitlines()[-1])
    assert read["spark"].items() >= (defaults | changes | {"spark.executor.memoryOverhead": "819m"}).items()
    assert (
        read["kyuubi"].items()
        >= {"___an a___.spark.ui.view.acls": in_url, "___an a___.spark.admin.acls": HOSTILE}.items()
    )
    assert read["url"].pop("kyuubi.engine.share.level.subdomain").startswith("tuned-")
    assert read["url"] == {"spark.ui.view.acls": in_url}
    assert read["hadoop"] == yarn


@pytest.mark.spark
def test_the_notebook_runs_and_applies_the_plan(tmp_path):
    conf = {"spark.master": "local[1]", "spark.ui.enabled": "false", "spark.driver.host": HOST}
    text = ta.describe(conf=conf).what_if({"spark.locality.wait": "7s", "spark.app.name": HOSTILE}).export("notebook")
    with Kernel(tmp_path, os.environ) as kernel:
        for cell in nbformat.reads(text, 4).cells:
            if cell.cell_type == "code":
                kernel.run(cell.source)
        assert kernel.value("[sc.getConf().get('spark.locality.wait'), sc.appName]") == ["7s", HOSTILE]


def submit(lab, plan):
    """Start the exported command, and return the application's id."""
    job = lab.folder / "job.py"
    job.write_text("import time, pyspark\nsc = pyspark.SparkContext()\ntime.sleep(600)\n")
    command = plan.export("spark-submit").replace("YOUR_APPLICATION", str(job))
    lab.run("job", ["bash", "-c", command], with_spark_submit(lab.spark_env()))
    return wait_for(lab.applications, "the application")[0]["id"]


def held(plan):
    return plan.grant.executors, plan.grant.used_mb, plan.grant.used_vcores


@pytest.mark.lab
@pytest.mark.slow
def test_after_a_queue_refresh_the_predicted_grant_appears():
    keys = queues({"root.queues": "etl,default", "root.etl.capacity": 20, "root.default.capacity": 80})
    with Lab([LabNode(5120, 8)], keys) as lab:
        tuner = ta.connect(lab.url, queue="etl", user=getpass.getuser())
        changes = {"spark.executor.memory": "600m", "spark.executor.instances": 3}
        today = tuner.what_if(changes)
        app_id = submit(lab, today)
        assert settled_holding(lab, app_id, 1) == held(today) == (1, 2048, 2)

        # YARN refuses this unless the export also lowers the other queue.
        wider = tuner.what_if(changes, yarn={f"{CAPACITY}root.etl.capacity": "40%"})
        lab.set_queues(keys | hadoop_keys(ElementTree.fromstring(wider.export("admin"))))
        assert settled_holding(lab, app_id, 2) == held(wider) == (2, 3072, 3)

        assert "With this change it gets the 3 executors" in " ".join(today.export("admin").split())
        lab.set_queues(keys | hadoop_keys(ElementTree.fromstring(today.export("admin"))))
        assert settled_holding(lab, app_id, 3) == (3, 4096, 4)
