"""Every event log in a folder or on a History Server."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from tuning_assistant.errors import SourceError
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.sources.eventlog.reader import read_event_log
from tuning_assistant.sources.io.files import explained, shown_path
from tuning_assistant.sources.io.http import Access, Endpoint
from tuning_assistant.sources.io.stores import Entry, Store
from tuning_assistant.sources.spark import replies

_MOST_DEPTH = 6
_PART = re.compile(r"events_\d+_|eventlog$")  # of a log that is a folder
_DOWNLOAD = re.compile(r"(.*)(/api/v1/applications/.*/logs)")


class Log(NamedTuple):
    path: str
    stamp: str  # changes when the log does; empty if that cannot be told
    size_bytes: int = 0
    error: str = ""  # why it could not even be listed


def in_folder(store: Store, path: str, since: int) -> list[Log]:
    """A file that was last written before `since` cannot hold a later run, and is not opened."""
    with explained("read", path):
        top = store.entry(path)
        return sorted(_under(store, top, store.children(top.path) if top.is_folder else [], since, _MOST_DEPTH))


def _under(store: Store, entry: Entry, children: list[Entry], since: int, depth: int) -> Iterator[Log]:
    is_rolled = any(_PART.match(child.name) and not child.is_folder for child in children)
    parts = children if is_rolled else [] if entry.is_folder else [entry]
    if parts:
        written = [part.written_at for part in parts]
        stamp = " ".join(sorted(f"{part.size_bytes}@{part.written_at}" for part in parts)) if all(written) else ""
        if not all(written) or max(written) >= since:
            yield Log(entry.path, stamp, sum(part.size_bytes for part in parts))
        return
    for child in children:
        is_hidden = child.name.startswith((".", "_"))
        if is_hidden and not child.is_folder:  # checksums and markers
            continue
        try:
            if is_hidden:
                raise SourceError("It is a hidden folder. Name it as a source to have it read.")
            if child.is_folder and not depth:
                raise SourceError(f"It is more than {_MOST_DEPTH} folders deep.")
            with explained("read", child.path):
                below = store.children(child.path) if child.is_folder else []
        except SourceError as error:
            yield Log(child.path, "", error=str(error))
        else:
            yield from _under(store, child, below, since, depth - 1)


def on_server(server: Endpoint, since: int) -> list[Log]:
    """List a History Server's logs by their download addresses, which it serves without replaying the logs."""
    server.get("/api/v1/version")
    logs = []
    for app in server.get("/api/v1/applications", type=list[replies.Application], patience_seconds=120):
        last = max(app.attempts, key=lambda each: each.start_time_epoch or 0, default=replies.Attempt())
        ended_at = max(last.end_time_epoch, 0)
        if not last.completed or ended_at >= since:
            parts = "/".join(quote(each, safe="") for each in (app.id, last.attempt_id) if each)
            logs.append(Log(f"{server.url}/api/v1/applications/{parts}/logs", str(ended_at) if last.completed else ""))
    return logs


def is_download(path: str) -> bool:
    return path.startswith(("http://", "https://")) and bool(_DOWNLOAD.fullmatch(path))


def download(url: str, access: Access, logins: list[str]) -> Snapshot:
    """`logins` are the addresses as the user gave them, which may hold a password that `url` does not."""
    base, _, rest = url.partition("/api/v1/")
    given = (server for each in logins if (server := Endpoint("the History Server", [each], access)).url == base)
    server = next(given, None) or Endpoint("the History Server", [base], access)
    server.get("/api/v1/version")
    content = server.get(f"/api/v1/{rest}", type=bytes, patience_seconds=300)
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, "log.zip")).write_bytes(content)
        try:
            return read_event_log(copy)
        except SourceError as error:
            raise SourceError(str(error).replace(shown_path(str(copy)), shown_path(url))) from None
