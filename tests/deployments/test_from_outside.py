"""A real cluster-mode job and its queue, seen from outside a pair that turns anonymous callers away."""

import importlib.metadata

import msgspec
import pytest
import requests

import tuning_assistant as ta
from tests.deployments.pair import Pair
from tools.lab.cluster import wait_for
from tools.lab.config import LabNode, queues
from tuning_assistant.errors import TuningError
from tuning_assistant.render.notes import worded
from tuning_assistant.snapshot.cluster import Resources
from tuning_assistant.sources.discovery import resource_manager_urls, spark_ui_urls
from tuning_assistant.sources.folder import describe
from tuning_assistant.sources.io.http import Endpoint
from tuning_assistant.sources.remote_application import connect

pytestmark = pytest.mark.lab
SECRET = "planted-hunter2"
JOB = """\
import pathlib, sys, time
from pyspark import SparkContext

context = SparkContext()
context.parallelize(range(3), 3).count()
pathlib.Path(sys.argv[1]).write_text(context.applicationId)
time.sleep(600)
"""
QUEUES = {"root.queues": "default,etl", "root.default.capacity": 25, "root.etl.capacity": 75}


@pytest.fixture(scope="module")
def lab():
    core = {"hadoop.http.authentication.simple.anonymous.allowed": "false"}
    with Pair([LabNode(8192, 8)], queues(QUEUES), core=core) as lab:
        yield lab


@pytest.fixture(scope="module")
def app_id(lab):
    script, done = lab.folder / "job.py", lab.folder / "done"
    script.write_text(JOB)
    env = lab.spark_env(
        {
            "spark.driver.memory": "700m",
            "spark.executor.memory": "600m",
            "spark.executor.instances": 1,
            "spark.yarn.submit.waitAppCompletion": "false",
            "spark.hadoop.fs.azure.account.key.store": SECRET,
        }
    )
    submit = f"{env['SPARK_HOME']}/bin/spark-submit"
    lab.run("submit", [submit, "--deploy-mode", "cluster", "--queue", "etl", script, done], env)
    return wait_for(lambda: done.exists() and done.read_text(), "the job to run")


def change(lab, method, path, body=None):
    url = f"{lab.url}/ws/v1/cluster/{path}"
    reply = requests.request(method, url, params={"user.name": "lab"}, json=body, timeout=30)
    reply.raise_for_status()
    return reply


def test_simple_authentication_is_answered(lab):
    assert lab.request(f"{lab.url}/ws/v1/cluster/metrics").status_code == 401
    assert Endpoint("the ResourceManager", [lab.url]).get("/ws/v1/cluster/metrics")["clusterMetrics"]["totalMB"] == 8192


def test_a_queue_alone_given_only_the_standby(lab):
    pasted = lab.urls["rm1"].removeprefix("http://") + "/cluster/apps/"
    snapshot = connect(pasted, queue="etl", user="analyst", conf={"spark.executor.memory": "2G"})
    assert (snapshot.user, snapshot.app_id, snapshot.workload) == ("analyst", None, None)
    assert snapshot.conf["spark.executor.memory"] == "2G"
    etl = next(queue for queue in snapshot.cluster.queues if queue.path == "root.etl")
    assert etl.quota("").reported.guaranteed.memory_mb == 6144


def test_mistaken_names_are_told(lab):
    with pytest.raises(TuningError, match=r"elt.*root\.etl"):
        connect(lab.url, queue="elt")
    with pytest.raises(TuningError, match="knows no application_1_0001"):
        connect(lab.url, app_id="application_1_0001")


def test_the_folder_describes_the_cluster_that_runs_from_it(lab):
    running = connect(lab.url, queue="etl").cluster
    described = describe(lab.folder / "node-0" / "conf").cluster
    assert [node.total for node in described.nodes] == [node.total for node in running.nodes] == [Resources(8192, 8)]
    assert (described.minimum, described.maximum) == (running.minimum, running.maximum)


def test_a_cluster_mode_job_through_the_proxy(lab, app_id):
    snapshot = connect(lab.urls["rm1"], app_id=app_id)
    reported = lab.get(f"apps/{app_id}")["app"]
    assert snapshot.missing == ()
    assert (snapshot.source, snapshot.app_id, snapshot.user) == ("application", app_id, reported["user"])
    assert snapshot.queue.endswith("etl")
    assert snapshot.spark_version == importlib.metadata.version("pyspark")
    assert snapshot.conf["spark.submit.deployMode"] == "cluster"
    assert snapshot.conf["spark.driver.memory"] == "700m"
    assert snapshot.conf["spark.yarn.isPython"] == "true"
    assert [app.used.memory_mb for app in snapshot.cluster.applications] == [reported["allocatedMB"]]
    assert len(snapshot.workload.stages) == 1
    assert SECRET.encode() not in msgspec.json.encode(snapshot)


def test_sparks_own_settings_lead_to_the_pair(lab, app_id):
    url = f"{lab.url}/proxy/{app_id}/api/v1/applications/{app_id}/1/environment"
    conf = dict(lab.request(url, params={"user.name": "lab"}).json()["sparkProperties"])
    for name, urls, path in (
        ("the ResourceManager", resource_manager_urls({}, conf), f"/ws/v1/cluster/apps/{app_id}"),
        ("the Spark UI", spark_ui_urls(conf, None), "/api/v1/applications"),
    ):
        assert len(urls) == 2
        assert app_id in str(Endpoint(name, urls).get(path))


def test_a_waiting_and_then_finished_application(lab, app_id):
    waiting = change(lab, "POST", "apps/new-application").json()["application-id"]
    too_large_now = {"memory": 8192, "vCores": 1}
    submission = {"application-id": waiting, "application-type": "SPARK", "queue": "default", "resource": too_large_now}
    change(lab, "POST", "apps", submission | {"am-container-spec": {"commands": {"command": "true"}}})
    wait_for(lambda: lab.get(f"apps/{waiting}")["app"]["state"] == "ACCEPTED", "the application to wait")
    snapshot = connect(lab.url, app_id=waiting)
    assert snapshot.workload is None
    assert len(snapshot.cluster.applications) == 2
    assert ["has not started" in line for line in worded(snapshot.missing)] == [True]
    assert "--deploy-mode YOUR_DEPLOY_MODE" in ta.Tuner(snapshot).what_if({}).export("spark-submit")

    change(lab, "PUT", f"apps/{waiting}/state", {"state": "KILLED"})
    wait_for(lambda: lab.get(f"apps/{waiting}")["app"]["state"] == "KILLED", "the application to end")
    snapshot = connect(lab.url, app_id=waiting)
    assert [app.id for app in snapshot.cluster.applications] == [app_id]
    assert ["has ended" in line for line in worded(snapshot.missing)] == [True]
