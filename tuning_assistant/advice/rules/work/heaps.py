"""The heap that the tasks ran in, for the rules on memory and on caches."""

from tuning_assistant.advice.rule import Context
from tuning_assistant.model.containers import runs_in_driver, slots_per_executor
from tuning_assistant.model.work.memory import RESERVED_MB
from tuning_assistant.snapshot.workload import PeakMemory
from tuning_assistant.spark.messages import Role

HEADROOM = 1.25
LEAST_MB = 64  # of spill, or of cache on disk
MOST_HEAP_GROWTH = 4


def peaks_of(context: Context) -> list[PeakMemory]:
    return [executor.peak for executor in context.workload.executors if executor.peak]


def heap_role(context: Context) -> Role:
    """Whose heap the tasks run in."""
    return "driver" if runs_in_driver(context.settings) else "executor"


def heap_mb_of(context: Context) -> int:
    return context.settings.size_mb(f"spark.{heap_role(context)}.memory")


def slots_of(context: Context) -> int:
    cores = max((executor.cores for executor in context.workload.executors), default=0)
    return cores // max(context.settings.integer("spark.task.cpus"), 1) or slots_per_executor(context.settings)


def pool_mb_of(context: Context) -> float:
    """Mirrors UnifiedMemoryManager.getMaxMemory."""
    on_heap_mb = (heap_mb_of(context) - RESERVED_MB) * context.settings.number("spark.memory.fraction")
    return max(on_heap_mb, 1) + context.today.executor.off_heap_mb
