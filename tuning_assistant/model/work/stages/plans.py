"""One stage under a plan, and the rules of Spark's that shape it."""

from typing import Literal, NamedTuple

from tuning_assistant.model.work.joins import Limits
from tuning_assistant.model.work.splits import ScanRule, Shape, ShuffleRule, default_parallelism
from tuning_assistant.snapshot.notes import Note
from tuning_assistant.spark.settings import Settings

Kind = Literal["scan", "shuffle", "other"]


class StagePlan(NamedTuple):
    """`kind` tells which settings govern the count: the split size, the shuffle settings, or neither."""

    stage_id: int
    name: str
    kind: Kind
    observed_tasks: int
    tasks: int
    tasks_low: int
    tasks_high: int
    note: Note | None = None  # what else governs the count
    attempt: int = 0
    shape: Shape = ()  # how the data is divided, where that changes and is known
    divisible: bool = True  # whether its slowest task shrinks with the rest
    partitions: int = 0  # of the shuffle that it reads, before AQE merges them, where the plan changes that shuffle
    growth: float = 1  # of its data
    is_bounded: bool = False  # by a limit, so that its growth is its own
    # Task seconds more than it took, or fewer.
    overhead_seconds: float = 0  # for tasks and shuffle blocks
    join_seconds: float = 0  # for a join that runs another way, or reads more or less of a side
    combining_seconds: float = 0  # for the rows that smaller tasks cannot combine before a shuffle
    doubt_seconds: float = 0  # how far off the joins' may be
    driver_seconds: float = 0  # not a task's: the driver's, to build what such a join broadcasts
    more_files: Note | None = None  # where its write would make many more
    other_sample: Note | None = None  # where it draws a sample, from other partitions than it did
    caveat: Note | None = None  # a cost of such a join that is not predicted
    sorts_no_more: bool = False  # every sort-merge join in it becomes a broadcast
    sorted_bytes: float = 0  # of memory, that such joins take to sort or no longer take
    added_width: float = 0  # of the widest stage that they add, in tasks as large as its largest
    added: tuple[tuple[int, float], ...] = ()  # the stages that such joins put after it: tasks, and seconds each

    @property
    def has_few_keys(self) -> bool:
        return bool(self.note and self.note.kind == "few-keys")

    @property
    def follows_checkpoint(self) -> bool:
        return bool(self.note and self.note.kind == "keeps-state")

    @property
    def joins_otherwise(self) -> bool:
        return bool(self.join_seconds and self.note and self.note.kind.startswith("join-would-"))

    @property
    def tasks_with_rows(self) -> int:
        return max(self.tasks - sum(tasks for tasks, size in self.shape if not size), 1)


class Rules(NamedTuple):
    scan: ScanRule
    shuffle: ShuffleRule
    parallelism: int
    limits: Limits

    @classmethod
    def of(cls, settings: Settings, cores: int) -> "Rules":
        scan, shuffle = ScanRule.of(settings, cores), ShuffleRule.of(settings, cores)
        return cls(scan, shuffle, default_parallelism(settings, cores), Limits.of(settings))
