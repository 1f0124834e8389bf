"""How many executors Spark asks for. Mirrors SchedulerBackendUtils and ExecutorAllocationManager."""

import math
from dataclasses import dataclass

from tuning_assistant.errors import SettingError
from tuning_assistant.model.containers import is_local, slots_per_executor
from tuning_assistant.model.yarn.results import Ceiling
from tuning_assistant.spark.catalog import INT_MAX
from tuning_assistant.spark.settings import Changes, Settings
from tuning_assistant.units import counted

INSTANCES = "spark.executor.instances"
DYNAMIC = "spark.dynamicAllocation.enabled"
MINIMUM = "spark.dynamicAllocation.minExecutors"
INITIAL = "spark.dynamicAllocation.initialExecutors"
MAXIMUM = "spark.dynamicAllocation.maxExecutors"
IDLE = "spark.dynamicAllocation.executorIdleTimeout"
TRACKING = "spark.dynamicAllocation.shuffleTracking.enabled"
RATIO = "spark.dynamicAllocation.executorAllocationRatio"
BACKLOG = (
    "spark.dynamicAllocation.schedulerBacklogTimeout",
    "spark.dynamicAllocation.sustainedSchedulerBacklogTimeout",
)
DEFAULT_INSTANCES = 2
_PROMPT_SECONDS = 5  # of waiting tasks, before Spark asks for more executors


@dataclass(frozen=True)
class Demand:
    dynamic: bool
    initial: int
    ceilings: tuple[Ceiling, ...]

    @property
    def target(self) -> int | None:
        """The most that Spark asks for; None if nothing in Spark limits it."""
        return min((ceiling.executors for ceiling in self.ceilings), default=None)

    @property
    def follows_tasks(self) -> bool:
        """Whether the target comes from the work, and from no number that the user set."""
        return any(each.limit == "tasks" and self.target == each.executors > self.initial for each in self.ceilings)


def demand(settings: Settings, peak_tasks: int | None, *, keeps_shuffle_data: bool) -> Demand:
    if not settings.flag(DYNAMIC):
        count = settings.integer(INSTANCES, DEFAULT_INSTANCES)
        if count < 1:
            raise SettingError(f"{INSTANCES}={count} needs dynamic allocation. Write {INSTANCES}=1 or more.")
        origin = f"{INSTANCES} is {count:,}." if settings.is_set(INSTANCES) else "Spark asks for 2 by default."
        return Demand(False, count, (Ceiling("requested", count, count, origin),))

    _check_dynamic(settings, keeps_shuffle_data or can_release_executors(settings))
    initial, maximum = initial_executors(settings), settings.integer(MAXIMUM)
    ceilings = []
    if maximum < INT_MAX:
        ceilings.append(Ceiling("max-executors", maximum, maximum, f"{MAXIMUM} is {maximum:,}."))
    if peak_tasks is not None:
        ceilings.append(_task_ceiling(settings, peak_tasks, initial))
    return Demand(True, initial, tuple(ceilings))


def initial_executors(settings: Settings) -> int:
    return max(settings.integer(key, 0) for key in (MINIMUM, INITIAL, INSTANCES))


def unthrottled(settings: Settings) -> Changes:
    """Return Spark's defaults for the settings that make dynamic allocation ask for less, or later."""
    if not settings.flag(DYNAMIC):
        return {}
    late: Changes = {key: "1s" for key in BACKLOG if settings.seconds(key, 0) > _PROMPT_SECONDS}
    return late | ({RATIO: "1"} if settings.number(RATIO) < 1 else {})


def can_release_executors(settings: Settings) -> bool:
    """Whether shuffle data can outlive an executor, without which dynamic allocation refuses to start."""
    decommissioning = ("spark.decommission.enabled", "spark.storage.decommission.shuffleBlocks.enabled")
    return (
        settings.flag("spark.shuffle.service.enabled")
        or settings.flag(TRACKING)
        or all(map(settings.flag, decommissioning))
        or (settings.version >= (3, 5) and settings.is_set("spark.shuffle.sort.io.plugin.class"))
    )


def _check_dynamic(settings: Settings, keeps_shuffle_data: bool) -> None:
    maximum = settings.integer(MAXIMUM)
    for key in (MINIMUM, INITIAL, INSTANCES):
        if (count := settings.integer(key, 0)) > maximum:
            raise SettingError(
                f"{key}={count} is above {MAXIMUM}={maximum}, and Spark would not start. "
                f"Write {key}={maximum} or less, or raise the maximum."
            )
    if not keeps_shuffle_data and not is_local(settings):
        remedy = TRACKING if settings.version >= (3, 0) else "spark.shuffle.service.enabled"
        raise SettingError(
            f"{DYNAMIC}=true needs a way to keep shuffle data, or Spark will not start. Add {remedy}=true."
        )


def _task_ceiling(settings: Settings, peak_tasks: int, initial: int) -> Ceiling:
    ratio, slots = settings.number(RATIO), slots_per_executor(settings)
    needed = math.ceil(peak_tasks * ratio / slots)
    scaled = "" if ratio == 1 else f" × allocation ratio {ratio:g}"
    arithmetic = f"At most {counted(peak_tasks, 'task')} at once{scaled} ÷ {counted(slots, 'slot')} each = {needed:,}"
    arithmetic += f"; Spark starts with {initial:,} anyway." if initial > needed else "."
    count = max(needed, initial)
    return Ceiling("tasks", count, count, arithmetic)
