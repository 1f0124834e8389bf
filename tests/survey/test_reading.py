"""What a survey makes of a folder, a History Server and a ResourceManager."""

import csv
import gzip
import io
import json
import os
import re
import zipfile

import pandas
import pytest

import tuning_assistant as ta
from tools.bench.survey import SMALL, copies
from tools.faults.servers import Servers, dead_url
from tuning_assistant.advice.survey.recurring import plain_name
from tuning_assistant.api.survey import reading
from tuning_assistant.cli import main
from tuning_assistant.render.notes import worded
from tuning_assistant.sources.io.http import Endpoint
from tuning_assistant.sources.yarn.applications import list_applications

TEXT = gzip.decompress(SMALL.read_bytes())
OWN = re.search(rb"application_\d+_\d+", TEXT)[0]


def log(number, name="revenue-2026-03-01", tags="", user="pipeline", **swaps):
    text = TEXT.replace(OWN, b"application_1_%04d" % number).replace(b'"revenue-2026-03-01"', json.dumps(name).encode())
    for old, new in {"dag_id:revenue": tags, "pipeline": user, **swaps}.items():
        text = text.replace(old.encode(), new.encode())
    return text


def folder_of(tmp_path, *texts):
    for number, text in enumerate(texts):
        (tmp_path / f"log-{number}").write_bytes(text)
    return tmp_path


def test_bad_files_lose_nothing_else(tmp_path):
    files = {
        "whole": log(1),
        "whole (copy)": log(1),
        "whole.inprogress": log(1)[: len(TEXT) // 2],
        "running.inprogress": log(2)[: len(TEXT) // 2],
        "cut.gz": gzip.compress(log(3))[:-2000],
        "empty": b"",
        "notes.txt": b"not a log\n",
        "picture.png": bytes(range(256)) * 40,
        ".whole.crc": b"crc",
        "_SUCCESS": b"",
        "day/eventlog_v2_application_1_0004/events_1_application_1_0004": log(4),
        "day/eventlog_v2_application_1_0004/appstatus_application_1_0004": b"",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    survey = ta.survey(tmp_path)
    outcomes = dict(zip(survey.applications.app_id.str[-1], survey.applications.outcome, strict=True))
    assert outcomes == {"1": "finished", "2": "unfinished", "3": "unfinished", "4": "finished"}
    reasons = {source.rpartition("/")[2]: reason for source, reason in survey.skipped.itertuples(index=False)}
    assert reasons.keys() == {"whole (copy)", "whole.inprogress", "empty", "notes.txt", "picture.png"}
    assert "a copy of application_1_0001" in reasons["whole (copy)"] and reasons["empty"] == "It is empty."


def test_every_public_log_is_an_application_or_a_copy_of_one(corpus):
    survey = ta.survey(corpus / "eventlogs")
    assert (
        len(survey.applications) + len(survey.skipped) == len(list(corpus.glob("eventlogs/*/*"))) + 1
    )  # one has two attempts
    assert not survey.skipped.reason.str.contains("raised").any() and len(survey.applications) > 20
    assert survey.applications.idle_share.dropna().between(0, 1).all() and survey.applications.usd.isna().all()
    json.dumps(survey.to_dict())


@pytest.mark.parametrize(
    ("name", "was_retried"),
    [("application_17_0002", False), ("application_17_0002_1", False), ("application_17_0002_2.inprogress", True)],
)
def test_a_later_attempt_is_known_without_the_log_of_the_first(tmp_path, name, was_retried):
    (tmp_path / name).write_bytes(log(1))
    (app,) = ta.survey(tmp_path)._period.apps
    assert app.digest.was_retried == was_retried


def test_only_new_and_changed_logs_are_read_again(tmp_path, monkeypatch):
    first = ta.survey(folder_of(tmp_path, log(1), log(2)[: len(TEXT) // 2])).applications
    read, real = [], reading.read_one
    monkeypatch.setattr(reading, "read_one", lambda task: read.append(task.path[-1]) or real(task))
    pandas.testing.assert_frame_equal(ta.survey(tmp_path).applications, first)
    (tmp_path / "log-1").write_bytes(log(2))
    (tmp_path / "log-2").write_bytes(log(3))
    assert list(ta.survey(tmp_path).applications.outcome) == ["finished"] * 3
    assert read == ["1", "2"]


def test_a_damaged_cache_costs_only_time(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    ta.survey(folder_of(tmp_path, log(1)))
    next(tmp_path.rglob("*.sqlite")).write_bytes(b"x" * 5000)
    assert len(ta.survey(tmp_path).applications) == 1


def test_a_folder_named_eventlog_is_only_a_folder(tmp_path):
    (tmp_path / "eventlog").mkdir()
    folder_of(tmp_path / "eventlog", log(1, tags="dag_Sales"), log(2, tags="dag_sales"))
    assert list(ta.survey(tmp_path).jobs.runs) == [2]


def test_several_processes_give_what_one_gives(tmp_path, monkeypatch):
    alone = ta.survey(logs := copies(tmp_path / "logs", 6)).to_dict()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(reading, "_WORTH_PROCESSES", 0)
    assert ta.survey(logs).to_dict() == alone


def test_a_bucket_is_read_through_fsspec():
    import fsspec

    fsspec.filesystem("memory").pipe_file("/surveyed/history/application_1_0001", log(1))
    assert list(ta.survey("memory://surveyed/history").applications.app_id) == ["application_1_0001"]


def test_queue_and_time_choose_the_applications(tmp_path):
    folder_of(tmp_path, log(1), log(2, **{'"etl"': '"root.teams.ads"'}))
    started = ta.survey(tmp_path).applications.started[0]
    for each in tmp_path.iterdir():
        os.utime(each, (started.timestamp() + 60,) * 2)
    assert [
        len(ta.survey(tmp_path, queue=name).applications) for name in ("etl", "root.etl", "teams", "root", "et")
    ] == [1, 1, 1, 2, 0]
    assert ta.survey(tmp_path, queue="root.ads").applications.empty
    assert "There are some in etl and root.teams.ads" in repr(ta.survey(tmp_path, queue="et"))
    day = pandas.Timedelta(days=1)
    spans = ({"since": started - day}, {"since": started + day}, {"until": started - day}, {"since": "99999d"})
    assert [len(ta.survey(tmp_path, **span).applications) for span in spans] == [2, 0, 0, 2]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"logs": "/no/such/folder"}, "no such file"),
        ({"logs": 7}, "not a int"),
        ({"logs": ".", "since": "last week"}, "is not a time"),
        ({"logs": ".", "since": "1d", "until": "2d"}, "earlier than"),
        ({"logs": ".", "cluster": "big"}, "takes a Tuner"),
        ({"demo": "idle-queue"}, "shared-queue"),
    ],
)
def test_bad_arguments_are_named(arguments, words):
    with pytest.raises(ta.TuningError, match=words):
        ta.survey(**arguments)


def test_a_dead_resource_manager_costs_one_line(tmp_path):
    survey = ta.survey(folder_of(tmp_path, log(1)), resource_manager=dead_url())
    assert len(survey.applications) == 1 and "nothing listens there" in survey.notes[0]
    with pytest.raises(ta.TuningError, match="needs the cluster"):
        survey.what_if(workers=2)


def test_a_history_servers_password_is_sent_and_never_shown():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as content:
        content.writestr("application_1_0001", log(1))

    def serve(request):
        path = request.path.partition("?")[0]
        listed = [{"id": f"application_1_000{number}", "attempts": [{"completed": True}]} for number in (1, 2)]
        replies = {"version": {}, "applications": listed, "applications/application_1_0001/logs": archive.getvalue()}
        reply = replies.get(path.removeprefix("/api/v1/"))
        request.reply(reply, 401 if not request.headers["Authorization"] else 404 if reply is None else 200)

    with Servers() as servers:
        survey = ta.survey(servers.start(serve).url.replace("//", "//me:planted-hunter2@"))
        assert survey.open("application_1_0001").what_if().runtime
    assert len(survey.applications) == len(survey.skipped) == 1
    assert "hunter2" not in json.dumps(survey.to_dict())


@pytest.mark.parametrize(
    ("count", "since", "told"), [(1000, 0, "has forgotten"), (3, 0, "before it started"), (1000, 10**13, None)]
)
def test_what_the_resource_manager_has_forgotten_is_said(count, since, told):
    apps = [
        {"id": f"application_1_{n}", "startedTime": 2 * 10**12, "finishedTime": 2 * 10**12 + 9} for n in range(count)
    ]
    reply = {"apps": {"app": apps}}
    with Servers() as servers:
        server = servers.start(
            lambda asked: asked.reply(reply if "/apps" in asked.path else {"clusterInfo": {"startedOn": 10**12}})
        )
        listed, notes = list_applications(Endpoint("the ResourceManager", [server.url]), since)
    assert len(listed) == count and [told in line for line in worded(notes)] == [True] * bool(told)


@pytest.mark.parametrize(
    ("names", "plain"),
    [
        (("orders-2026-03-01", "orders-2026-12-31T06:00:00Z", "orders_20260301", "orders 01/03/2026"), "orders"),
        (("load_20260301T0600_eu", "load_20260302T0700_eu"), "load_eu"),
        (("etl-3f2b8c1e-0a4d-4e6f-9b7a-1c2d3e4f5a6b", "etl-9f86d081", "etl #41", "etl-1700000000"), "etl"),
        (("s3_to_bq",), "s3_to_bq"),
        (("step2",), "step2"),
        (("etl (daily) 2026-03-01", "etl (daily 20260301)", "etl (daily) [2026-03-01]"), "etl (daily)"),
    ],
)
def test_dates_and_ids_are_no_part_of_a_name(names, plain):
    assert {plain_name(name) for name in names} == {plain}


def test_runs_are_grouped_by_tag_name_user_and_plan(tmp_path):
    other_plan = {"orders": "visits", "o_order": "v_visit", "o_total": "v_time", "sum(": "avg("}
    texts = [
        *(log(1, "a-2026-03-01"), log(2, "a-2026-03-02")),
        *(log(3, "x", "dataproc_job_1,dag_id:night"), log(4, "y", "dataproc_job_2,dag_id:night", "someone")),
        *(log(5, "PySparkShell", user="root"), log(6, "PySparkShell", user="root")),
        *(log(7, "main.py"), log(8, "main.py"), log(9, "main.py", **other_plan)),
        log(10, "a-2026-03-03", user="someone"),
    ]
    found = ta.survey(folder_of(tmp_path, *texts)).applications
    groups = {frozenset(int(each[-4:]) for each in runs) for _, runs in found.groupby("job").app_id}
    assert groups == set(map(frozenset, [{1, 2}, {3, 4}, {5}, {6}, {7, 8}, {9}, {10}]))


def test_names_stay_text_in_the_report_and_the_spreadsheet(tmp_path, capsys):
    names = ["=cmd|calc", "+x", "-x", "@SUM(A)", "<script>alert(a)</script>", "a;=b"]
    (logs := tmp_path / "logs").mkdir()
    folder_of(logs, *(log(number, name) for number, name in enumerate(names)))
    assert main(["survey", str(logs), "--csv", str(tmp_path / "a.csv"), "-o", str(tmp_path / "a.html")]) == 0
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        assert [row["name"] for row in csv.DictReader(file)] == [*(f"'{name}" for name in names[:4]), names[4], "a;'=b"]
    page = (tmp_path / "a.html").read_text()
    assert "<script" not in page and "&lt;script" in page and "<svg" in page
    assert "6 applications held" in capsys.readouterr().out
    for name in (str(logs / "log-0"), f"file://{logs}/log-0"):
        assert main(["survey", str(logs), "--csv", name]) == 2 and (logs / "log-0").read_bytes() == log(0, names[0])


def test_a_hidden_folder_is_named_and_jobs_with_hidden_names_stay_apart(tmp_path):
    (tmp_path / "_old").mkdir()
    found = ta.survey(folder_of(tmp_path, log(1, "a password=abc123x"), log(2, "b token=zzz999q")))
    assert list(found.jobs.runs) == [1, 1] and found.skipped.source[0].endswith("_old")


def test_a_replay_keeps_the_applications_of_a_queue_that_the_cluster_lacks(tmp_path):
    folder, nodes = folder_of(tmp_path, *map(log, range(1, 5))), [ta.Node(8, 4096, 6)]
    lacking, having = (ta.survey(folder, cluster=ta.describe(nodes=nodes, queue=name)) for name in ("default", "etl"))
    plan = lacking.what_if(workers=1)
    assert list(plan.applications.seconds_after) == list(having.what_if(workers=1).applications.seconds_after)
    assert plan.losers and "applications of etl in root.default" in plan.sentence and not having.notes


def test_the_command_takes_described_workers_and_their_own_price(tmp_path, capsys):
    (tmp_path / "prices.json").write_text('{"n2d-standard-8": 0.27, "n2-standard-8": 0.31}')
    (logs := tmp_path / "logs").mkdir()
    arguments = ["survey", str(folder_of(logs, log(1))), "--prices", str(tmp_path / "prices.json"), "--nodes"]
    assert main([*arguments, "2xn2-standard-8"]) == 0 and "$0.310 for a worker-hour" in capsys.readouterr().out
    assert main([*arguments, "2xn2-standard-16"]) == 2 and "No machine" in capsys.readouterr().err
