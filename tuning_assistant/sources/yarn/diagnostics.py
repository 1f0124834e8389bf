"""YARN's diagnostics of an application, made short and safe to keep."""

import re

from tuning_assistant.privacy.text import safe_lines

_LINES_KEPT = 120
_LINE_CHARS = 500
_FRAMES_KEPT = 8  # of each exception: enough to tell the driver's from an executor's
_SPARKS_FRAMES_KEPT = 5  # wherever they are, since they tell what Spark was doing
_PROCESS = re.compile(r"\|- (?:\d{1,10} ){4}\([^)]{1,40}\)")
_TELLING = re.compile(
    r"-Xmx\d{1,12}[kmgKMG]?\b|org\.apache\.spark\.deploy\.yarn\.(?:ApplicationMaster|ExecutorLauncher)"
)


def diagnostic_lines(diagnostics: str) -> tuple[str, ...]:
    """The first and the last lines are kept of a long text, since a cause stands at one end or the other."""
    lines, frames, sparks = [], 0, 0
    for indented in filter(str.strip, diagnostics.splitlines()):
        line = indented.strip()
        frames = frames + 1 if line.startswith("at ") else 0
        is_sparks = line.startswith("at org.apache.spark.")
        sparks = sparks + is_sparks if frames else 0
        if process := _PROCESS.match(line):  # a command line holds the job's arguments, and those may be secret
            lines.append(" ".join([process[0], *_TELLING.findall(line)]))
        elif frames <= _FRAMES_KEPT or (is_sparks and sparks <= _SPARKS_FRAMES_KEPT):
            lines.append("\t" * bool(frames or indented[0].isspace()) + line)
    if len(lines) > _LINES_KEPT:
        lines = [*lines[: _LINES_KEPT // 2], *lines[-_LINES_KEPT // 2 :]]
    return tuple(line.lstrip() for line in safe_lines(lines, _LINE_CHARS))
