"""Undo what editors, chat tools, CI, Airflow and Livy do to text."""

import re
import textwrap
from collections.abc import Iterator
from xml.sax import saxutils

from tuning_assistant.snapshot.notes import Note, note
from tuning_assistant.sources.pasted.tokens import STRING, unquoted

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u201c\u201d\u201e", '"')
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u2010\u2011\u2212", "-")
    | dict.fromkeys("\xa0\u2002\u2003\u2007\u2009\u202f\u3000", " ")
)
_INVISIBLE = str.maketrans("", "", "\ufeff\u200b\u200c\u200d\u200e\u200f\u2060\xad\0")
_LONG_DASH = re.compile("(?<!\\S)-?[\u2013\u2014]-?(?=[a-z]{2})")  # what an editor makes of "--"
# A line's end as cmd.exe and PowerShell continue it, and a backslash whose line break was lost.
_CONTINUATION = re.compile(r"(?<= )[\^`](?=[ \t]*\n\s*[-\w\"'./])")
_LOST_BREAK = re.compile(r"(?<=[ \t])\\(?=[ \t]+[^\s#])")
_SURROGATE = re.compile("[\ud800-\udfff]")
_COLOUR = re.compile(r"(?:\x1b|\\u001b|\\x1b)\[[0-9;]{0,20}[a-zA-Z]")
_PRIVATE_KEY = re.compile(r"(-----BEGIN [A-Z ]{1,40}-----)[A-Za-z0-9+/=\s]*")
_FENCE = re.compile(r"^\s*(?:```|~~~)(?:[\w+-]*\s*$)?|```$|\{(?:code(?::\w+)?|noformat)\}")
_PROMPT = re.compile(
    r"""\s*(?:(?:>\ ?){1,3}(?=\s)|\.\.\.:?(?=\s)|In\ \[[\d\ *]{0,6}\]:|scala>|spark-sql(?:\ \(\w+\))?>|\|(?=\s+\.)
      | \d{1,3}:\ jdbc:\S{1,200}>|(?:\(\S{1,40}\)\ )?\[?[\w.-]{1,40}@[\w.-]{1,80}[:\ ][^\s$\#]{0,200}[$\#](?=\s))\ ?""",
    re.VERBOSE,
)
# What Airflow, a CI job or kubectl, and Docker Compose put before every line. One may wrap another.
_PREFIXES = re.compile(
    r"""^(?:[ \t]{0,20}\[\d{4}-\d\d-\d\d[^\]\n]{0,40}\]\ \{\{?[^}\n]{1,80}\}\}?\ [A-Z]{4,8}\ -(?:\ |$)
        | \[?\d{4}-\d\d-\d\dT[\d:.]{8,20}Z\]?(?:\ |$)
        | [\w-]{1,60}[-_]\d{1,3}\ {2,40}\|(?:\ |$)){1,3}""",
    re.VERBOSE | re.M,
)
# The fields in which Livy, YARN, Jupyter and log services keep text.
_LOG_FIELD = re.compile(
    rf"""(["'])(?:log|logs|diagnostics|message|msg|traceback|evalue|stderr|stdout|textPayload)\1\s*:\s*
    (?:\[(?:\s*(?:{STRING})(?:\s*,)?)+|{STRING})""",
    re.VERBOSE,
)
# Here a \n belongs to a value.
_SETTING = re.compile(
    r"""["'](?:spark|yarn|kyuubi)\.[\w.-]{1,200}["']|(?<!\S)--[a-z]|^\s*(?:___\S{1,100}___\.)?spark\."""
)
_QUOTES = {"&quot;": '"', "&#39;": "'"}
_MAX_WRAPPINGS = 3


def without_prefixes(text: str) -> str:
    text = text.translate(_INVISIBLE).replace("\r\n", "\n").replace("\r", "\n")
    is_escaped = re.search(r"^&gt;", text, re.M)  # a quotation in Slack's exports
    return textwrap.dedent(_PREFIXES.sub("", saxutils.unescape(text, _QUOTES) if is_escaped else text))


def plain_lines(text: str) -> tuple[list[tuple[int, str]], list[Note]]:
    """Return the unwrapped lines, each with the number that it had in the text, and a note on what was mended."""
    text = _SURROGATE.sub("?", text)
    mended = _LONG_DASH.sub("--", text.translate(_TYPOGRAPHY))
    notes = [note("pasted-typography")] if mended != text else []
    mended = _LOST_BREAK.sub(" ", _CONTINUATION.sub(r"\\", mended))
    mended = _PRIVATE_KEY.sub(lambda key: key[1] + "\n" * key[0].count("\n"), _COLOUR.sub("", mended))
    return [(number, _bare(line)) for number, line in _unwrapped(mended, _MAX_WRAPPINGS)], notes


def _unwrapped(text: str, depth: int) -> Iterator[tuple[int, str]]:
    number, position = 1, 0
    for field in _LOG_FIELD.finditer(text) if depth else ():
        yield from _split(text[position : field.start()], number)
        number += text.count("\n", position, field.start())
        for string in re.findall(STRING, field[0])[1:]:
            yield from ((number, line) for _, line in _unwrapped(unquoted(string), depth - 1))
        number, position = number + field[0].count("\n"), field.end()
    yield from _split(text[position:], number)


def _split(text: str, first: int) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), first):
        if "\\n" in line and not _SETTING.search(line):
            for part in re.split(r"\\{1,4}n", line):
                yield number, re.sub(r"\\{1,4}r$", "", re.sub(r"\\{1,4}t", "\t", part))
        else:
            yield number, line


def _bare(line: str) -> str:
    line = _PREFIXES.sub("", line)  # of a log that was kept in a field
    if prompt := _PROMPT.match(line):
        line = line[prompt.end() :]
    line = _FENCE.sub("", line)
    inner = line.strip()
    return inner[1:-1] if inner.count("`") == 2 and inner[0] == inner[-1] == "`" else line
