"""Read whatever a user names: a saved snapshot, an event log, a web address or an application id."""

import contextlib
import io
import os
import re
import time
from typing import IO

from msgspec.structs import replace

from tuning_assistant.errors import SourceError, TuningError
from tuning_assistant.snapshot.cluster import APPLICATION_ID
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.notes import failed
from tuning_assistant.sources import remote_application
from tuning_assistant.sources.discovery import access_for, resource_manager_urls
from tuning_assistant.sources.eventlog import HadoopStore, codecs, find_event_log, read_event_log
from tuning_assistant.sources.hadoop_conf import local_conf
from tuning_assistant.sources.io import files
from tuning_assistant.sources.io.files import PathLike
from tuning_assistant.sources.session import reader as session
from tuning_assistant.sources.spark import read_application
from tuning_assistant.store import snapshots
from tuning_assistant.store.writing import store_for

_MOST_PASTED_BYTES = 8 * 1024**2
_HEAD_BYTES = 256
_QUICK_SECONDS = 1.0


def is_application_id(source: object) -> bool:
    pattern = rf"{APPLICATION_ID.pattern}|local-[0-9]+|app-[0-9]+-[0-9]+"
    return isinstance(source, str) and bool(re.fullmatch(pattern, source)) and not os.path.lexists(source)


def is_web_address(source: object) -> bool:
    return isinstance(source, str) and bool(re.match(r"\s*(https?://|[\w.-]+:[0-9]+($|[/,]))", source, re.IGNORECASE))


def read_path(path: PathLike, *, progress: bool = True) -> Snapshot:
    name = files.path_text(path)
    store = store_for(name)
    shown = files.shown_path(name)
    with files.explained("read", name):
        entry = store.entry(name)
        if not entry.is_folder:
            with store.open(entry.path) as stream:
                if snapshots.looks_saved(head := stream.read(_HEAD_BYTES)):
                    if entry.size_bytes > snapshots.MAX_BYTES:
                        raise SourceError(f"{shown} is over {snapshots.MAX_BYTES >> 20} MiB, the limit.")
                    return snapshots.loads(head + b"".join(iter(lambda: stream.read(1 << 20), b"")), shown)
    return read_event_log(name, progress=progress, store=store)


def read_pasted(source: str | IO[bytes]) -> str:
    """Return the text of a file or a stream, for `explain`."""
    content = (
        files.read_bytes(source, _MOST_PASTED_BYTES) if isinstance(source, str) else source.read(_MOST_PASTED_BYTES)
    )
    parts, size = list[bytes](), 0
    try:
        for batch in codecs.line_batches(io.BytesIO(content)):  # clusters keep container logs compressed
            parts.append(b"\n".join(batch))
            if (size := size + len(parts[-1])) > _MOST_PASTED_BYTES:
                raise SourceError(f"it holds more than the limit of {_MOST_PASTED_BYTES // 1024**2} MiB")
    except (SourceError, codecs.Damaged) as error:
        raise SourceError(
            f"That text cannot be read: {str(error) or 'its compression is cut short or damaged'}."
        ) from None
    return b"\n".join(parts).decode("utf-8-sig", errors="replace")


def read_address(url: str, ca_bundle: PathLike | None) -> Snapshot:
    """Read a Spark UI or History Server. Where neither is there and it says so at once, try a ResourceManager."""
    if not re.search(r"/cluster\b|/ws/v1|,", url):
        started = time.monotonic()
        try:
            return read_application(url, access_for({}, ca_bundle=ca_bundle))
        except SourceError as error:
            if re.search(r"/(history|proxy|api/v1)/", url) or time.monotonic() - started > _QUICK_SECONDS:
                raise
            try:
                return remote_application.connect(url, ca_bundle=ca_bundle)
            except SourceError:
                raise error from None
    named = APPLICATION_ID.search(url)
    return remote_application.connect(url, app_id=named and named[0], ca_bundle=ca_bundle)


def read_application_id(app_id: str, resource_manager: str | None, ca_bundle: PathLike | None) -> Snapshot:
    """Read a running application through YARN, or an ended one from its log, on the cluster as it is now."""
    spark = session.active_session()
    conf = session.context_conf(spark)
    rm_urls = [resource_manager] if resource_manager else resource_manager_urls(local_conf(os.environ).keys, conf)
    known, on_yarn = None, rm_urls and app_id.startswith("application_")
    if on_yarn:
        with contextlib.suppress(SourceError):
            known = remote_application.connect(rm_urls, app_id=app_id, ca_bundle=ca_bundle)
        if known and known.workload:
            return known
    try:
        store = HadoopStore(spark) if conf and hasattr(spark, "_jsparkSession") else None
        logged = read_event_log(find_event_log(app_id, conf, store), progress=True, store=store)
    except SourceError as error:
        if known is None:
            raise
        return replace(known, missing=(*known.missing, failed(error)))
    if known is None and on_yarn:  # YARN forgets old applications
        return on_todays_cluster(logged, rm_urls, ca_bundle)
    return replace(logged, cluster=known.cluster, queue=known.queue, taken_at=known.taken_at) if known else logged


def on_todays_cluster(snapshot: Snapshot, rm_urls: str | list[str], ca_bundle: PathLike | None) -> Snapshot:
    """Return a run with the cluster as it is now, or with a line on why that could not be read."""
    try:
        queue = snapshot.queue or snapshot.conf.get("spark.yarn.queue")
        now = remote_application.connect(rm_urls, queue=queue, user=snapshot.user, ca_bundle=ca_bundle)
    except TuningError as error:
        return replace(snapshot, missing=(*snapshot.missing, failed(error)))
    return replace(snapshot, cluster=now.cluster, queue=now.queue, taken_at=now.taken_at)
