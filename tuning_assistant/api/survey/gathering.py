"""From what a user names to a Survey of a period's applications."""

import os
import re
import time
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from importlib import resources
from typing import Any

import msgspec
from msgspec.structs import replace

from tuning_assistant.advice.survey.period import Period
from tuning_assistant.analysis.queue_use import Surveyed, joined
from tuning_assistant.api import locate
from tuning_assistant.api.survey.reading import Task, read_logs, snapshot_at
from tuning_assistant.api.survey.results import Skipped, Survey
from tuning_assistant.api.tuner import Tuner, cluster_of
from tuning_assistant.errors import SourceError, TuningError
from tuning_assistant.model.shared_queue.ledger import emptied
from tuning_assistant.snapshot.cluster import Cluster
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.notes import Note, failed, note
from tuning_assistant.snapshot.surveyed import Digest, Listed
from tuning_assistant.sources import remote_application
from tuning_assistant.sources.discovery import access_for, resource_manager_urls
from tuning_assistant.sources.eventlog import finding
from tuning_assistant.sources.hadoop_conf import local_conf
from tuning_assistant.sources.io.files import PathLike, path_text, shown_path
from tuning_assistant.sources.io.http import Endpoint
from tuning_assistant.sources.io.stores import local_path
from tuning_assistant.sources.planned import checked_name
from tuning_assistant.sources.prices import Prices, price_of
from tuning_assistant.sources.session import reader as session
from tuning_assistant.spark.settings import Changes
from tuning_assistant.store.writing import store_for
from tuning_assistant.units import capitalised

When = str | datetime | date | timedelta | None
_UNITS = {"m": 60, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DEMO = resources.files("tuning_assistant").joinpath("demos").joinpath("shared-queue")


class Recorded(msgspec.Struct):
    """What a ResourceManager said, as the demo keeps it."""

    cluster: Cluster
    listed: list[Listed]


def survey(
    logs: PathLike | Sequence[PathLike] | None = None,
    *,
    resource_manager: str | None = None,
    queue: str | None = None,
    since: When = None,
    until: When = None,
    prices: Prices = None,
    spark: Any = None,
    cluster: Tuner | None = None,
    ca_bundle: PathLike | None = None,
    demo: str | None = None,
    progress: bool = True,
) -> Survey:
    """Read folders of event logs, History Servers and a ResourceManager's list. By default, this cluster's own.

    `spark` reads the logs on that session's executors. `cluster`, from `ta.describe`, stands in for a ResourceManager.

    >>> ta.survey("gs://bucket/spark-job-history", resource_manager="http://master:8088", queue="etl", since="7d")
    >>> ta.survey(demo="shared-queue")
    """
    if not (logs is None or isinstance(logs, str | os.PathLike | list | tuple)):
        raise TuningError(f"survey() takes a folder, an address or a list of them, not a {type(logs).__name__}.")
    sources = [] if logs is None else [logs] if isinstance(logs, str | os.PathLike) else logs
    described, queue = None if cluster is None else cluster_of(cluster), checked_name("queue", queue)
    first, last = _moment("since", since, 0), _moment("until", until, 2**62)
    if first >= last:
        raise TuningError("since= must be earlier than until=.")
    names, listed, notes = [path_text(each) for each in sources], list[Listed](), list[Note]()
    machines, described_price = (described.cluster, described.price) if described else (None, None)
    if demo is not None:
        if demo != "shared-queue" or names or resource_manager:
            raise TuningError('The survey\'s demo is "shared-queue", and it goes with no other source.')
        recorded = msgspec.json.decode(_DEMO.joinpath("yarn.json").read_bytes(), type=Recorded)
        names, listed, machines = [str(_DEMO.joinpath("runs"))], recorded.listed, machines or recorded.cluster
        notes.append(note("survey-demo"))
    elif not names and not resource_manager:
        names, resource_manager = _configured()
    access, found, problems = access_for({}, ca_bundle=ca_bundle), list[finding.Log](), list[SourceError]()
    logins = [name for name in names if locate.is_web_address(name)]
    for name in names:
        try:
            if name in logins:
                found += finding.on_server(Endpoint("the History Server", [name], access), first)
            else:
                found += finding.in_folder(store_for(name), _absolute(name), 0 if demo else first)
        except SourceError as error:
            problems.append(error)
    if resource_manager:
        try:
            known, listed, told = remote_application.read_whole_cluster(resource_manager, first, ca_bundle)
            machines, notes = machines or known, [*notes, *told]
        except SourceError as error:
            problems.append(error)
    if len(problems) == len(names) + bool(resource_manager):
        raise problems[0]

    by_path = {log.path: log for log in found}
    results = read_logs([(log, {}) for log in by_path.values()], access, logins, spark, progress)
    digests, skipped = _each_once(list(by_path), results)
    everyone = [app for app in joined(digests, listed, machines) if app.ended_at >= first and app.started_at < last]
    shown = {app.digest.source for app in everyone}
    cut = (each for each in digests if "log-too-long" in each.lacks and each.source not in shown)
    skipped += [
        (shown_path(each.source), "It is too long to read as far as the period.")
        for each in cut
        if each.summary.started_at < last
    ]
    oldest = min((each.summary.started_at for each in digests), default=0)
    if first and digests and not listed and oldest > first + 86_400_000:
        notes.append(note("logs-begin", at=oldest))
    if not everyone and (since or until):
        notes.append(note("period-empty", since=first, until=min(last, int(time.time() * 1000))))
    price = described_price
    if prices is not None or not described:
        price = price_of(prices, machines, described_price, on_dataproc=any(each.on_dataproc for each in digests))

    def read_again(wanted: Sequence[tuple[str, Changes]]) -> list[Digest | None]:
        again = read_logs([(by_path[path], changes) for path, changes in wanted], access, logins, None, progress)
        return [each if isinstance(each, Digest) else None for each in again]

    def snapshot_of(app: Surveyed) -> Snapshot:
        whole = snapshot_at(Task(app.digest.source, {}, access, logins))
        return replace(whole, cluster=machines and emptied(machines), queue=app.summary.queue, price=price)

    period = Period(
        everyone, machines, queue, price, [*map(failed, problems), *notes], read_again, snapshot_of, (first, last)
    )
    return Survey(period, skipped)


def _absolute(name: str) -> str:
    """A relative path would mean something else to a later survey's cache, another process or an executor."""
    return name if name.startswith("file:") or not (path := local_path(name)) else str(path.absolute())


def _configured() -> tuple[list[str], str | None]:
    conf = session.context_conf(session.active_session())
    folder = conf.get("spark.eventLog.dir") or conf.get("spark.history.fs.logDirectory")
    urls = ",".join(resource_manager_urls(local_conf(os.environ).keys, conf))
    if not folder and not urls:
        raise TuningError(
            "Name a folder of event logs, a History Server or a resource_manager, or try the demo shared-queue."
        )
    return [folder] if folder else [], urls or None


def _each_once(paths: Sequence[str], results: Sequence[Digest | str]) -> tuple[list[Digest], Skipped]:
    """Of an application's copies and attempts, the latest is kept, and of those the one that saw most."""
    skipped = [(path, capitalised(each)) for path, each in zip(paths, results, strict=True) if isinstance(each, str)]
    digests = [each for each in results if isinstance(each, Digest)]
    kept: dict[str, Digest] = {}
    for each in sorted(digests, key=lambda each: (-each.summary.started_at, -each.summary.seconds, len(each.source))):
        if (first := kept.setdefault(each.summary.app_id or each.source, each)) is not each:
            what = "a copy" if first.summary.started_at == each.summary.started_at else "an earlier attempt"
            skipped.append(
                (each.source, f"It is {what} of {first.summary.app_id}, which is read from {shown_path(first.source)}.")
            )
    return list(kept.values()), sorted((shown_path(path), reason) for path, reason in skipped)


def _moment(name: str, when: When, otherwise: int) -> int:
    """Return milliseconds since the epoch. A time without a zone is this machine's."""
    if when is None:
        return otherwise
    if isinstance(when, str) and (ago := re.fullmatch(r"(\d{1,5}) ?(m|(?i:min|h|d|w))", when.strip())):
        when = timedelta(seconds=int(ago[1]) * _UNITS[ago[2].lower()])  # a capital M may mean months
    try:
        if isinstance(when, timedelta):
            return int((time.time() - when.total_seconds()) * 1000)
        return int(datetime.fromisoformat(str(when).strip().replace("Z", "+00:00")).timestamp() * 1000)
    except (ValueError, OverflowError):
        raise TuningError(f"{name}={when!r:.40} is not a time. Write one such as 7d, 12h or 2026-03-01.") from None
