"""Every form gives the same settings, however it was saved or typed."""

import html
import re

import pytest

from tests.sources.pasted.samples import FORMS, SIZES
from tuning_assistant.render.notes import sentence
from tuning_assistant.sources.pasted import read_text

MANGLED = {
    "as written": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text,
    "trailing blanks": lambda text: text.replace("\n", "  \n"),
    "tabs": lambda text: re.sub(r"(?m)^ +", "\t", text),
    "non-breaking spaces": lambda text: text.replace(" ", "\xa0"),
    "smart quotes": lambda text: re.sub(r'"([^"\n]*)"', "\u201c\\1\u201d", text),
    "long dashes": lambda text: re.sub(r"(?<= )--(?=[a-z])", "\u2013", text),
    "fence": lambda text: f"Here's what I have:\n```text\n{text}```\nAny ideas?",
    "quoted reply": lambda text: re.sub(r"(?m)^", "> ", text),
    "Slack's export": lambda text: re.sub(r"(?m)^", "&gt; ", html.escape(text, quote=False)),
    "indented": lambda text: re.sub(r"(?m)^", "    ", text),
    "CI log": lambda text: re.sub(r"(?m)^", "2026-03-01T10:00:00.1234567Z ", text),
    "Compose": lambda text: re.sub(r"(?m)^", "spark-1  | ", text),
    "Airflow": lambda text: re.sub(r"(?m)^", "[2026-03-01, 10:00:00 UTC] {bash.py:57} INFO - ", text),
    "no last newline": str.rstrip,
    "twice": lambda text: text + "\n" + text,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_its_settings_however_it_was_mangled(form):
    for name, mangle in MANGLED.items():
        snapshot = read_text(mangle(FORMS[form]))
        implied = {fact for each in snapshot.assumed for fact in each.values.get("defaults", ())}  # by a cloud
        assert {key: value for key, value in snapshot.conf.items() if f"{key}={value}" not in implied} == SIZES, name
        assert not snapshot.pasted.faults, name


@pytest.mark.parametrize("spelling", ["8G", "8gb", "8GB", "8192m", "8192M"])
def test_sizes_as_people_spell_them(spelling):
    for form, text in FORMS.items():
        settings = read_text(text.replace("8g", spelling)).settings
        assert settings.size_mb("spark.executor.memory") == 8192, form


def test_what_was_mended_is_said():
    assert "Typographic" in sentence(read_text("spark-submit \u2013num-executors 3 a.py").assumed[0])
    assert "very end of each line" in sentence(read_text("spark-submit \\ \n --num-executors 3 a.py").assumed[0])
    assert "never closed" in sentence(read_text("spark-submit --name it's --num-executors 3 a.py").assumed[0])
    assert read_text(FORMS["options alone"]).assumed == ()


def test_public_configuration_files(corpus):
    def read(name):
        return read_text((corpus / "conf" / name).read_text())

    assert read("other/compass-spark-defaults.conf").conf["spark.history.ui.port"] == "18018"
    kyuubi = read("other/kyuubi-defaults.conf").conf
    assert kyuubi["kyuubi.engine.session.initialize.sql"] == "(hidden)"
    assert read("hdp/spark2-defaults.xml").conf["spark.yarn.queue"] == "default"
    assert "spark.driver.extraLibraryPath" not in read("hdp/spark2-defaults.xml").conf  # a template
    assert read("hadoop-3.4.1/yarn-default.xml").pasted.yarn["yarn.scheduler.maximum-allocation-mb"] == "8192"
    ambari = read("hdp/scheduler-configuration.json").pasted
    assert (ambari.asked, ambari.yarn["yarn.scheduler.capacity.maximum-am-resource-percent"]) == ((), "0.35")
    dataproc = read("dataproc/clusters-describe.yaml")
    assert (dataproc.conf["spark.executor.memory"], dataproc.pasted.workers) == ("12022m", 2)
    for path in (corpus / "conf").glob("*/*"):
        assert not read_text(path.read_text()).pasted.faults, path


PLAN = """== Physical Plan ==
BroadcastNestedLoopJoin Inner BuildRight (4)
:- Scan parquet  (1)
+- BroadcastExchange (3)
   +- Scan parquet  (2)


(1) Scan parquet
Output [1]: [id#1L]
Location: InMemoryFileIndex [file:/data/points]

(2) Scan parquet
Output [1]: [top#2L]
Location: InMemoryFileIndex [file:/data/zones]

(3) BroadcastExchange
Input [1]: [top#2L]

(4) BroadcastNestedLoopJoin
Join type: Inner
Join condition: (id#1L < top#2L)
"""


@pytest.mark.parametrize("name", ["CRLF", "quoted reply", "Slack's export", "CI log", "Compose", "Airflow", "indented"])
def test_a_plan_is_the_same_behind_any_prefix(name):
    (plan,) = read_text(PLAN).pasted.plans
    assert {each.table for each in plan} >= {"points", "zones"}
    assert read_text(MANGLED[name](PLAN)).pasted.plans == (plan,)


def test_a_command_in_backticks_and_a_setting_end_where_the_sentence_goes_on():
    said = read_text("I ran `spark-submit --executor-memory 8g etl.py` and then tried --executor-memory 16g, no luck")
    assert [each.value for each in said.pasted.asked] == ["8g"]
    said = read_text("set spark.sql.shuffle.partitions=2000? or spark.executor.memoryOverhead=2g.")
    assert said.conf == {"spark.executor.memoryOverhead": "2g"}  # the first is only proposed
    said = read_text("Here: ```spark-submit --name `date +%F` --num-executors 4 a.py```")
    assert said.conf["spark.executor.instances"] == "4"


@pytest.mark.parametrize(
    "said",
    [
        *(f"set spark.my.password=hunter2xyz{rest}" for rest in ("", ". It fails", ", spark.a=1", "? or spark.a=1")),
        'set spark.my.password="hunter2xyz"',
        "I ran `sudo spark-submit --conf spark.my.password=hunter2xyz` and it failed",
    ],
)
def test_a_secret_is_hidden_in_the_log_however_its_own_line_goes_on(said):
    assert "hunter2" not in repr(read_text(f"{said}\n26/03/01 ERROR login failed with hunter2xyz"))


@pytest.mark.parametrize(
    "said",
    [
        "I ran `/opt/spark/bin/spark-submit --executor-memory 8g` and it failed",
        "After `pip list`, spark-submit --name `date +%F` --executor-memory 8g a.py",
        "set spark.sql.shuffle.partitions=2000, spark.executor.memory=8g",
        "set spark.sql.shuffle.partitions=2000 and then spark.executor.memory=8g",
        "&gt; spark-submit --name &quot;a b&quot; --executor-memory 8g a.py",
    ],
)
def test_a_setting_in_a_message_is_read_whatever_stands_before_it(said):
    assert read_text(said).conf["spark.executor.memory"] == "8g"
