"""A plan for every stage of a run, under other settings."""

import math
from functools import cached_property

from tuning_assistant.model.demand import initial_executors
from tuning_assistant.model.work.bounds import Bounds
from tuning_assistant.model.work.cores import Cores
from tuning_assistant.model.work.growth import Growth
from tuning_assistant.model.work.keys import hot_tasks
from tuning_assistant.model.work.stages.causes import Causes
from tuning_assistant.model.work.stages.costs import StageCosts
from tuning_assistant.model.work.stages.counts import replanned
from tuning_assistant.model.work.stages.plans import Rules, StagePlan
from tuning_assistant.snapshot.reruns import superseded
from tuning_assistant.snapshot.workload import Query, Task, Workload
from tuning_assistant.spark.catalog import SETTINGS
from tuning_assistant.spark.settings import Settings

_SQL_KEYS = tuple(key for key in SETTINGS if key.startswith("spark.sql."))

_AS_SEEN = Growth()


class StagePlanner:
    def __init__(self, workload: Workload, before: Settings) -> None:
        self._before, self.cores = before, Cores(workload, before.integer("spark.task.cpus"))
        self._superseded = superseded(workload)
        self._plans: dict[object, tuple[StagePlan, ...]] = {}
        queries, owners = {query.id: query for query in workload.queries}, workload.owners()
        self.stages = [stage for stage in workload.stages if stage.tasks > 0]
        self.queries: list[Query | None] = []
        for stage in self.stages:
            job = owners.get((stage.id, stage.attempt))
            self.queries.append(queries.get(job.query_id) if job and job.query_id is not None else None)
        self._causes = Causes(self.stages, self.queries, before, self.cores)

    @cached_property
    def costs(self) -> StageCosts:
        return StageCosts(
            self.stages, self.queries, [self._causes.rules(one.own, one.cores) for one in self._causes.governed]
        )

    @cached_property
    def hot_tasks(self) -> list[dict[Task, float]]:
        return [
            hot_tasks(one.stage, self._causes.rules(one.own, one.cores).shuffle)
            if one.unchanged.kind == "shuffle"
            else {}
            for one in self._causes.governed
        ]

    @cached_property
    def _bounds(self) -> Bounds:
        return Bounds(self.stages, self.queries, self.costs.flows)

    def plan(self, after: Settings, slots: int | None, more: Growth = _AS_SEEN) -> tuple[StagePlan, ...]:
        """`slots` of None stands for the executors that the run had."""
        changes = {key: after.text(key) for key in _SQL_KEYS if after.text(key) != self._before.text(key)}
        task_cpus = after.integer("spark.task.cpus")
        cores = slots * task_cpus if slots else None
        dynamic = after.flag("spark.dynamicAllocation.enabled")
        # The cores that dynamic allocation starts with, and later those that any stage has had tasks for.
        asked = initial_executors(after) * after.integer("spark.executor.cores") if dynamic and cores else 0
        key = (tuple(changes.items()), cores, dynamic, asked, after.text("spark.default.parallelism"), more)
        if key in self._plans:
            return self._plans[key]
        new_rules: dict[object, Rules] = {}
        plans: list[StagePlan] = []
        by_id: dict[int, StagePlan] = {}
        rules: list[Rules] = []
        for at, (one, flow) in enumerate(zip(self._causes.governed, self.costs.flows, strict=True)):
            # An application that is still growing plans on the executors that have arrived.
            arrived = max(one.cores, asked) if one.cores == self.cores.peak else one.cores
            now = one.cores if cores is None else min(cores, arrived) if dynamic else cores
            # A query that has since been run under other settings would gain nothing from a change to those.
            is_history = (query := self.queries[at]) is not None and query.id in self._superseded
            if (which := (one.own, now, is_history)) not in new_rules:
                kept = {key: self._before.text(key) for key in changes} | dict(one.own)
                new_rules[which] = Rules.of(after.changed(kept if is_history else dict(one.own) | changes), now)
            rules.append(new_rules[which])
            old, new = self._causes.rules(one.own, one.cores), rules[-1]
            growth = more.of_stage(query, flow)
            own_growth = self._bounds.growth(at, one.unchanged, old.shuffle, new.shuffle, growth)
            if own_growth is None:
                scanned = {more.of(query.plan, each) for each in flow.operators if query and each.is_scan}
                read = scanned.pop() if len(scanned) == 1 and not flow.reads else growth
                plan = self._bounds.capped(at, replanned(one, flow, old, new, read))._replace(growth=growth)
            else:
                plan = one.unchanged if one.stage.is_peek else replanned(one, flow, old, new, 1)
                plan = plan._replace(growth=own_growth, is_bounded=True)
            if plan.tasks > plan.observed_tasks and flow.reads and flow.reads[0].is_range:
                # RangePartitioner makes no more partitions than there are keys.
                most = max(math.ceil(flow.reads[0].rows * growth), plan.observed_tasks)
                plan = plan._replace(tasks=min(plan.tasks, most), tasks_low=min(plan.tasks_low, most), shape=())
            filler = by_id.get(self._causes.read_from.get(one.stage.id, -1))
            if filler and filler.observed_tasks == plan.observed_tasks:
                plan = plan._replace(
                    tasks=filler.tasks, tasks_low=filler.tasks_low, tasks_high=filler.tasks_high, shape=filler.shape
                )
            asked = max(asked, plan.tasks * task_cpus)
            plans.append(by_id.setdefault(plan.stage_id, plan) if not plan.attempt else plan)
        if len(self._plans) > 256:
            self._plans.clear()
        self._plans[key] = self.costs.costed(plans, rules, more)
        return self._plans[key]
