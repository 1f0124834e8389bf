"""Reads over JDBC, in too few queries or too many."""

from collections.abc import Iterator

from tuning_assistant.advice.operators import is_write, rows
from tuning_assistant.advice.rule import Context
from tuning_assistant.advice.rules.sql.suspects import (
    Suspect,
    idle_share,
    query_rule,
    steps,
)
from tuning_assistant.advice.rules.work.partitioning import MOST_CONNECTIONS
from tuning_assistant.analysis.query_times import TRIVIAL, Step, dear_functions
from tuning_assistant.snapshot.plans import AGGREGATES, DATABASE_WRITE
from tuning_assistant.units import show_task_time

JDBC_ROWS, JDBC_WAVES = 10**5, 8
_VALUES_A_SECOND = 500_000  # over one connection, at the least


@query_rule(
    "serial-jdbc", threshold="A JDBC scan of one partition, from 100,000 rows", fix="`partitionColumn` with its bounds"
)
def serial_jdbc(context: Context) -> Iterator[Suspect]:
    for scan in steps(context, "Scan JDBC"):
        if scan.operator.count == 1 and ((scan.rows or 0) >= JDBC_ROWS or not scan.timed.jobs):
            slots, column = max((run.possible_slots for run in scan.runs), default=8), (*scan.operator.columns, "id")[0]
            yield Suspect(
                scan,
                scan.stage_seconds * idle_share(scan),
                f"one task reads all of {scan.operator.table or 'the rows'} over JDBC",
                "The scan has numPartitions=1. That option does nothing without partitionColumn, "
                "lowerBound and upperBound.",
                "Give it a numeric or date column to divide by, if the database can take that many connections.",
                f'spark.read.jdbc(url, "{scan.operator.table or "(your query) AS q"}", '
                f'column="{column}", lowerBound=low, upperBound=high, numPartitions={min(slots, MOST_CONNECTIONS)})',
                made_by=(r"jdbc",),
                shows_unrun=True,
            )


@query_rule(
    "many-jdbc-queries",
    threshold="A JDBC scan in 8 waves or more, of tasks that get under 100,000 rows and 250,000 values a second",
    fix="Fewer partitions, or an index",
)
def many_jdbc_queries(context: Context) -> Iterator[Suspect]:
    for scan in steps(context, "Scan JDBC"):
        run, count, total = scan.main_run, scan.operator.count or 0, scan.rows or 0
        if run is None or count < JDBC_WAVES * max(run.peak_slots, 1) or total > count * JDBC_ROWS:
            continue
        beside = [step for step in scan.timed.steps if run.stage.id in step.operator.stages]
        moving_share = total * max(len(scan.operator.columns), 1) / _VALUES_A_SECOND / max(run.busy_seconds, 0.001)
        if moving_share < 0.5 and all(step is scan or _is_light(step) for step in beside):
            tasks = min(max(run.peak_slots, 1), MOST_CONNECTIONS)
            yield Suspect(
                scan,
                scan.stage_seconds * (1 - max(moving_share, tasks / count)),
                f"the database gets {count:,} slow queries for {rows(total)} of {scan.operator.table or 'one read'}",
                f"Each partition of a JDBC read is a query, and these took {show_task_time(run.median_seconds)} each. "
                "Without an index on the partition column, every one of them searches the whole table.",
                "Read in fewer partitions, or divide by a column that has an index. If it has one, raise fetchsize.",
                f"spark.read.jdbc(url, table, column, lowerBound=low, upperBound=high, numPartitions={tasks})",
                made_by=(r"numPartitions", r"jdbc"),
                also=tuple(beside),
                hides=("small-writes",),
            )


def _is_light(step: Step) -> bool:
    if is_write(step):
        return step.name != DATABASE_WRITE
    return step.name in (*TRIVIAL, "Filter", "Exchange", *AGGREGATES) and not dear_functions(step.operator)
