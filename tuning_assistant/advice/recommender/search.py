"""Candidate plans for a goal: each executor shape, with the partitions and counts that suit it."""

import math
from dataclasses import replace

from tuning_assistant.advice.recommender import shapes
from tuning_assistant.advice.recommender.sample import RANKING_STAGES, sample
from tuning_assistant.errors import SettingError
from tuning_assistant.model import demand
from tuning_assistant.model.containers import slots_per_executor
from tuning_assistant.model.prediction import Prediction, Predictor
from tuning_assistant.model.work import Growth
from tuning_assistant.spark.catalog import COALESCING, SETTINGS
from tuning_assistant.spark.settings import Changes

WORTH_A_CHANGE = 1.03  # a setting that gains less than this is left alone
_GROWTH_WITHOUT_CLUSTER, _MOST_SLOTS = 4, 2000
_WORTH_LOSING_COALESCING = 1.15  # more, since coalescing also serves queries that have not been seen
_WORTH_A_SECOND_ROUND = 2
_WORSE_SPILL = 1.1
_SHARES = (0.75, 0.5, 0.25, 0.1, 0.03, 0.01, 0)  # of the most executors: the smaller counts that are tried
_DANGER = 10
_ANY_NUMBER = 100_000


class Search:
    def __init__(self, today: Prediction, goal: str) -> None:
        """`today` has no Spark changes, but may be on a changed cluster or on more data."""
        self.predictor, self.today, self.goal = Predictor.after(today), today, goal
        self._sample = sample(self.predictor, RANKING_STAGES)
        self._rough: dict[Prediction, Prediction] = {}
        self._tried: dict[frozenset[tuple[str, str | None]], Prediction | None] = {}

    def evaluate(self, changes: Changes) -> Prediction:
        return self.predictor.evaluate(changes, *self.today.conditions)

    def rough(self, plan: Prediction) -> Prediction:
        """Return the plan with only a sample of a long workload to replay."""
        if self._sample is None:
            return plan
        if plan not in self._rough:
            growth = Growth(plan.data_scale, plan.growing)
            replayer = self._sample.replayer and self._sample.replayer.on_more_data(growth)
            self._rough[plan] = replace(
                plan, snapshot=self._sample.snapshot, baseline=self._sample.today, replayer=replayer
            )
        return self._rough[plan]

    def attempt(self, changes: Changes) -> Prediction | None:
        """Return the prediction, or None if Spark would refuse these settings or get no executor."""
        key = frozenset(changes.items())
        if key not in self._tried:
            prediction = self._accepted(changes)
            self._tried[key] = prediction if prediction and prediction.grant.executors else None
        return self._tried[key]

    def candidates(self) -> list[Prediction]:
        found: list[Prediction | None] = [self.today if self.today.grant.executors else None]
        if self.today.is_local:  # executor settings do nothing there
            partitions = self._partitions({}, self.today)
            return [each for each in (*found, partitions and self.attempt(partitions)) if each]
        prompt = demand.unthrottled(self.today.settings) if self.goal != "cheapest" else {}
        for cores in shapes.core_choices(self.today):
            kept = shapes.keeping_memory(self.today, cores) | prompt
            # A cache's share of each executor depends on their number, so the need is taken at the full count.
            trial = self.filled(kept) or self._accepted(kept)
            needed = shapes.needed_memory(self.today, trial) if trial else {}
            found += self._for_shape(needed | prompt) if needed else []
            found += self._for_shape(kept) if not needed or cores == self.today.executor.vcores else [self.filled(kept)]
        trimmed = shapes.trimmed_to_fit(self.today) if self.goal != "cheapest" else {}
        found += self._for_shape(trimmed | prompt) if trimmed else []
        return [each for each in found if each]

    def filled(self, changes: Changes) -> Prediction | None:
        """Return the plan that takes as many such executors as are granted, useful and, if balanced, fair."""
        if self.today.is_local:
            return self.attempt(changes)
        greedy = self.attempt(changes | shapes.up_to(self.today, _ANY_NUMBER, lower=False))
        if greedy is None:
            return None
        may_grow = greedy.demand.dynamic and greedy.cluster and greedy.cluster.may_grow and self.predictor.replayer
        most = _ANY_NUMBER if may_grow else greedy.grant.executors
        if replayer := self.predictor.replayer:
            tasks = replayer.peak_tasks(greedy.settings) or 1
            most = min(most, -(-tasks // slots_per_executor(greedy.settings)))
        most = min(most, self._reach(greedy))
        fair = guaranteed_executors(greedy) if self.goal == "balanced" else None
        if fair is not None and fair < most:
            return self.attempt(changes | shapes.up_to(self.today, fair, lower=True))
        # Where YARN ignores vcores, a throttle may be all that kept the slots within them.
        is_freed = changes.keys() & demand.unthrottled(self.today.settings).keys()
        lower = bool(is_freed) and greedy.grant.executors > executors_on_vcores(greedy)
        return self.attempt(changes | shapes.up_to(self.today, max(most, 1), lower=lower))

    def _reach(self, plan: Prediction) -> int:
        """Return the most executors to count on, where YARN's grant sets no true limit."""
        if plan.cluster:
            return executors_on_vcores(plan)
        most = most_slots(self.today) // slots_per_executor(plan.settings)
        return plan.capacity_of(most).executors

    def _accepted(self, changes: Changes) -> Prediction | None:
        try:
            return self.evaluate(changes)
        except SettingError:
            return None

    def _for_shape(self, shape: Changes) -> list[Prediction | None]:
        full = self.filled(shape)
        if full is None or self.rough(full).runtime is None:
            return [full]
        partitions = self._partitions(shape, full)
        tuned = self.filled(shape | partitions) or full
        found: list[Prediction | None] = [full, tuned]
        # A heap that was raised for large partitions need not stay so once they are divided.
        is_raised = slot_mb(tuned) > slot_mb(self.today)
        needed = shapes.needed_memory(self.today, tuned) if partitions and is_raised else {}
        if needed and (lean := self.filled(needed | partitions)) and warnings(lean) <= warnings(tuned):
            shape, tuned = needed, lean
            found[1] = lean
        most = max(min(tuned.grant.executors, self._reach(tuned)), 1)
        if self.today.demand.dynamic:
            found.append(self.attempt(tuned.changes | {demand.INITIAL: str(most)}))  # skips the ramp-up
            patient = tuned.changes | {demand.INITIAL: str(most), demand.IDLE: SETTINGS[demand.IDLE].default}
            if tuned.settings.changed(patient).seconds(demand.IDLE) > tuned.settings.seconds(demand.IDLE):
                found.append(self.attempt(patient))
            if self.goal != "cheapest":
                return found
        for count in {max(round(most * share), 1) for share in _SHARES} - {most}:
            fewer = shape | shapes.up_to(self.today, count, lower=True)
            found += [self.attempt(fewer | partitions), None if self._sample else self.attempt(fewer)]
        return found

    def _partitions(self, shape: Changes, full: Prediction) -> Changes:
        """Settle one partition setting after another, on the slots that YARN has room for."""
        yarn_limits = [each.executors for each in full.grant.ceilings if each not in full.demand.ceilings]
        executors = min(yarn_limits, default=max(min(full.grant.executors, self._reach(full)), 1))
        slots = min(executors * slots_per_executor(full.settings), 4 * max(full.grant.slots, 250))
        slots = max(self.today.observed_slots, 1) if self.today.is_local else slots
        chosen: Changes = {}
        best = full
        groups = shapes.partitionings(full, slots)
        for place, options in enumerate(groups * 2):
            # Beside one stage that took nearly all of the time, other gains looked too small in the first round.
            if place == len(groups) and seconds(self.rough(best)) * _WORTH_A_SECOND_ROUND > seconds(self.rough(full)):
                break
            base = chosen
            for option in options:
                trial = self.filled(shape | base | option)
                if trial and output_files(trial) > output_files(full):
                    continue  # every later reader would pay for the gain
                if trial and _gambles(trial) > _gambles(full):
                    continue  # the gain would be a matter of luck
                if trial and trial.other_sample and not full.other_sample:
                    continue
                if trial and warnings(trial) and _task_mb(trial) > _task_mb(best) * _WORSE_SPILL:
                    continue
                worth = _WORTH_LOSING_COALESCING if COALESCING in option.keys() - chosen.keys() else WORTH_A_CHANGE
                faster = trial and seconds(self.rough(trial)) * worth < seconds(self.rough(best))
                if trial and (warnings(trial), not faster) < (warnings(best), True) and (faster or full.data_scale > 1):
                    chosen, best = base | option, trial
        return chosen


def most_slots(today: Prediction) -> int:
    """Return how far a search goes where nothing is known of the cluster."""
    slots = _GROWTH_WITHOUT_CLUSTER * max(today.observed_slots, 1)
    return max(min(slots * math.ceil(today.data_scale), _MOST_SLOTS), slots)


def slot_mb(plan: Prediction) -> float:
    return plan.executor.heap_mb / slots_per_executor(plan.settings)


def seconds(prediction: Prediction) -> float:
    return prediction.runtime.seconds if prediction.runtime else 0.0


def output_files(plan: Prediction) -> int:
    """Return how many files are written by the stages that would write many more than they did."""
    return sum(int(str(each.more_files.values["count"])) for each in plan.stages if each.more_files)


def _task_mb(plan: Prediction) -> float:
    return (plan.memory and plan.memory.task_need_mb) or 0


def warnings(prediction: Prediction) -> int:
    """A danger counts for more than any spill, so that a search never trades the one for the other."""
    return len(memory.warnings) + _DANGER * len(memory.dangers) if (memory := prediction.memory) else 0


def executors_on_vcores(plan: Prediction) -> int:
    """Return how many have a vcore for each of their cores, where YARN does not see to that."""
    if plan.cluster is None or plan.allocation is None or plan.allocation.counts_vcores:
        return _ANY_NUMBER
    return plan.cluster.executors_on_vcores(plan.executor.vcores)


def guaranteed_executors(prediction: Prediction) -> int | None:
    """Return how many fit in the queue's own guarantee, at least one; None if no other queue is owed anything."""
    allocation, cluster = prediction.allocation, prediction.cluster
    if allocation is None or cluster is None or sum(queue.leaf for queue in cluster.queues) < 2:
        return None
    room = allocation.queue
    if room.guaranteed.memory_mb >= sum(node.total.memory_mb for node in cluster.nodes):
        return None
    return shapes.executors_in(room.guaranteed - room.used_by_others - room.used_by_user, allocation)


def _gambles(plan: Prediction) -> int:
    notes = (told for each in plan.stages for told in (each.note, each.caveat) if told)
    return sum(each.kind in ("keys-may-collide", "broadcast-multiplies") for each in notes)
