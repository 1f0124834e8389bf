"""How each join would run under another broadcast threshold, or on more data. Mirrors JoinSelection."""

import math
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from itertools import takewhile
from typing import NamedTuple

from tuning_assistant.snapshot.plans import AGGREGATES, JOINS, Operator, places_under
from tuning_assistant.snapshot.workload import Query, Stage
from tuning_assistant.spark.catalog import ADAPTIVE, ADAPTIVE_BROADCAST_LIMIT, BROADCAST_LIMIT
from tuning_assistant.spark.settings import Settings

# Task seconds for each row, fitted like those of shuffles.py.
WRITE_SECONDS, READ_SECONDS, SORT_SECONDS, COLLECT_SECONDS = 1.4e-7, 1e-7, 1.8e-7, 2.5e-7
BUILD_SECONDS = 2e-7  # of the driver's, between two jobs, to hash a row that is broadcast
POINTER_BYTES = 44  # beside each row that is sorted or grouped, in an array that doubles as it fills
_NARROW_BYTES, _WIDENING = 24, 0.7  # a wider row costs more, by this power of its size
# Spark takes a table's size on disk, times the share of its width that is read. Only a footer tells the whole width.
_COLUMN_SHARE, _LEAST_SHARE = 0.055, 0.014
_MOST_PACKED = 20  # times smaller on disk than in memory
DOUBT = 1.6  # how far, as a ratio, such an estimate may be from Spark's own
_LEAST_FILLED = "spark.sql.adaptive.nonEmptyPartitionRatioForBroadcastJoin"
_MULTIPLYING = 4  # times the rows of the larger side
_PAIRS_MS = 0.01  # for each row, which is many times what an ordinary join takes
_NEARLY_ALL = 0.9  # of a shuffle's rows, or of a table's bytes
_SERVING = ("Sort", "AQEShuffleRead", "CustomShuffleReader", "BroadcastExchange")


class Method(Enum):
    BROADCAST = "planned as a broadcast, with no shuffle"
    LATE_BROADCAST = "shuffled, and then broadcast once AQE has seen the size"
    SORT_MERGE = "shuffled and sorted"


class Limits(NamedTuple):
    planned: int
    adaptive: int
    fewest_keys: float  # of a side that AQE broadcasts. Mirrors DynamicJoinSelection, which counts the empty partitions

    @classmethod
    def of(cls, settings: Settings) -> "Limits":
        planned = settings.size_bytes(BROADCAST_LIMIT)
        if not settings.flag(ADAPTIVE):
            return cls(planned, -1, 0)
        fewest_keys = _keys_to_fill(settings.number(_LEAST_FILLED), settings.integer(settings.shuffle_key))
        return cls(planned, settings.size_bytes(ADAPTIVE_BROADCAST_LIMIT, planned), fewest_keys)


class Side(NamedTuple):
    rows: int
    real_bytes: float
    estimate_bytes: float | None  # Spark's, before anything runs; None where it takes the size to be huge
    exchange: int | None  # the place of the shuffle that was made for this join
    stage: int | None  # the id of the stage that produces its rows
    tables: str
    top: Operator
    keys: float  # how many different ones it has at most

    def grown(self, times: float) -> "Side":
        estimate_bytes = self.estimate_bytes and self.estimate_bytes * times
        sized = self._replace(real_bytes=self.real_bytes * times, estimate_bytes=estimate_bytes)
        return sized._replace(rows=round(self.rows * times), keys=self.keys * times)

    @property
    def weight(self) -> float:
        """What one of its rows costs to move, as a multiple of a row of two numbers."""
        return float(max(self.real_bytes / max(self.rows, 1) / _NARROW_BYTES, 1) ** _WIDENING)


class Join(NamedTuple):
    stage: int
    method: Method
    sides: tuple[Side, Side]
    buildable: tuple[int, ...]
    is_forced: bool = False  # by a hint or a NOT IN, so that it is broadcast at any size
    shares_shuffle: bool = False  # its larger side's, with a window
    prunes: bool = False  # its larger side's folders, by the keys that it broadcasts
    multiplies: bool = False  # its rows, since both sides repeat the key
    is_inner: bool = False  # or a semi join: both give nothing for a partition in which either side is empty
    skips: bool = False  # whether a sort-merge leaves a right partition unread where the left one is empty
    tasks: int = 1  # that would sort and merge
    builder: int = -1  # the id of the stage that collects what is broadcast

    @property
    def reached(self) -> float:
        """The share of the right side's rows that a sort-merge reads."""
        return 1 - math.pow(1 - 1 / self.tasks, max(self.sides[0].keys, 1)) if self.skips else 1

    @property
    def small(self) -> int:
        return min(self.buildable, key=lambda at: self.sides[at].real_bytes)

    def planned(self) -> "Join":
        """Return the join as it is broadcast before anything runs: by the smaller estimate, however wrong that is."""
        sizes = {at: (self.sides[at].estimate_bytes or math.inf, self.sides[at].real_bytes) for at in self.buildable}
        return self._replace(buildable=(min(sizes, key=sizes.__getitem__),))

    def under(self, limits: Limits, error: float = 1) -> Method:
        """`error` multiplies the estimates."""
        sides = [self.sides[at] for at in self.buildable]
        if any(each.estimate_bytes and each.estimate_bytes * error <= limits.planned for each in sides):
            return Method.BROADCAST
        fewest_keys = limits.fewest_keys * self.is_inner
        fits = any(each.real_bytes <= limits.adaptive and each.keys * error >= fewest_keys for each in sides)
        return Method.LATE_BROADCAST if fits else Method.SORT_MERGE


def joins(query: Query, limits: Limits, ran_in: Mapping[int, Stage], read_bytes: Mapping[int, int]) -> Iterator[Join]:
    """`limits` are those that the query ran with.

    `ran_in` gives each join's stage by its place, and `read_bytes` each stage's input by its id.
    """
    plan = query.plan
    for place, operator in enumerate(plan):
        is_broadcast = operator.name == "BroadcastHashJoin"
        if not (is_broadcast or operator.name == "SortMergeJoin") or len(operator.inputs) != 2 or place not in ran_in:
            continue
        sides, buildable = [_side(query, at, read_bytes) for at in operator.inputs], operator.broadcastable
        built, stage = int(operator.origin != "BuildLeft"), ran_in[place]
        method = Method.SORT_MERGE
        estimate = sides[built].estimate_bytes or sides[built].real_bytes
        is_over = estimate * _LEAST_SHARE / _COLUMN_SHARE / 4 > limits.planned
        is_over |= sides[built].real_bytes > _MOST_PACKED * limits.planned
        # An estimate of a table's whole size means that all its columns were read, and leaves little doubt.
        size_bytes = first_inputs(plan, operator.inputs[built])[-1].metrics.get("bytes", math.inf)
        is_over |= (sides[built].estimate_bytes or 0) >= max(_NEARLY_ALL * size_bytes, DOUBT * limits.planned)
        if is_broadcast:
            # A side that was grouped by the join's keys needs no other shuffle, and AQE sees its size all the same.
            was_measured = any(each.name == "Exchange" for each in first_inputs(plan, operator.inputs[built]))
            is_late = is_over and was_measured and sides[built].real_bytes <= limits.adaptive
            is_late = not operator.is_null_aware and (is_late or any(each.exchange is not None for each in sides))
            method = Method.LATE_BROADCAST if is_late else Method.BROADCAST
        if method is Method.BROADCAST:
            if operator.is_null_aware or is_over:
                yield Join(stage.id, method, (sides[0], sides[1]), (built,), is_forced=True)
                continue
            sides[built] = sides[built]._replace(estimate_bytes=min(estimate, limits.planned / DOUBT))
            buildable = (built,)
        elif not is_broadcast and any(_is_tiny(sides[at], limits) for at in buildable):
            continue  # only a hint keeps such a side from being broadcast
        else:  # what Spark did shows that its estimates were over the threshold
            least = limits.planned * DOUBT + 1
            sides = [
                each._replace(estimate_bytes=each.estimate_bytes and max(each.estimate_bytes, least)) for each in sides
            ]
        if buildable:
            is_inner, builder = operator.mode in ("Inner", "LeftSemi"), (-1, *plan[operator.inputs[built]].stages)[-1]
            join = Join(stage.id, method, (sides[0], sides[1]), buildable, is_inner=is_inner, builder=builder)
            if method is not Method.BROADCAST and operator.mode != "RightOuter" and not stage.is_peek:
                join = _with_keys(join, stage)
            larger = places_under(plan, operator.inputs[1 - join.small])
            windows = (at for at, each in enumerate(plan) if each.name == "Window" and join.stage in each.stages)
            shares = not is_broadcast and any(at in larger or place in places_under(plan, at) for at in windows)
            by_key = (at for at in larger if {*plan[at].keys} & {*operator.keys, *operator.other_keys})
            prunes = any(plan[each].name == "SubqueryBroadcast" for at in by_key for each in plan[at].subqueries)
            multiplies = operator.metrics.get("rows", 0) > _MULTIPLYING * max(each.rows for each in sides) > 0
            if operator.columns:  # Spark counts only the pairs that pass the condition, so the others show as time
                multiplies |= stage.totals.cpu_ms > _PAIRS_MS * sum(each.rows for each in sides) > 0
            yield join._replace(shares_shuffle=shares, prunes=prunes, multiplies=multiplies)


def _is_tiny(side: Side, limits: Limits) -> bool:
    return max(4 * (side.estimate_bytes or math.inf), side.real_bytes) < limits.planned


def _with_keys(join: Join, stage: Stage) -> Join:
    """A stage that read only a part of the right side's shuffle shows how few keys the left side has."""
    left, right = join.sides
    if left.exchange is None or right.exchange is None or not right.rows:
        return join
    share = (stage.totals.shuffle_read_records - left.rows) / right.rows
    if 0 < share < _NEARLY_ALL and stage.tasks > 1:  # and some more keys may have fallen where others had
        left = left._replace(keys=min(left.keys, _keys_to_fill(share, stage.tasks) + share / (1 - share)))
    return join._replace(sides=(left, right), skips=True, tasks=stage.tasks)


def _keys_to_fill(share: float, partitions: int) -> float:
    """Return how many keys, falling at random, reach this share of the partitions."""
    return math.log(max(1 - share, 1e-9)) / math.log(1 - 1 / partitions) if partitions > 1 else 0


def _side(query: Query, at: int, read_bytes: Mapping[int, int]) -> Side:
    plan = query.plan
    while plan[at].name in _SERVING and plan[at].inputs:
        at = plan[at].inputs[0]
    top, below = plan[at], first_inputs(plan, at)
    is_shuffled = top.name == "Exchange" and top.origin in ("ENSURE_REQUIREMENTS", "")
    tables = ", ".join(list(dict.fromkeys(each.table for each in below if each.table))[:2])
    own = takewhile(lambda each: each.name not in JOINS, below)
    tables = f"the grouping of {tables}" if tables and any(each.name in AGGREGATES for each in own) else tables
    exchange, stage = at if is_shuffled else None, next(iter(top.stages[-1:]), None)
    rows, real_bytes = size_of(below)
    # AQE keeps no sort-merge for a side without rows.
    return Side(rows, real_bytes, _estimate(query, below, read_bytes), exchange, stage, tables, top, rows or math.inf)


def _estimate(query: Query, below: Sequence[Operator], read_bytes: Mapping[int, int]) -> float | None:
    """Mirrors SizeInBytesOnlyStatsPlanVisitor: a filter changes nothing, and a join multiplies its sides' sizes."""
    if any(each.is_limit for each in takewhile(lambda each: each.name not in (*JOINS, "Union"), below)):
        return size_of(below)[1]
    is_combined = any(each.name in (*JOINS, "Union") and each.mode not in ("LeftSemi", "LeftAnti") for each in below)
    if is_combined or not (size_bytes := below[-1].metrics.get("bytes")):
        return None
    width = _width(below)
    share = _COLUMN_SHARE * (1 + width)
    scan = next((each for each in query.scans if each.size_bytes == size_bytes), None)
    if scan and scan.columns:
        share = width / scan.columns
    elif scan and scan.format in ("parquet", "orc") and scan.stage_id is not None:
        # Reading nearly all of the bytes means nearly all of the columns, whereas a part of them tells little.
        whole_bytes = sum(each.size_bytes or 0 for each in query.scans if each.stage_id == scan.stage_id)
        share = max(share, (read_bytes.get(scan.stage_id, 0) / whole_bytes) ** 2)
    return size_bytes * min(share, 1)


def size_of(below: Sequence[Operator]) -> tuple[int, float]:
    """Return the rows that the first of a chain of operators gives, and their bytes in memory."""
    rows = next((each.metrics["rows"] for each in below if "rows" in each.metrics), 0)
    top = next((each for each in below if each.name not in _SERVING), below[0])
    return rows, top.metrics.get("bytes", 0) if top.name == "Exchange" else rows * (8 + 12 * _width(below))


def _width(below: Sequence[Operator]) -> int:
    return next((len(each.columns) for each in below if each.name == "Project" or each.is_scan), 0) or 1


def first_inputs(plan: Sequence[Operator], at: int) -> list[Operator]:
    """Return an operator, its first input, that one's first input, and so on."""
    chain = [plan[at]]
    while chain[-1].inputs:
        chain.append(plan[chain[-1].inputs[0]])
    return chain
