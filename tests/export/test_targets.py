"""Each format, as its target reads it. test_real_consumers.py has the ones that need Java."""

import ast
import io

import javaproperties
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.core.inputtransformer2 import TransformerManager
from msgspec.structs import replace

import tuning_assistant as ta
from tests.export.consumers import (
    CAPACITY,
    HOSTILE,
    gcloud_properties,
    jdbc_settings,
    limited,
    livy_request,
    shell_calls,
)
from tuning_assistant.export import FORMATS
from tuning_assistant.snapshot.facts import Session, Snapshot

QUICK = [name for name, format in FORMATS.items() if format.is_quick]
FACTOR = {f"{CAPACITY}root.etl.user-limit-factor": 2}
ENGINE = "kyuubi_USER_SPARK_SQL_reporting_default_0b1c2d3e-0000-4000-8000-000000000001"


def seen_from_outside(**conf):
    conf = {key.replace("_", "."): value for key, value in conf.items()}
    conf = {"spark.master": "yarn", "spark.executor.memory": "24g"} | conf
    return ta.Tuner(Snapshot(source="application", conf=conf, app_id="application_1_0007", user="reporting"))


def properties(text):
    return javaproperties.load(io.StringIO(text))


@settings(max_examples=30)
@given(st.text(max_size=12).map(lambda text: f"{text}{HOSTILE}".strip()))
def test_text_stays_text_in_a_properties_file_and_in_json(text):
    plan = ta.describe().what_if({"spark.app.name": text, "spark.a b=c": "7"})
    expected = {"spark.app.name": text, "spark.a b=c": "7"}
    assert properties(plan.export("spark-defaults")) == expected
    assert livy_request(plan.export("configure")) == {"conf": expected}
    assert properties(plan.export("kyuubi"))["___YOUR_USER___.spark.app.name"] == text


def test_a_properties_file_escapes_only_what_it_must():
    text = ta.describe().what_if({"spark.files": "hdfs://b#c=d"}).export("spark-defaults")
    assert "spark.files hdfs://b#c=d" in text.splitlines()


@pytest.mark.parametrize(
    ("value", "start"), [("plain", "spark."), ("a.jar,b.jar", "^#^"), ("a.zip#env,b", "^;^"), (HOSTILE, "^#0;^")]
)
def test_gcloud_gets_a_delimiter_that_no_value_holds(tmp_path, value, start):
    job, cluster = shell_calls(ta.describe().what_if({"spark.files": value}).export("gcloud"), tmp_path)
    assert job[-1].startswith(f"--properties={start}")
    assert gcloud_properties(job) == {"spark.files": value}
    assert gcloud_properties(cluster) == {"spark:spark.files": value}


def test_gclouds_cluster_form_has_the_administrators_keys_under_their_files(tmp_path):
    yarn = FACTOR | {"yarn.scheduler.minimum-allocation-mb": 512, "yarn.nodemanager.resource.cpu-vcores": 32}
    plan = limited(spark_app_name="Nightly").what_if({"spark.executor.cores": 2}, yarn=yarn, workers=6)
    job, cluster = shell_calls(plan.export("gcloud"), tmp_path)
    assert job[:5] == ["gcloud", "dataproc", "jobs", "submit", "pyspark"]
    assert gcloud_properties(job) == {
        "spark.executor.instances": "20",
        "spark.executor.cores": "2",
        "spark.yarn.queue": "etl",
    }
    assert "--num-workers=6" in cluster
    assert (
        gcloud_properties(cluster).items()
        >= {
            "spark:spark.executor.instances": "20",
            "spark:spark.executor.cores": "2",
            f"capacity-scheduler:{CAPACITY}root.etl.user-limit-factor": "2",
            "yarn:yarn.scheduler.minimum-allocation-mb": "512",
            "yarn:yarn.nodemanager.resource.cpu-vcores": "32",
        }.items()
    )


def test_gcloud_submits_a_jar_as_one_and_keeps_cluster_mode(tmp_path):
    job, cluster = shell_calls(
        seen_from_outside(spark_submit_deployMode="cluster").what_if({}).export("gcloud"), tmp_path
    )
    assert job[4] == "spark"
    assert gcloud_properties(job) == {"spark.submit.deployMode": "cluster", "spark.executor.memory": "24g"}
    assert gcloud_properties(cluster) == {"spark:spark.executor.memory": "24g"}


def test_configure_stays_a_cell_magic_and_what_it_needs_is_said_beside_it(capsys):
    cell = limited().what_if({"spark.submit.deployMode": "cluster"}, yarn=FACTOR, workers=6).export("configure")
    assert TransformerManager().transform_cell(cell).startswith("get_ipython().run_cell_magic('configure', '-f', '{")
    request = livy_request(cell)
    first, second, third, *_ = capsys.readouterr().err.splitlines()
    assert first.startswith("Needs an administrator first")
    assert second.startswith("Needs 6 workers first")
    assert "spark.submit.deployMode" in third
    assert "spark.submit.deployMode" not in request["conf"]
    assert request["queue"] == "etl"


def test_configure_hands_back_nothing_that_livy_or_an_earlier_cell_added():
    conf = {
        "spark.master": "yarn",
        "spark.livy.spark_major_version": "3",
        "spark.yarn.tags": "livy-session-4-ab12cd34",
        "spark.jars": "file:///usr/lib/livy/rsc-jars/livy-api.jar",
        "spark.executor.cores": "4",
    }
    tuner = ta.Tuner(Snapshot(source="session", conf=conf, session=Session(own_keys=tuple(conf), hive=True)))
    plan = tuner.what_if({"spark.executor.memory": "8g"})
    assert list(livy_request(plan.export())["conf"]) == [
        "spark.executor.cores",
        "spark.executor.memory",
    ]


def test_kyuubi_gives_the_users_defaults_and_a_url_for_a_new_engine(tmp_path):
    engine = seen_from_outside(spark_app_name=ENGINE, spark_executor_cores="4")
    text = engine.what_if({"spark.executor.memory": "8g"}).export()
    assert properties(text)["___reporting___.spark.executor.memory"] == "8g"
    assert "kill" not in text
    (call,) = shell_calls(text, tmp_path)
    kyuubi, spark = jdbc_settings(call)
    assert call[:3] == ["beeline", "-n", "reporting"]
    assert spark == {"spark.executor.cores": "4", "spark.executor.memory": "8g"}
    (other,) = shell_calls(engine.what_if({"spark.executor.memory": "9g"}).export(), tmp_path)
    assert list(kyuubi) == ["kyuubi.engine.share.level.subdomain"]
    assert jdbc_settings(other)[0] != kyuubi


@pytest.mark.parametrize(
    ("changes", "keys"),
    [
        ({"spark.sql.shuffle.partitions": 50}, []),
        ({"spark.kyuubi.engine.share.level": "CONNECTION"}, ["kyuubi.engine.share.level"]),
        ({"spark.kyuubi.engine.pool.size": 3}, ["kyuubi.engine.pool.size", "kyuubi.engine.pool.name"]),
    ],
)
def test_kyuubi_names_a_subdomain_only_where_one_is_needed_and_allowed(tmp_path, changes, keys):
    text = seen_from_outside(spark_app_name=ENGINE).what_if(changes).export()
    assert list(jdbc_settings(*shell_calls(text, tmp_path))[0]) == keys
    assert "___.spark.kyuubi" not in text


def test_a_url_leaves_out_what_the_driver_would_split(tmp_path):
    safe = "a b#c?d%41 $(touch x) 'é'"
    text = ta.describe(user=HOSTILE).what_if({"spark.jars": safe, "spark.files": HOSTILE}).export("kyuubi")
    assert jdbc_settings(*shell_calls(text, tmp_path))[1] == {"spark.jars": safe}
    assert "cannot carry spark.files" in text


@pytest.mark.parametrize("name", ["builder", "spark-submit", "spark-defaults", "gcloud"])
def test_kyuubis_keys_go_only_to_kyuubi(name):
    text = seen_from_outside(spark_app_name=ENGINE).what_if({"kyuubi.engine.pool.size": 3}).export(name)
    assert "Only a Kyuubi server reads" in text
    assert all(line.startswith("#") for line in text.splitlines() if "pool.size" in line)


@pytest.mark.parametrize("name", ["spark-submit", "spark-defaults", "gcloud", "configure", "kyuubi"])
def test_none_writes_sparks_default_or_says_that_it_cannot(name, capsys):
    tuner = limited(spark_executor_memory="8g", spark_executor_memoryOverhead="2g", spark_default_parallelism=9)
    unset = dict.fromkeys(["spark.executor.memoryOverhead", "spark.default.parallelism"])
    words = " ".join((tuner.what_if(unset).export(name) + capsys.readouterr().err).replace("#", " ").split())
    assert "819m" in words
    assert "cannot unset spark.default.parallelism" in words
    assert "None" not in words


@pytest.mark.parametrize("name", QUICK)
def test_what_others_must_do_comes_first(name):
    for change, need in (({"yarn": FACTOR}, "an administrator"), ({"workers": 8}, "8 workers")):
        plan = limited().what_if({}, **change)
        opening = " ".join([*FORMATS[name].caveats(plan._prediction), plan.export(name)])
        assert opening.lstrip("#<!- \n").startswith(f"Needs {need} first")


def test_the_default_format_suits_the_source():
    def is_default(tuner, name):
        return tuner.what_if({}).export() == tuner.what_if({}).export(name)

    assert is_default(seen_from_outside(spark_app_name=ENGINE, spark_submit_deployMode="cluster"), "kyuubi")
    assert is_default(seen_from_outside(spark_yarn_tags="livy-session-4-ab12cd34"), "configure")
    batch = seen_from_outside(spark_yarn_tags="livy-batch-4-ab12cd34", spark_submit_deployMode="cluster")
    assert is_default(batch, "spark-submit")
    engine_named = replace(seen_from_outside(spark_app_name=ENGINE)._predictor.snapshot, session=Session())
    assert is_default(ta.Tuner(engine_named), "builder")


def test_under_spark_connect_the_cell_sets_what_it_can_and_stops_nothing():
    tuner = ta.Tuner(Snapshot(source="session", conf={}, session=Session(connect=True)))
    cell = tuner.what_if({"spark.executor.memory": "8g", "spark.sql.shuffle.partitions": 50}).export()
    assert "#   --conf spark.executor.memory=8g" in cell
    assert '_session.conf.set("spark.sql.shuffle.partitions", "50")' in cell
    assert "stop" not in cell
    assert "SparkContext" not in cell


def test_an_engine_of_a_pool_stays_in_a_pool(tmp_path):
    pooled = seen_from_outside(spark_app_name=ENGINE.replace("default", "engine-pool-2"))
    kyuubi, _ = jdbc_settings(*shell_calls(pooled.what_if({"spark.executor.cores": 2}).export(), tmp_path))
    assert kyuubi.pop("kyuubi.engine.pool.name").startswith("tuned-")
    assert kyuubi == {"kyuubi.engine.pool.size": "3"}
    no_pool = pooled.what_if({"kyuubi.engine.pool.size": None}).export()
    assert properties(no_pool)["___reporting___.kyuubi.engine.pool.size"] == "-1"


@pytest.mark.parametrize("name", sorted(set(QUICK) - {"builder"}))
def test_no_export_for_another_run_carries_this_runs_master_name_or_tags(name):
    conf = {"spark.master": "local[7]", "spark.app.name": "Tuesday", "spark.yarn.tags": "dataproc_job_1234"}
    tuner = ta.Tuner(Snapshot(source="session", conf=conf, session=Session(own_keys=tuple(conf))))
    text = tuner.what_if({"spark.executor.cores": 2}).export(name)
    assert not any(value in text for value in conf.values())


def test_the_snippet_is_one_chain_of_public_calls_with_a_comment_on_each_setting():
    plan = ta.demo().recommend()
    text = plan.export("snippet")
    attributes = {node.attr for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Attribute)}
    assert attributes <= {"builder", "config", "enableHiveSupport", "getOrCreate"}
    assert all("  # " in line for line in text.splitlines() if ".config(" in line)
    assert all(reason in text for reason in plan.reasons.values())


def test_a_url_leaves_out_what_only_kyuubis_server_reads(tmp_path):
    text = seen_from_outside(spark_app_name=ENGINE).what_if({"kyuubi.engine.doAs.enabled": "false"}).export()
    assert properties(text)["___reporting___.kyuubi.engine.doAs.enabled"] == "false"
    assert "kyuubi.engine.doAs.enabled" not in jdbc_settings(*shell_calls(text, tmp_path))[0]


def test_a_pools_threshold_is_set_for_the_whole_kyuubi_server():
    plan = ta.demo("idle-queue").what_if({"kyuubi.engine.pool.size": 12, "kyuubi.engine.pool.size.threshold": 12})
    lines = plan.export("kyuubi").splitlines()
    assert plan.engines.wanted == 12
    assert [line for line in lines if "threshold=" in line] == ["kyuubi.engine.pool.size.threshold=12"]
    with pytest.raises(ta.TuningError, match="1 to 32"):
        ta.demo("idle-queue").what_if({"kyuubi.engine.pool.size.threshold": 33})


def test_one_jobs_choices_do_not_become_a_clusters_defaults():
    own = {
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.autoBroadcastJoinThreshold": "-1",
        "spark.sql.session.timeZone": "UTC",
    }
    tuner = ta.describe(conf=own | {"spark.executor.cores": "2"})
    lines = tuner.what_if({"spark.executor.memory": "3g"}).export("spark-defaults").splitlines()
    assert {line.split()[0] for line in lines if line.startswith("spark.")} == {
        "spark.executor.memory",
        "spark.executor.cores",
    }
