"""Recorded applications, each as the live UI and as its log showed it, with the times that Spark itself reported."""

import gzip
import json
from datetime import datetime
from pathlib import Path
from urllib.parse import urlencode

import msgspec
from msgspec.structs import replace

from tuning_assistant.snapshot.workload import Workload
from tuning_assistant.sources.eventlog import read_event_log
from tuning_assistant.sources.io.http import Refused
from tuning_assistant.sources.spark import read_workload

COMMITTED = Path(__file__).parent / "recorded.json.gz"
_KEPT_KEYS = ("spark.master", "spark.dynamicAllocation", "spark.executor.cores")


class Recording(msgspec.Struct):
    conf: dict[str, str]
    views: dict[str, Workload]  # "live" and "log"
    seconds: dict[str, float]  # by job group


class Replies:
    """Stands in for an Endpoint, with what a real UI answered."""

    def __init__(self, replies):
        self.replies = replies

    def get(self, path, params=None, *, type=object, patience_seconds=0):
        key = f"{path}?{urlencode(params or {})}"
        if key not in self.replies:
            raise Refused(f"{key} was not recorded", 404)
        return msgspec.convert(self.replies[key], type, strict=False)


def load(path=COMMITTED):
    return msgspec.json.decode(gzip.decompress(path.read_bytes()), type=dict[str, Recording])


def save(recordings, path=COMMITTED):
    path.write_bytes(gzip.compress(msgspec.json.encode(recordings), mtime=0))


def from_folder(folder):
    recordings = {}
    for file in sorted(folder.glob("*.json.gz")):
        batch, replies = file.name.removesuffix(".json.gz"), json.loads(gzip.decompress(file.read_bytes()))
        log = read_event_log(folder / batch)
        views = {"live": read_workload(Replies(replies), log.app_id), "log": log.workload}
        conf = {key: value for key, value in log.conf.items() if key.startswith(_KEPT_KEYS)}
        jobs = replies[f"/api/v1/applications/{log.app_id}/jobs?"]
        # Each run's quietest attempt takes its name.
        attempts = sorted(replies["disturbance"], key=replies["disturbance"].get, reverse=True)
        names = {group: name for name, group in {group.partition("#")[0]: group for group in attempts}.items()}
        seconds = {names[group]: value for group, value in _seconds(jobs).items() if group in names}
        views = {name: trimmed(view, names) for name, view in views.items()}
        recordings[batch] = Recording(conf, views, seconds)
    return recordings


def _seconds(jobs):
    """Return, for each job group, the time during which one of its jobs ran. This uses none of the code under test."""
    seconds, reached = {}, {}
    for job in sorted(jobs, key=lambda job: job["submissionTime"]):
        start, end = (datetime.fromisoformat(job[key][:-3]).timestamp() for key in ("submissionTime", "completionTime"))
        group = job.get("jobGroup", "")
        seconds[group] = seconds.get(group, 0) + max(end - max(start, reached.get(group, 0)), 0)
        reached[group] = max(end, reached.get(group, 0))
    return seconds


def trimmed(whole, names):
    """Keep the runs that count, and no path or name of the machine."""
    workload = whole.only([job.id for job in whole.jobs if job.group in names])
    return replace(
        workload,
        jobs=tuple(replace(job, name="", group=names[job.group]) for job in workload.jobs),
        stages=tuple(replace(stage, name="".join(stage.name.partition(" at ")[:2])) for stage in workload.stages),
        executors=tuple(replace(executor, host="") for executor in workload.executors),
        queries=tuple(
            replace(query, scans=tuple(replace(scan, location=None) for scan in query.scans))
            for query in workload.queries
        ),
    )
