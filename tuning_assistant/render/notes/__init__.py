"""The sentence for each kind of Note.

A sentence is a format string over the note's values. Beside Python's own, it may use these formats:
`{n:#job}` counts ("1 job", "2 jobs"), `{n:mb}` is a size, `{n:time}` is a duration, `{n:date}` is a moment,
`{value:glossed}` explains one of YARN's values, and `{keys:3}` lists the first three.
"""

import string
from collections.abc import Iterable
from typing import Any

from tuning_assistant.render.notes.assumed import ASSUMED
from tuning_assistant.render.notes.unread import UNREAD
from tuning_assistant.render.notes.work import WORK
from tuning_assistant.snapshot.notes import Note
from tuning_assistant.units import counted, show_mb, show_moment, show_seconds

SENTENCES = UNREAD | ASSUMED | WORK
_GLOSSES = {
    "DominantResourceCalculator": ", which counts cores as well as memory",
    "DefaultResourceCalculator": ", which counts only memory",
}


def _glossed(value: object) -> str:
    return f"{value}{_GLOSSES.get(str(value), '')}"


class _Formatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, tuple):
            most = int(format_spec or len(value))
            return ", ".join(value[:most]) + f" and {len(value) - most:,} more" * (len(value) > most)
        if format_spec.startswith("#"):
            return counted(value, format_spec[1:])
        show = {"mb": show_mb, "time": show_seconds, "date": show_moment, "glossed": _glossed}.get(format_spec)
        return show(value) if show else format(value, format_spec)


def sentence(note: Note) -> str:
    try:
        return _Formatter().format(SENTENCES[note.kind], **note.values)
    except (KeyError, TypeError, ValueError):  # a snapshot that was edited, or saved by a later release
        return f"{note.kind}: {note.values}"


def worded(notes: Iterable[Note]) -> list[str]:
    return [sentence(note) for note in notes]
