"""What a partial aggregate leaves to be shuffled. Smaller tasks meet each key less often, and so combine fewer rows."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tuning_assistant.model.work.joins import WRITE_SECONDS
from tuning_assistant.model.work.shuffles import Flow
from tuning_assistant.snapshot.plans import AGGREGATES
from tuning_assistant.snapshot.workload import Query, Stage

_ON_ROWS = 0.7  # of the final aggregate's stage; the rest follows the groups
_MOST_ROW_SECONDS = 2e-6  # a stage that takes longer for a row is doing something else too


class Combining(NamedTuple):
    writer: int  # like `reader`, an index into the planner's stages
    reader: int
    tasks: int
    rows: int  # that go into the partial aggregate
    shuffled: int
    groups: int
    row_seconds: float  # the reader's

    def seconds(self, tasks: int, growth: float) -> tuple[float, float]:
        """Return how many more task seconds the writer and the reader take, with this many writing tasks."""
        # More data is taken to bring more keys, so tasks that only grow with it combine no better.
        alike = sorted((tasks / growth, tasks, self.tasks))[1]
        was, now = self._if_scattered(self.tasks), self._if_scattered(alike)
        # Where a key's rows lie together, it matters little how the tasks are cut. The run tells how far they do.
        scattered = min((self.shuffled - self.groups) / (was - self.groups), 1) if was > 1.2 * self.groups else 0.0
        more = min(max(scattered, 0) * (now - was), self.rows - self.shuffled) * growth
        return more * WRITE_SECONDS, more * self.row_seconds

    def _if_scattered(self, tasks: float) -> float:
        """Return the rows that these tasks would shuffle, if the keys fell at random."""
        pairs = max(tasks, 1) * self.groups
        return max(-pairs * math.expm1(-self.rows / pairs), self.groups)


def combinings(stages: Sequence[Stage], queries: Sequence[Query | None], flows: Sequence[Flow]) -> Iterator[Combining]:
    for reader, (query, flow) in enumerate(zip(queries, flows, strict=True)):
        if query is None:
            continue
        plan = query.plan
        for shuffle in flow.reads:
            partial = next((plan[at] for at in plan[shuffle.place].inputs), None)
            if partial is None or partial.name not in AGGREGATES or not partial.keys or not partial.inputs:
                continue
            finals = (each for each in flow.operators if each.name in AGGREGATES and each.keys == partial.keys)
            groups, rows = next(finals, partial).metrics.get("rows", 0), _rows_from(query, partial.inputs[0])
            if 0 < groups < shuffle.rows <= rows:
                totals = stages[reader].totals
                each_seconds = _ON_ROWS * totals.cpu_ms / 1000 / max(totals.shuffle_read_records, shuffle.rows)
                tasks = stages[shuffle.writer].tasks
                yield Combining(
                    shuffle.writer, reader, tasks, rows, shuffle.rows, groups, min(each_seconds, _MOST_ROW_SECONDS)
                )


def _rows_from(query: Query, place: int) -> int:
    """An operator that does not count its rows passes on those of its inputs."""
    rows, pending = 0, [place]
    while pending:
        operator = query.plan[pending.pop()]
        rows += operator.metrics.get("rows", 0)
        pending += () if "rows" in operator.metrics else operator.inputs
    return rows
