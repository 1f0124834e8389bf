"""More data, in every table or in only some, and how much of each stage's work follows it."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tuning_assistant.errors import SettingError
from tuning_assistant.model.work.shuffles import Flow
from tuning_assistant.snapshot.plans import Operator, places_under
from tuning_assistant.snapshot.workload import Query, Workload
from tuning_assistant.units import listed

_SAMPLING = {"Sample": "sample()", "GlobalLimit": "limit()"}
_SAME_ROWS = 1.1
_UNEVEN_DOUBT = 0.04  # as a power of the growth
_TELLING_SHARE = 0.01  # of all rows, under which a table's change explains nothing


class Growth(NamedTuple):
    times: float = 1
    tables: tuple[str, ...] = ()  # those that grow; all, if none is named

    @classmethod
    def between(cls, before: Mapping[str, int], after: Mapping[str, int], in_all: float) -> "Growth":
        """Return how one run's data differs from another's, from each table's rows. A table may have been renamed."""
        least = _TELLING_SHARE * max(sum(before.values()), sum(after.values()))
        ratios = {name: after.get(name, 0) / max(rows, 1) for name, rows in before.items()}
        kept = {
            name for name, rows in before.items() if _is_same(ratios[name]) or abs(after.get(name, 0) - rows) <= least
        }
        was, now = (sum(rows for name, rows in each.items() if name not in kept) for each in (before, after))
        are_alike = len({ratios[name] > 1 for name in before.keys() & after.keys() - kept}) < 2
        are_paired = len(before.keys() - after.keys() - kept) == sum(
            rows > least for name, rows in after.items() if name not in before
        )
        if was and now and are_alike and are_paired and not _is_same(now / was):
            named = tuple(name for name in before if name not in kept or _is_same(ratios[name] * was / now))
            if len(named) < len(before):
                return cls(now / was, named)
        return cls(1 if _is_same(in_all) else in_all)

    @property
    def doubt(self) -> float:
        """How much wider a range is where only some tables grow, since their part in each stage is an estimate."""
        return max(self.times, 1 / self.times) ** _UNEVEN_DOUBT if self.tables else 1

    def in_all(self, table_rows: Mapping[str, int]) -> float:
        """Return how the rows of all the tables together grow."""
        if not (self.tables and (rows := sum(table_rows.values()))):
            return self.times
        return 1 + (self.times - 1) * sum(table_rows[name] for name in self.tables) / rows

    def of(self, plan: Sequence[Operator], top: Operator) -> float:
        """Return how an operator's rows grow. A join follows whichever of its sides does."""
        pending, seen = [top], set[int]()
        while pending:
            if (operator := pending.pop()).is_limit:
                continue
            if operator.table in self.tables or not (self.tables or operator.inputs or _is_lookup(operator, plan)):
                return self.times
            pending += [plan[at] for at in operator.inputs if at not in seen]
            seen.update(operator.inputs)
        return 1

    def of_stage(self, query: Query | None, flow: Flow) -> float:
        """Return how its work grows, going by the rows that it reads and that its operators give."""
        if not (self.tables and query and flow.operators):
            return self.times
        handled = (*flow.operators, *(query.plan[each.place] for each in flow.reads))
        rows = [(each.metrics["rows"], self.of(query.plan, each)) for each in handled if each.metrics.get("rows")]
        return sum(count * times for count, times in rows) / sum(count for count, _ in rows) if rows else self.times


def _is_lookup(leaf: Operator, plan: Sequence[Operator]) -> bool:
    """A few rows that the code itself makes, beside a real table, stay as they are."""
    if leaf.name not in ("LocalTableScan", "Scan ExistingRDD", "Range"):
        return False
    largest = max((each.metrics.get("rows", 0) for each in plan if each.table), default=0)
    return leaf.metrics.get("rows", 0) < _TELLING_SHARE * largest


def _is_same(ratio: float) -> bool:
    return 1 / _SAME_ROWS <= ratio <= _SAME_ROWS


def tables_named(names: object, workload: Workload) -> tuple[str, ...]:
    wanted = list(names) if isinstance(names, Collection) and not isinstance(names, str) else [names]
    if names is None or not wanted:
        return ()
    known = list(workload.table_rows)
    if unknown := [name for name in wanted if name not in known]:
        read = f"It read {listed(known[:12])}." if known else "No plan names its tables."
        raise SettingError(f"growing={unknown[0]!r:.60} is no table of this work. {read}")
    return tuple(name for name in known if name in wanted)


def sampling_call(workload: Workload) -> str | None:
    """Return the call with which the code cuts a table down before it works on it, as one does to try a job out."""
    for plan in (query.plan for query in workload.queries):
        for at, operator in enumerate(plan):
            if call := _SAMPLING.get(operator.name):
                below = [plan[each] for each in places_under(plan, at)]
                if any(each.table for each in below) and not any(each.keys and not each.is_scan for each in below):
                    return call
    return None
