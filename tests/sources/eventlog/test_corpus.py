"""Public logs, against the answers that Spark's own History Server tests expect for them."""

import json

import msgspec
import pytest
from msgspec.structs import replace

from tuning_assistant.model.work import Capacity, Replayer
from tuning_assistant.render.notes import worded
from tuning_assistant.snapshot.workload import QUANTILES, Workload
from tuning_assistant.sources.eventlog import read_event_log
from tuning_assistant.sources.spark import convert, replies


@pytest.fixture(scope="module")
def answers(corpus):
    """For each expected reply: the path that was asked for, the log's workload, and the reply."""
    found = {}
    for row in (corpus / "MANIFEST.tsv").read_text().splitlines():
        if row.startswith("spark-rest/") and " on eventlogs/" in row:
            request, log = row.partition(" GET ")[2].split(" on ")
            reply = json.loads((corpus / row.split("\t")[0]).read_text())
            found[row.split("\t")[0]] = (request, read_event_log(corpus / log.split()[0]).workload, reply)
    return found


def objects(answers, key):
    """Return each JSON object that has a key, with its request and its log's workload."""
    found = [
        (request, workload, one)
        for request, workload, reply in answers.values()
        for one in (reply if isinstance(reply, list) else [reply])
        if key in one
    ]
    assert found
    return found


def stage_of(workload, request):
    stage_id = int(request.partition("/stages/")[2].replace("?", "/").split("/")[0])
    return next(stage for stage in workload.stages if stage.id == stage_id)


def test_every_log_loads_saves_and_replays(corpus):
    logs = [*corpus.glob("eventlogs/*/*"), *corpus.glob("eventlogs/spark/last-attempt-incomplete/*")]
    assert len(logs) >= 29
    for log in logs:
        snapshot = read_event_log(log)
        workload = snapshot.workload
        assert not any("could not be read" in gap for gap in worded(workload.gaps)), log
        assert msgspec.json.decode(msgspec.json.encode(workload), type=Workload) == workload
        replayer, settings = Replayer(workload, snapshot.settings), snapshot.settings
        if workload.jobs:
            today, other = replayer.replay(settings), replayer.replay(settings, Capacity(3, 4, dynamic=True))
            assert today.seconds == pytest.approx(today.observed), log
            assert 0 < other.low <= other.seconds <= other.high, log


def test_jobs(answers):
    for _, workload, expected in objects(answers, "jobId"):
        job = next(job for job in workload.jobs if job.id == expected["jobId"])
        stages = workload.only([job.id]).stages
        assert (job.status.upper(), list(job.stage_ids)) == (expected["status"], sorted(expected["stageIds"]))
        assert job.name == expected["name"]
        assert sum(stage.completed_tasks for stage in stages) == expected["numCompletedTasks"]
        assert sum(stage.failed_tasks for stage in stages) == expected["numFailedTasks"]


def test_stages(answers):
    for request, workload, expected in objects(answers, "stageId"):
        ours = next(s for s in workload.stages if (s.id, s.attempt) == (expected["stageId"], expected["attemptId"]))
        theirs = convert.stage(msgspec.convert(expected, replies.StageData), ours.cached_rdds)
        unknown_to_rest = {"parents": None, "spread": None, "durations_ms": (), "slowest": (), "locality": {}}
        assert (
            replace(ours, **unknown_to_rest, cached_by=None, runs_python=None, failed_on=(), failures=theirs.failures)
            == theirs
        ), request
        assert ours.failures[: len(theirs.failures)] == theirs.failures
        if tasks := expected.get("tasks"):
            assert ours.durations_ms == tuple(tasks[key]["duration"] for key in sorted(tasks, key=int)), request


def test_tasks(answers):
    for request, workload, expected in objects(answers, "taskId"):
        assert expected["duration"] in stage_of(workload, request).durations_ms, request


def test_quantiles(answers):
    for request, workload, expected in objects(answers, "quantiles"):
        ours = dict(zip(QUANTILES, stage_of(workload, request).spread.run_ms, strict=True))
        shared = {q: ms for q, ms in zip(expected["quantiles"], expected["executorRunTime"], strict=True) if q in ours}
        assert shared
        assert shared.items() <= ours.items(), request


def test_executors(answers):
    for request, workload, expected in objects(answers, "maxTasks"):
        if expected["totalCores"]:
            ours = next(executor for executor in workload.executors if executor.id == expected["id"])
            theirs = convert.executor(msgspec.convert(expected, replies.ExecutorData))
            assert (ours.cores, ours.removed_at, ours.peak) == (theirs.cores, theirs.removed_at, theirs.peak), request
