"""Turn a plan as it was read into the one that a snapshot keeps, and find the stage in which each operator ran."""

import functools
import re
from collections.abc import Sequence

from tuning_assistant.snapshot.plans import Operator
from tuning_assistant.snapshot.workload import Stage
from tuning_assistant.sources.plans.arguments import described
from tuning_assistant.sources.plans.metrics import NAMES
from tuning_assistant.sources.plans.nodes import Node
from tuning_assistant.sources.plans.values import without_values

_ID = re.compile(r"(?<=#)\d+|plan_id=\d+")
_SUBQUERIES = ("Subquery", "SubqueryBroadcast", "SubqueryAdaptiveBroadcast")
_BOUNDARIES = ("Exchange", "BroadcastExchange", *_SUBQUERIES)


def operators(root: Node, stages: Sequence[Stage]) -> tuple[Operator, ...]:
    """`stages` are those that the query's jobs ran."""
    nodes = _parents_first(root)
    places = {node: at for at, node in enumerate(nodes)}
    ran_in = _stages_of(nodes, stages)
    plan, cleaned = [], without_values(nodes)
    for node in nodes:
        name, metrics = short_name(node.name), dict[str, int]()
        for metric, value in node.metrics.items():
            if (short := NAMES.get(metric)) and (value > 0 or short == "rows"):
                metrics[short] = metrics.get(short, 0) + value
        later = [child for child in node.children if places[child] > places[node]]
        plan.append(
            Operator(
                name=name,
                inputs=tuple(places[child] for child in later if child.name not in _SUBQUERIES) or (),
                subqueries=tuple(places[child] for child in later if child.name in _SUBQUERIES) or (),
                metrics=metrics,
                stages=ran_in.get(node, ()),
                **described(name, cleaned(_ID.sub("0", node.text) if len(node.text) < 1000 else node.text)),
            )
        )
    return tuple(plan)


@functools.lru_cache(maxsize=256)
def short_name(name: str) -> str:
    """Return a node's name without the table or connection that may follow it."""
    words = re.findall(r"\w+", name[:100]) or ["Unknown"]
    return " ".join(words[:2]) if words[0] in ("Execute", "Scan") else words[0]


def _parents_first(root: Node) -> list[Node]:
    order, seen, pending = [], {root}, [(root, iter(root.children[::-1]))]
    while pending:
        children = pending[-1][1]
        if (child := next(children, None)) is None:
            order.append(pending.pop()[0])
        elif child not in seen:
            seen.add(child)
            pending.append((child, iter(child.children[::-1])))
    return order[::-1]


def _stages_of(nodes: Sequence[Node], stages: Sequence[Stage]) -> dict[Node, tuple[int, ...]]:
    """The operators between two exchanges run in one stage. If none of them names it, it is found by its row counts."""
    heads: dict[Node, Node] = {}
    parts: dict[Node, list[Node]] = {}
    for node in nodes:
        head = node if node.name in _BOUNDARIES else heads.get(node, node)
        parts.setdefault(head, []).append(node)
        heads.update((child, head) for child in node.children)
    known = {stage.id for stage in stages}
    found = {
        head: {each for node in part if node.name not in (*_BOUNDARIES, "AQEShuffleRead") for each in node.stage_ids}
        & known
        for head, part in parts.items()
    }
    free = [stage for stage in stages if not any(stage.id in ids for ids in found.values())]
    for head, part in reversed(parts.items()):
        if not found[head] and (stage := _likeliest(head, part, free, is_root=head is nodes[0])):
            found[head] = {stage.id}
            free.remove(stage)
    # A sort first samples its input in a stage of its own, and a limit or a write may take several too.
    for stage in free:
        alike = {each.id for each in stages if _reads_alike(stage, each)}
        twin = next((head for head, ids in found.items() if ids & alike), nodes[0])
        found[twin].add(stage.id)
    return {node: tuple(sorted(found[head])) or () for head, part in parts.items() for node in part}


def _likeliest(head: Node, part: Sequence[Node], free: Sequence[Stage], *, is_root: bool) -> Stage | None:
    if head.name == "Exchange":
        written = head.metrics.get("shuffle records written")
        return next((stage for stage in free if written and stage.totals.shuffle_write_records == written), None)
    results = [stage for stage in free if not stage.totals.shuffle_write_bytes]
    if is_root:
        return results[-1] if results else None
    counts = {node.metrics.get("number of output rows") for node in part if not node.children or "Scan" in node.name}
    counts |= {child.metrics.get("shuffle records written") for node in part for child in node.children}
    for stage in results:
        rows = stage.totals.input_records or stage.totals.shuffle_read_records
        if rows and rows in counts:
            return stage
    # The RDD behind a DataFrame may read any number of rows.
    is_broadcast_rdd = head.name == "BroadcastExchange" and any(
        node.name.startswith("Scan ExistingRDD") for node in part
    )
    return next((stage for stage in results if is_broadcast_rdd and "withThreadLocalCaptured" in stage.name), None)


def _reads_alike(one: Stage, other: Stage) -> bool:
    rows = [(stage.tasks, stage.totals.input_records, stage.totals.shuffle_read_records) for stage in (one, other)]
    return rows[0] == rows[1] and any(rows[0][1:])
