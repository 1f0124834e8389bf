"""Spark names a column after a value where it is a literal without an alias, a map's key or one of a pivot's."""

import re
from collections.abc import Callable, Sequence

from tuning_assistant.sources.plans.nodes import Node

_NAME = re.compile(r"(?<![\w#])[^\W\d]\w{0,127}(?=#\d)")
_KEYWORDS = "AS|AND|OR|NOT|WHEN|THEN|ELSE|WHERE|FROM|LIKE|Filter|distinct|DISTINCT|else|div|lambda"
_NO_KEYWORD = "".join(rf"(?<!\b{word}\ )" for word in _KEYWORDS.split("|"))
_VALUE = re.compile(
    rf"""(?<![\w\#.]) (\w{{1,128}}) \]? \ AS\ \1 \#\d  # a literal or a map's key
      | \#\d{{1,12}} \[\d{{1,6}}\] (?:,\ [^()\#]{{1,40}}\))? \ AS\ (\w{{1,128}}) \#\d  # one of a pivot's array
      | (?: (?<=\w\ ){_NO_KEYWORD} | (?<=[.@]) ) (\w{{1,128}}) \#\d  # the end of a longer name""",
    re.X,
)
_PIVOTED = re.compile(r"pivotfirst\((.{1,5000}?), 0, 0\)|<=> (\w{1,128})\)\) ")
_UNNAMED = "_groupingexpression"  # as Spark calls a key that has no name


def without_values(nodes: Sequence[Node]) -> Callable[[str], str]:
    """Return a function that takes such names out of the text of one of these nodes."""
    inner = "\n".join(node.text for node in nodes if node.children)
    values = {match[1] or match[3] or (match[2] if "__pivot_" in inner else "") for match in _VALUE.finditer(inner)}
    pivoted = {word for match in _PIVOTED.finditer(inner) for word in (match[1] or match[2]).split(", ")}
    if not (values - {""} or pivoted):
        return str
    stored = {
        name for node in nodes if node.name.startswith(("Scan ", "BatchScan")) for name in _NAME.findall(node.text)
    }

    def unnamed(match: re.Match[str]) -> str:
        name = match[0]
        is_value = name in values or name in pivoted or name.rpartition("_")[0] in pivoted
        return _UNNAMED if is_value and name not in stored and not name.startswith(("_", "subquery")) else name

    return lambda text: _NAME.sub(unnamed, text)
