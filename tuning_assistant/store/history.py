"""Named runs, each a small file of its own, so that two kernels never write the same one. See docs/reference.md."""

import re
import uuid
from typing import NamedTuple

import msgspec
import platformdirs

from tuning_assistant.errors import SourceError, TuningError
from tuning_assistant.snapshot.summary import RunSummary, merged
from tuning_assistant.sources.io import files
from tuning_assistant.sources.io.files import PathLike
from tuning_assistant.sources.io.stores import Entry, Store
from tuning_assistant.store.writing import store_for

FORMAT = "tuning-assistant-run"
VERSION = 1
_MOST_BYTES = 4 * 1024**2
configured_folder: str | None = None  # by `%config TuningMagics.history_folder`


class _Envelope(msgspec.Struct, kw_only=True):
    format: str
    version: int
    summary: msgspec.Raw


class Recalled(NamedTuple):
    runs: list[RunSummary]  # the oldest first
    skipped: dict[str, str]  # by file: why it could not be read


def folder_of(name: str, folder: PathLike | None) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise TuningError(
            f"{name!r:.60} cannot name a run. Use up to 100 letters, digits, dots, dashes and underscores."
        )
    folder = configured_folder if folder is None else folder
    root = platformdirs.user_data_path("tuning-assistant") / "history" if folder is None else folder
    return f"{files.path_text(root).rstrip('/')}/{name}"


def add(folder: str, run: RunSummary) -> None:
    store = store_for(folder)
    with files.explained("write", folder):
        store.make_folder(folder)
    envelope = _Envelope(format=FORMAT, version=VERSION, summary=msgspec.Raw(msgspec.json.encode(run)))
    path = f"{folder}/{run.started_at:013}-{uuid.uuid4().hex[:8]}.json"
    files.write_text(path, msgspec.json.encode(envelope).decode() + "\n", store)


def recall(folder: str, latest: int | None = None) -> Recalled:
    store, runs, skipped = store_for(folder), [], {}
    with files.explained("read", folder):
        try:
            listed = sorted(each for each in store.children(folder) if re.fullmatch(r"[^.].*\.json", each.name))
        except FileNotFoundError:
            listed = []
    for entry in listed[-latest:] if latest else listed:
        try:
            runs.append(_read(store, entry))
        except SourceError as error:
            skipped[files.shown_path(entry.name)] = str(error)
    return Recalled(merged(runs), skipped)


def _read(store: Store, entry: Entry) -> RunSummary:
    with files.explained("read", entry.name), store.open(entry.path) as file:
        content = file.read(_MOST_BYTES)
    try:
        envelope = msgspec.json.decode(content.decode("utf-8-sig"), type=_Envelope)
        if envelope.format != FORMAT:
            raise SourceError("It is not a run that %%tune saved.")
        if envelope.version > VERSION:
            raise SourceError("A later release saved it. Upgrade tuning-assistant.")
        run = msgspec.json.decode(envelope.summary, type=RunSummary)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise SourceError("It is damaged, or is not a run that %%tune saved.") from None
    if not (0 < run.started_at < 2**43 and 0 <= run.seconds < 2**32 and 0 <= run.input_rows < 2**63):
        raise SourceError("It is damaged: a figure in it is impossible.")
    return run
