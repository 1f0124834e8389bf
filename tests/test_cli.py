import gzip
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

import tuning_assistant as ta
from tests.advice import failure_texts
from tests.sources.eventlog.test_reader import log_text
from tuning_assistant.cli import main


@pytest.fixture
def run(capsys, monkeypatch):
    def run(*words, given=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given)))
        return main(list(map(str, words))), *capsys.readouterr()

    return run


def test_every_public_log_gives_what_the_api_gives(run, corpus):
    logs = sorted(corpus.glob("eventlogs/*/*"))
    assert len(logs) > 20
    for log in logs:
        code, out, _ = run("diagnose", log, "--json")
        assert (code, json.loads(out)) == (0, {"findings": [each.to_dict() for each in ta.load(log).diagnose()]}), log


def test_a_findings_keys_are_its_attributes():
    tuner = ta.demo("busy-nodes")
    finding, plan = tuner.diagnose()[0], tuner.recommend()
    as_json = json.loads(json.dumps(finding.to_dict(), allow_nan=False))
    assert all(as_json[key] == getattr(finding, key) for key in as_json.keys() - {"location"})
    assert as_json["location"] == vars(finding.location)
    as_json = json.loads(json.dumps(plan.to_dict(), allow_nan=False))
    assert (as_json["changes"], as_json["grant"]["executors"]) == (plan.changes, plan.grant.executors)


@pytest.mark.parametrize(
    ("demo", "level", "code"),
    [("idle-queue", "warning", 1), ("idle-queue", "critical", 0), ("killed-executors", "info", 1)],
)
def test_fail_on(run, demo, level, code):
    assert run("diagnose", "--demo", demo, "--fail-on", level)[0] == code


def test_standard_input(run):
    code, out, _ = run("explain", "-", "--json", given=failure_texts.KILLED_SPARK_3.encode("utf-8-sig"))
    assert (code, json.loads(out)["findings"][0]["id"]) == (0, "container-killed")
    assert run("diagnose", "-", given=gzip.compress(log_text()))[0] == 0
    assert run("diagnose", "-", given=b"no log")[2].startswith("tuning-assistant: Could not read standard input:")


def test_recommend_compare_and_report(run, tmp_path):
    ta.demo().save(saved := tmp_path / "run.json")
    assert json.loads(run("recommend", saved, "--export", "json")[1]).items() >= {
        (key, value) for key, value in ta.demo().recommend().changes.items() if value
    }
    assert json.loads(run("compare", saved, saved, "--json")[1])["changes"] == []
    assert run("report", saved, "-o", tmp_path / "page.html", "--goal", "fastest")[0] == 0
    assert "The plan" in (tmp_path / "page.html").read_text()
    for source in (saved, f"file://{saved}"):
        assert run("report", source, "-o", saved)[0] == run("report", saved, "-o", source)[0] == 2
    assert "You get" in run("recommend", "--nodes", "4xn2-standard-8", "--dataproc", "2.2")[1]


@pytest.mark.parametrize(
    "words",
    [
        ["diagnose"],
        ["diagnose", "absent"],
        ["diagnose", __file__],
        ["diagnose", "--nodes", "4xnothing"],
        ["diagnose", "--demo", "idle-queue", "--queue", "a"],
        ["diagnose", "~nobody-here/log"],
        ["survey", "~nobody-here/logs"],
        ["explain", "absent"],
        ["recommend", "--demo", "idle-queue", "--export", "yaml"],
        ["report", "--demo", "idle-queue", "-o", "/absent/page.html"],
    ],
)
def test_bad_input_is_one_line(run, words):
    code, out, error = run(*words)
    assert (code, out, error.count("\n")) == (2, "", 1)


def test_help_and_version_import_nothing_heavy():
    script = Path(sys.executable).with_name("tuning-assistant")
    for flag, word in (("--help", "diagnose"), ("--version", "tuning-assistant 0.")):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", script, flag], capture_output=True, text=True, check=True
        )
        assert word in done.stdout
        assert not any(name in done.stderr for name in ("pandas", "numpy", "requests"))
