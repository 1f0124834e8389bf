"""What an operator's arguments say. Spark prints literals bare, so only what is provably a name is taken from them."""

import functools
import re
from typing import Any

from tuning_assistant.privacy.secrets import HIDDEN
from tuning_assistant.privacy.text import safe_text
from tuning_assistant.snapshot.plans import AGGREGATES, DEAR_FUNCTIONS, JOINS, LONG_CASE, RUNNING

_COLUMN = re.compile(r"(?<![\w#])([^\W\d]\w{0,127})#\d")
_FUNCTION = re.compile(r"(?<![\w#])([a-z_<][\w>]{1,60}|RLIKE)\((?=(?:[a-z_]\w*\(|\(|distinct )*[^\W\d]\w*#\d)")
_PARSING = re.compile(r"\b(from_json|from_csv)\((?=StructField\()")  # whose schema comes before its column
_CALL = re.compile(r"\w\(\w{1,128}#\d")
_LIST = re.compile(r" IN \([^()]*\)| INSET [^()]*")  # one look-up, however many values it has
_NOT_NULL = re.compile(r"isnotnull\(\w+#\w+\)")
_BRACKETS = re.compile(r"[\[\]]")
_JOIN_TYPE = re.compile(r"\b(Inner|Cross|(?:Left|Right|Full)Outer|Left(?:Semi|Anti|Single)|ExistenceJoin)\b")
_PARTITIONING = re.compile(
    r"(SinglePartition|RoundRobin|hash|range)(?:[pP]artitioning\((?:(.*), )?(\d{1,9})\))?(?:, ([A-Za-z_]+))?"
)
_PUSHED = re.compile(
    r"\b(?!IsNotNull)(?:EqualTo|EqualNullSafe|GreaterThan\w*|LessThan\w*|In|IsNull|String\w+)\((\w+)[,)]"
)
_PUSHED_TO_ICEBERG = re.compile(r"\b(\w{1,128}) (?:[<>=]|IN\b|LIKE\b|IS NULL)")
_SHRINKING = re.compile(r"(Range)?Frame, (?!unboundedpreceding)[^,]{1,40}, unboundedfollowing")
_SLIDING = re.compile(r"(Range)?Frame, (?:-\d{2}|currentrow\$\(\), \d{2})")
_PLAIN_UDF = re.compile(r"\], [13]01\b")  # whose rows travel in Arrow's batches, by default from Spark 4.2
_GENERATOR = re.compile(r"\b((?:pos)?explode)\((sequence|split)\(")  # whose first argument may be a literal
_TEXT_MATCH = re.compile(r"(Contains|With|RLIKE)\(| LIKE ")
_COMPUTED = re.compile(r"(?<!\w)(_groupingexpression|_w\d+)#")
_SPARKS_OWN = ("subquery", "dynamicpruning", "pythonUDF", "_groupingexpression", "_w", "spark_grouping_id", "_extract_")
_MOST_NAMES, _MOST_CHARS = 200, 20_000
_MANY_BRANCHES = 100


@functools.lru_cache(maxsize=2048)  # a job repeats its operators, under new ids
def described(name: str, text: str) -> dict[str, Any]:
    """Return the fields of an Operator that come from its arguments."""
    fields = _fields(name, text)
    is_for_each_row = name in ("Project", "Filter") or (name in AGGREGATES and "partial_" in text)
    if is_for_each_row and max(case.count(" WHEN ") for case in re.split(r" END\b(?!#)", text)) >= _MANY_BRANCHES:
        return fields | {"functions": (*fields["functions"], LONG_CASE)}
    return fields


def _fields(name: str, text: str) -> dict[str, Any]:
    whole, text = text, text[:_MOST_CHARS]
    if name.startswith(("Scan ", "BatchScan")):
        return _scan(name, text)
    if name in JOINS:
        return _join(text)
    if name == "Filter":
        tested = _NOT_NULL.sub("", text)
        is_list = " OR " not in text and " AND " not in tested.strip("( AND)")
        return {
            "columns": _columns(tested),
            "functions": _functions(tested),
            "form": "match" if 2 * len(_TEXT_MATCH.findall(text)) > len(re.findall(" OR | AND ", tested)) else "",
            "condition_chars": 0 if is_list else len(_LIST.sub("", whole)),
        }
    if name == "Exchange" and (match := _PARTITIONING.search(text)):
        mode = {"SinglePartition": "single", "RoundRobin": "round-robin"}.get(match[1], match[1])
        return {"mode": mode, "keys": _columns(match[2] or ""), "count": int(match[3] or 1), "origin": match[4] or ""}
    if name in AGGREGATES:
        keys, _, applied = text.partition(", functions=")
        applied = applied.partition(", output=")[0]
        mode = (
            "partial" if "partial_" in applied or "merge_" in applied else "distinct" if "(distinct " in applied else ""
        )
        names = dict.fromkeys(re.findall(r"(?:\[|\), )(?:partial_|merge_|finalmerge_)?([a-z_]\w{0,40})\(", applied))
        names |= dict.fromkeys(
            each for each in _functions(applied) if "partial_" in applied and each.startswith(DEAR_FUNCTIONS)
        )
        summaries = len(re.findall(r"(?:percentile_approx|approx_percentile)\(", applied)) or None
        return {
            "keys": _keys(keys),
            "functions": tuple(names),
            "columns": _columns(applied),
            "mode": mode,
            "count": summaries,
        }
    if name == "Window" and (lists := _lists(text)):
        rest = [each for each in lists[1:] if each.strip()]
        order = [each for each in rest if re.search(r" (ASC|DESC)\b", each)]
        frame = _SHRINKING.search(text) or _SLIDING.search(text)
        return {
            "keys": _keys(" ".join(each for each in rest if each not in order)),
            "other_keys": _keys(" ".join(order)),
            "origin": " ".join(dict.fromkeys(re.findall(r" (ASC|DESC)\b", " ".join(order)))),
            "mode": ("shrinking" if frame.re is _SHRINKING else "sliding") + " range" * bool(frame[1]) if frame else "",
            "form": _frames(lists[0]),
            "functions": tuple(
                dict.fromkeys(
                    re.findall(r"\b(row_number|(?:dense_|percent_)?rank|lag|lead|ntile|cume_dist)\(", lists[0])
                )
            ),
        }
    if name == "Sort":
        return {
            "keys": _columns(text),
            "origin": "DESC" if " DESC" in text else "",
            "mode": "global" if "], true" in text else "bucket" if "pmod(hash(" in text else "",
        }
    if name == "Coalesce" and (count := re.match(r"\W*(?:Coalesce )?(\d{1,9})", text)):
        return {"count": int(count[1])}
    if name == "Expand":
        return {"mode": "grouping-sets" if "spark_grouping_id" in text else "distinct" if "gid#" in text else ""}
    if name in ("Generate", "Project", "InMemoryTableScan", "InMemoryRelation") or "Python" in name or "Pandas" in name:
        first = text if name in ("Generate", "FlatMapGroupsInPandas") else next(iter(_lists(text)), text)
        computed = " ".join(_CALL.findall(first)) if name == "Project" else ""
        columns = tuple(dict.fromkeys(_columns(computed) + _columns(first)))
        is_by_row = name.startswith("ArrowEvalPython") and _PLAIN_UDF.search(whole)
        making = _GENERATOR.search(text) if name == "Generate" else None
        functions = tuple(dict.fromkeys((making.groups() if making else ()) + _functions(first)))
        return {"columns": columns, "functions": functions, "mode": "by-row" if is_by_row else ""}
    return {}


def _frames(expressions: str) -> str:
    """Return "whole" where each of a window's functions sees all its rows, or the one function that adds them up."""
    frames = set(re.findall(r"Frame, ([\w-]*)[^,]*, ([\w-]*)", expressions))
    functions = set(re.findall(r"(?:^| AS [^#]*#\w+, )(\w+)\(", expressions))
    if frames == {("unboundedpreceding", "unboundedfollowing")}:
        return "whole"
    adds_up = len(functions) == 1 and functions <= {*RUNNING}
    return functions.pop() if adds_up and frames == {("unboundedpreceding", "currentrow")} else ""


def _scan(name: str, text: str) -> dict[str, Any]:
    def field(key: str) -> str:
        return next(iter(_lists(text.partition(f"{key}: ")[2])), "")

    output = next((each for each in _lists(text) if "#" in each), "")
    columns = _columns(output)
    pushed = _PUSHED.findall(field("PushedFilters")) + _PUSHED_TO_ICEBERG.findall(text.partition("[filters=")[2])
    facts: dict[str, Any] = {
        "columns": columns,
        "pushed": tuple(each for each in dict.fromkeys(pushed) if each in columns),
        "other_keys": _columns(_NOT_NULL.sub("", field("PartitionFilters"))),
    }
    # A partition column is in the output, but not among those that are read from the files.
    schema = re.search(r"ReadSchema: struct<(.*)>", text)
    if schema and "more field" not in schema[1] and "JDBC" not in name:
        stored = set(re.findall(r"(?:^|,)(\w+):", schema[1]))
        facts["keys"] = tuple(each for each in columns if each not in stored)
    if jdbc := re.search(r"(?:\((.{0,200}?)\) )?\[numPartitions=(\d{1,9})\]", text):
        facts["count"] = int(jdbc[2])
        table = jdbc[1] if re.fullmatch(r"[\w.]+", jdbc[1] or "") else ""  # else it is a query, with its literals
    elif named := re.match(r"(?:\w*Scan(?: [a-z]+)? )?(?:spark_catalog\.)?([\w.]{1,200}) ?\[", text):
        table = named[1] if "." in named[1] else ""
    else:
        table = ""
    folders = [part for part in field("Location").partition(",")[0].split("/")[1:] if re.fullmatch(r"[\w. -]*\w", part)]
    folders = [part for part in folders if not re.match(r"part-\d{5}", part)]  # a stream lists its new files
    shown = safe_text(table or (folders[-1] if folders else ""), 80)
    return facts | {"table": "" if HIDDEN in shown else shown}


def _join(text: str) -> dict[str, Any]:
    kind, side = _JOIN_TYPE.search(text), re.search(r"Build(?:Left|Right)", text)
    sides = _lists(text[: kind.start()]) if kind else []
    condition = text[kind.end() :] if kind else text
    return {
        "mode": kind[1] if kind else "Inner",
        "origin": side[0] if side else "",
        "keys": _columns(sides[0]) if sides else (),
        "other_keys": _columns(sides[1]) if sides[1:] else (),
        "columns": _columns(condition),
        "functions": _functions(condition) + ("collate",) * any(each.startswith("collate(") for each in sides),
        "form": _form(condition),
        "has_computed_keys": any("(" in each for each in sides),
        "is_null_aware": "LeftAnti, BuildRight, true" in text,
    }


def _form(condition: str) -> str:
    ors = (each.start() for each in re.finditer(" OR ", condition))
    if any(condition.count("(", 0, at) - condition.count(")", 0, at) <= 1 for at in ors):
        return "either" if " = " in condition else "match"
    is_range = re.search(r" [<>]=? ", condition) and not _TEXT_MATCH.search(condition)
    return "" if is_range or "#" not in condition else "match"


def _lists(text: str) -> list[str]:
    """Return what stands in each outermost pair of square brackets. Spark may have cut the last one short."""
    found, depth, start = [], 0, 0
    for bracket in _BRACKETS.finditer(text):
        if bracket[0] == "[":
            depth, start = depth + 1, start if depth else bracket.end()
        elif depth:
            depth -= 1
            found += [] if depth else [text[start : bracket.start()]]
    return [*found, text[start:]] if depth else found


def _columns(text: str) -> tuple[str, ...]:
    names = dict.fromkeys(_COLUMN.findall(text))
    return tuple(name for name in names if not name.startswith(_SPARKS_OWN))[:_MOST_NAMES]


def _keys(text: str) -> tuple[str, ...]:
    """A key that is computed has only a name of Spark's. A rewrite that left it out would merge groups."""
    return _columns(text) + ("<expression>",) * bool(_COMPUTED.search(text))


def _functions(text: str) -> tuple[str, ...]:
    return tuple(
        name.replace("RLIKE", "rlike")
        for name in dict.fromkeys(_FUNCTION.findall(text) + _PARSING.findall(text))
        if name not in ("isnotnull", "might_contain", "xxhash64", "dynamicpruningexpression")
    )[:_MOST_NAMES]
