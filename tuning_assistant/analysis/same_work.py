"""Whether two runs did the same work, whatever was edited or tuned between them."""

import ast
import difflib
import re
import zlib
from collections.abc import Set

from tuning_assistant.analysis.actions import workload_actions
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.plans import AGGREGATES, JOINS, Operator
from tuning_assistant.snapshot.workload import Job, Query, Workload, is_python

Identity = tuple[str, ...]
_SIMILAR_CODE, _SIMILAR_SHAPE, _SAME_SHAPE = 0.6, 0.5, 0.75
_SIMILAR_SIZE = 10
_FINGERPRINT_PARTS = 40
_THINNING = ("ColumnarToRow", "Filter", "Project", "Sample")
# Every notebook or shell of one kind has the same name.
SHELL_NAME = re.compile(
    r"py?spark-?shell|spark[ -]shell|livy-session|zeppelin|sparklyr|sparksql::|kyuubi_|jupyter", re.I
)


def identity(operator: Operator) -> Identity | None:
    """Return what an operator does, apart from how Spark chose to run it. None for one that only serves the others."""
    if operator.name in JOINS:
        return "join", *sorted({*operator.keys, *operator.other_keys})
    if operator.name in AGGREGATES:
        return None if operator.mode == "partial" else ("aggregate", *sorted(operator.keys))
    if operator.is_scan:
        return None if operator.name == "InMemoryTableScan" else ("scan", operator.table or operator.name)
    if is_python(operator.name) or (operator.name in ("Filter", "Project") and set(operator.functions) - {"cast"}):
        return "function", *operator.functions
    return (operator.name, *operator.keys) if operator.name in ("Window", "Generate") else None


def shape(query: Query) -> frozenset[Identity]:
    """Return what a query does. A rewritten function is still the same work, so functions are left out."""
    parts = {each for operator in query.plan if (each := identity(operator)) and each[0] != "function"}
    parts |= {
        ("computes", *each.functions) for each in query.plan if each.name in AGGREGATES and each.mode != "partial"
    }
    return frozenset(parts or {("scan", scan.location or scan.format) for scan in query.scans})


def fingerprint(workload: Workload) -> tuple[int, ...]:
    """Return checksums of what the work does, to which the dates and numbers in a table's name make no difference."""
    sums = {zlib.crc32(_undated(part).encode()) for part in _parts(workload)}
    return tuple(sorted(sums)[:_FINGERPRINT_PARTS])


def is_rewrite(before: Workload, after: Workload) -> bool:
    """Whether the plans alone show other code. A run that did only a part of the other's work does not."""
    old, new = set(fingerprint(before)), set(fingerprint(after))
    return _overlap(old, new) < 0.5 and not (old <= new or new <= old)


def kept_rows(workload: Workload) -> int:
    """Return the rows that are left of what was read, after the filters and samples that follow each read at once."""
    total = 0
    for plan in (query.plan for query in workload.queries):
        thinned_by = {below: at for at, each in enumerate(plan) if each.name in _THINNING for below in each.inputs}
        for at in (at for at, each in enumerate(plan) if each.is_scan and not each.inputs):
            rows = plan[at].metrics.get("rows", 0)
            while at in thinned_by:
                at = thinned_by[at]
                rows = plan[at].metrics.get("rows", rows)
            total += rows
    return total


def _undated(part: Identity) -> str:
    return re.sub(r"[0-9]+", "", ascii(part))


def code_checksum(code: str) -> int:
    return zlib.crc32(ascii(_tokens(code)).encode())


def is_same_work(
    before: Snapshot, after: Snapshot, codes: tuple[str, str] = ("", ""), *, in_same_cell: bool = False
) -> bool:
    """`codes` are the two cells' texts, where the runs are of cells."""
    if before.workload is None or after.workload is None:
        return False
    old, new = _parts(before.workload), _parts(after.workload)
    first, second = map(_tokens, codes)
    scans = [{part for part in parts if part[0] == "scan"} for parts in (old, new)]
    if first and first == second:  # its variables may stand for other tables by now, and not just for another day's
        old_tables, new_tables = ({_undated(part) for part in each} for each in scans)
        return bool(old_tables & new_tables or not (old_tables and new_tables))
    if _overlap(*scans) < _SIMILAR_SHAPE:
        return False
    is_edit = bool(first) and difflib.SequenceMatcher(None, first, second, autojunk=False).ratio() >= _SIMILAR_CODE
    if in_same_cell:
        return is_edit or _overlap(old, new) >= _SIMILAR_SHAPE
    is_telling = is_edit or len(old & new) > 2  # many cells read one table and do one thing with it
    return _overlap(old, new) >= _SAME_SHAPE and (
        not first or (is_telling and _are_alike_in_size(before.workload, after.workload, _SIMILAR_SIZE))
    )


def reads_the_same(before: Snapshot, after: Snapshot) -> bool:
    """A laxer test, for two runs that the user chose to compare, whose tables or code may well differ."""
    old, new = _parts(before.work), _parts(after.work)
    has_plans = all(any(query.plan for query in each.work.queries) for each in (before, after))
    telling = {part for part in old & new if len(part) > 1 and part[0] != "computes"}
    if has_plans:
        return bool(telling)
    name = before.conf.get("spark.app.name", "")
    is_named_alike = name == after.conf.get("spark.app.name", "") and not SHELL_NAME.match(name)
    reads_alike = before.work.totals.input_records > 0 and _are_alike_in_size(before.work, after.work, 2)
    return is_named_alike or before.app_id == after.app_id or bool(old & new) or reads_alike


def same_jobs(whole: Workload, part: Workload) -> list[int]:
    """Return the latest jobs of `whole` that did what each action of `part` did, or none if any action has no twin."""
    earlier, chosen = _action_shapes(whole), list[int]()
    for outline, _ in reversed(_action_shapes(part)):
        if (twin := next((pair for pair in reversed(earlier) if pair[0] == outline), None)) is None:
            return []
        earlier.remove(twin)
        chosen += [job.id for job in twin[1]]
    return chosen if chosen and _are_alike_in_size(whole.only(chosen), part, 2) else []


def _action_shapes(workload: Workload) -> list[tuple[frozenset[Identity], list[Job]]]:
    queries = {query.id: query for query in workload.queries}
    calls = {stage.id: stage.name.partition(" ")[0] for stage in workload.stages}

    def outline(job: Job) -> frozenset[Identity]:
        if job.query_id in queries:
            return shape(queries[job.query_id])
        return frozenset(("call", calls[each]) for each in job.stage_ids if each in calls)

    return [(outline(jobs[0]), jobs) for jobs in workload_actions(workload)]


def _parts(workload: Workload) -> set[Identity]:
    parts = {part for outline, _ in _action_shapes(workload) for part in outline}
    return {part for part in parts if part[0] != "call"} or parts  # reading a schema is no part of the work


def _overlap(one: Set[object], other: Set[object]) -> float:
    return len(one & other) / len(one | other) if one or other else 1


def _are_alike_in_size(one: Workload, other: Workload, ratio: float) -> bool:
    less, more = sorted(each.totals.input_records for each in (one, other))
    return more <= ratio * max(less, 1)


def _tokens(code: str) -> list[str]:
    """Comments and layout are no part of it."""
    try:
        return ast.unparse(ast.parse(code)).replace(".", " ").replace("(", " ").split()[:2000]
    except (SyntaxError, ValueError, RecursionError):
        return code.split()[:2000]
