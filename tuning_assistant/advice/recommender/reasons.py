"""Why a recommendation changes what it changes."""

import math

from tuning_assistant.advice.recommender import shapes
from tuning_assistant.advice.recommender.search import guaranteed_executors, most_slots, warnings
from tuning_assistant.model import demand
from tuning_assistant.model.containers import slots_per_executor
from tuning_assistant.model.prediction import Prediction, Predictor
from tuning_assistant.spark.catalog import BROADCAST_LIMIT, COALESCING
from tuning_assistant.units import counted, listed, show_mb

_AIMS = {
    "fastest": "The fastest plan found",
    "balanced": "The best trade of time against cost",
    "cheapest": "The plan with the fewest resource-hours",
}
_UNMEASURED = "with today's memory per task. The findings have fixes that change it."


def summary(goal: str, today: Prediction, best: Prediction) -> str:
    aim = _aim(goal, today, best)
    if today.has_work and best.memory and best.memory.dangers:
        return f"{aim if best.changes else 'Nothing changes.'} No plan that was tried avoids the risk below."
    samples = any("Sample" in query.operators for query in today.snapshot.work.queries)
    if samples and today.data_scale == 1 and not best.other_sample:
        return f"{aim} Settings under which sample() or randomSplit() would pick other rows were left out."
    return aim


def _aim(goal: str, today: Prediction, best: Prediction) -> str:
    if not today.has_work and (today.cluster is None or goal == "cheapest"):
        return "Nothing changes: run a job first, so that there is work to size for."
    if today.is_local:
        found = _AIMS[goal] if best.changes else "No other partition settings are clearly better"
        hint = " To size them, pass cluster=ta.describe(nodes=[...]), or --nodes." * (today.data_scale > 1)
        return f"{found}. Executor settings do nothing under a local master, so none were tried.{hint}"
    if not best.changes:
        if not today.grant.executors:
            return "Nothing changes: YARN would start none of the plans that were tried. The findings say why."
        if not today.has_work:
            return f"Nothing changes: no job has run, and no size gets clearly more slots {_UNMEASURED}"
        if today.allocation and today.grant.executors < (today.demand.target or 0) and goal != "cheapest":
            more = " The findings say what would get you more executors." * (not today.origin and today.data_scale == 1)
            what = "That cluster's sizes stay" if today.origin else "Nothing changes"
            return f"{what}: within YARN's limits, no other size, count or partitioning is clearly better.{more}"
        if today.snapshot.is_mid_job:
            return "Nothing changes for the tasks that have ended. A job is still running, so ask again when it ends."
        whose = "That cluster's sizes, with the run's SQL settings," if today.origin else "Today's settings"
        return (
            f"{whose} are already good: no other size, count or partitioning is clearly better for "
            f"the {goal} plan. The findings cover other settings."
        )
    if not today.has_work:
        gives_back = goal == "balanced" and best.grant.slots < today.grant.slots
        reason = "Today's settings take more than the queue's guarantee. " if gives_back else ""
        return f"{reason}No job has run, so this is sized from the cluster alone, {_UNMEASURED}"
    reach = "" if today.cluster else f", on up to {counted(most_slots(today), 'slot')}, as the cluster is unknown"
    reach += " that leaves other queues their guarantee" * (goal == "balanced" and bool(today.cluster))
    aim = "The plan that costs least" if goal == "cheapest" and best.cost else _AIMS[goal]
    return f"{aim}{reach}."


def reasons(goal: str, today: Prediction, best: Prediction) -> dict[str, str]:
    return {key: _reason(key, goal, today, best) for key in best.changes}


def _reason(key: str, goal: str, today: Prediction, best: Prediction) -> str:
    grant = best.grant
    if key == shapes.CORES:
        had = today.observed_slots or today.grant.slots
        if grant.slots > had and not today.origin:
            return f"Executors of this size give {counted(grant.slots, 'slot')} in place of {had:,}."
        return f"Of the sizes that were tried, this one suits the goal best. It gives {counted(grant.slots, 'slot')}."
    if key in (shapes.HEAP, shapes.OVERHEAD):
        return _memory_reason(key, today, best)
    if key in shapes.SIZES:
        return "It follows the cores, so that each task keeps today's share."
    if key == BROADCAST_LIMIT:
        told = (stage.note for stage in best.stages if stage.joins_otherwise and stage.note)
        named = (each.values["tables"] for each in told if each.kind != "join-would-shuffle")
        tables = dict.fromkeys(table for each in named if isinstance(each, tuple) for table in each)
        sent = listed(list(tables)[:3]) or "the smaller side"
        return f"Spark then broadcasts {sent} for a join, unless a hint in the code asks for another method."
    if key == COALESCING and best.changes[key] == "false":
        return "Spark then keeps the shuffle's partitions, where today it merges them into fewer tasks."
    if key.startswith("spark.sql."):
        return _partition_reason(key, today, best)
    if key == demand.INITIAL and best.demand.initial >= today.demand.initial:
        return "The executors are there from the start, with no ramp-up."
    if key in (demand.RATIO, *demand.BACKLOG):
        return "Spark then asks at once for the executors that its tasks can use."
    if key == demand.IDLE:
        return "Executors then stay through short pauses, and the next stage does not wait for new ones."
    if best.demand.dynamic and key != demand.MAXIMUM:
        return "It may not exceed the maximum."
    if goal == "balanced" and grant.executors == guaranteed_executors(best):
        return "That fills the queue's guarantee, and leaves other queues theirs."
    if key == demand.MAXIMUM and best.cluster and best.cluster.may_grow and (best.demand.target or 0) > grant.executors:
        return "The tasks could use that many, and an autoscaler adds workers only for executors that are asked for."
    if any(limit not in ("requested", "max-executors", "tasks") for limit in grant.binding):
        return "That is as many executors of this size as YARN will grant."
    if goal != "cheapest" and grant.slots > today.grant.slots and best.has_work:
        return f"The work ends sooner on {counted(grant.slots, 'slot')}."
    return "More would add cost faster than they save time." if best.has_work else "That is one slot for each vcore."


def _memory_reason(key: str, today: Prediction, best: Prediction) -> str:
    seen = today.origin if today.origin and not today.origin.is_local else today  # what the user knows
    before_mb, after_mb = (
        (plan.executor.heap_mb if key == shapes.HEAP else plan.executor.overhead_mb) / slots_per_executor(plan.settings)
        for plan in (seen, best)
    )
    memory, whose = best.memory, "the run's " * (seen is not today)
    part = "heap" if key == shapes.HEAP else "overhead"
    need_mb = memory and (memory.heap_need_mb if key == shapes.HEAP else memory.overhead_need_mb)
    change = f"Each task gets {show_mb(after_mb)} of {part} in place of {whose}{show_mb(before_mb)}"
    if memory and after_mb > before_mb and (memory.ran_out_of_heap if key == shapes.HEAP else memory.was_killed):
        failure = "tasks ran out of heap" if key == shapes.HEAP else "executors were killed for their memory"
        return f"{change}: {failure}, and how much more they need is not known."
    if abs(after_mb - before_mb) <= 0.1 * before_mb:
        return f"Each task keeps about {show_mb(after_mb)} of {part}."
    size_mb = after_mb * slots_per_executor(best.settings)
    if need_mb and need_mb > 1.05 * size_mb and after_mb > before_mb:
        return f"{change}. That leaves no headroom, but few machines hold a larger executor."
    if need_mb:
        spare = " The rest is spare." * (size_mb > 1.25 * need_mb)
        return f"{change}. The work needs about {show_mb(need_mb)} in each executor, with headroom.{spare}"
    return f"{change}."


def _partition_reason(key: str, today: Prediction, best: Prediction) -> str:
    """Tell of the stage to which this change matters most, beside the others and on the plan's own data."""
    others = {other: value for other, value in best.changes.items() if other != key}
    without = Predictor.after(best).evaluate(others, *best.conditions)
    lengths = best.runtime.stage_seconds if best.runtime else [0] * len(best.stages)
    stages = zip(today.stages, without.stages, best.stages, lengths, strict=True)
    now, old, new, _ = max(stages, key=lambda each: abs(math.log(each[1].tasks / each[2].tasks)) * each[3])
    old = now if old.tasks != new.tasks != now.tasks else old
    if abs(old.tasks - new.tasks) <= new.tasks / 20:
        if warnings(without) > warnings(best):
            return "Tasks are then small enough not to spill."
        if key == best.settings.shuffle_key:
            return f"Shuffles then cost less to write, and none gets more than {best.changes[key]} tasks."
        return "The tasks then share the data more evenly."
    tasks, slots = counted(new.tasks, "task"), counted(best.slots, "slot")
    return f"Stage {new.stage_id} goes from {old.tasks:,} to {tasks}, for {slots}."
