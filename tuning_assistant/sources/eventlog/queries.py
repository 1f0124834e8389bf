"""SQL executions in a log, whose metrics are accumulators that stages and the driver report apart from the plan."""

from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from tuning_assistant.privacy.text import failure_text, safe_name
from tuning_assistant.snapshot.workload import Query, Stage, Workload
from tuning_assistant.sources.eventlog import events
from tuning_assistant.sources.plans.metrics import NAMES
from tuning_assistant.sources.plans.nodes import Node, is_plumbing
from tuning_assistant.sources.plans.queries import read_query, stages_by_query
from tuning_assistant.spark.messages import recognise

_PLAN = msgspec.json.Decoder(events.PlanInfo)


@dataclass
class _Execution:
    first: events.QueryChange
    latest: events.QueryChange
    ended_at: int | None = None
    failure: str = ""


@dataclass
class Queries:
    _executions: dict[int, _Execution] = field(default_factory=dict)
    _values: dict[int, int] = field(default_factory=dict)  # by accumulator
    _stage_ids: dict[int, list[int]] = field(default_factory=dict)

    def changed(self, event: events.QueryChange) -> None:
        self._values.update(event.accum_updates)
        if event.spark_plan_info:
            self._executions.setdefault(event.execution_id, _Execution(event, event)).latest = event

    def ended(self, event: events.QueryChange) -> None:
        if execution := self._executions.get(event.execution_id):
            execution.ended_at, execution.failure = event.time, _failure(event.error_message or "")

    def stage_counted(self, info: events.StageInfo) -> None:
        """Each value is a running total over all the stages so far."""
        for accumulable in info.accumulables:
            if accumulable.name in NAMES and str(accumulable.value).isdecimal():
                self._values[accumulable.id] = int(str(accumulable.value)[:20])
                self._stage_ids.setdefault(accumulable.id, []).append(info.stage_id)

    def of(self, workload: Workload) -> tuple[Query, ...]:
        ran = sorted(stages_by_query(workload).items())
        return tuple(filter(None, (self._query(query_id, stages) for query_id, stages in ran)))

    def _query(self, query_id: int, stages: list[Stage]) -> Query | None:
        if not (execution := self._executions.get(query_id)):
            return None
        try:
            root = self._node(_PLAN.decode(execution.latest.spark_plan_info), {stage.id for stage in stages}, {})
            text = msgspec.json.decode(execution.latest.physical_plan_description, type=str)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return None
        query, first = read_query(query_id, text, root, stages, execution.first.modified_configs or {}), execution.first
        query = replace(query, description=safe_name(first.description), failure=execution.failure)
        return replace(query, started_at=first.time, ended_at=execution.ended_at)

    def _node(self, info: events.PlanInfo, own_stages: set[int], seen: dict[int, Node]) -> Node:
        while info.children and is_plumbing(info.node_name):
            info = info.children[0]
        if info.metrics and (earlier := seen.get(info.metrics[0].accumulator_id)):  # a reused exchange repeats its plan
            return earlier
        # The simple string cuts a scan's filters and schema short, so their whole texts go before it.
        head, found, rest = (
            info.simple_string.removeprefix(info.node_name).partition("] ") if info.metadata else ("", "", "")
        )
        text = head + found + ", ".join(f"{key}: {value}" for key, value in info.metadata.items()) + f"\n{rest}"
        node = Node(info.node_name, text if info.metadata else info.simple_string)
        for metric in info.metrics:
            if (value := self._values.get(metric.accumulator_id)) is not None and metric.name in NAMES:
                node.metrics[metric.name] = value // 10**6 if metric.metric_type == "nsTiming" else value
                node.stage_ids += [
                    each for each in self._stage_ids.get(metric.accumulator_id, ()) if each in own_stages
                ]
        if info.metrics:
            seen[info.metrics[0].accumulator_id] = node
        node.children = [self._node(child, own_stages, seen) for child in info.children]
        return node


def _failure(message: str) -> str:
    """Return what is kept of an error that the driver met outside any task. The log gives it without its class."""
    text = failure_text(f"SparkException: {message}") if message and "Job aborted" not in message else ""
    return text if any(each.role == "driver" for each in recognise([text])) else ""
