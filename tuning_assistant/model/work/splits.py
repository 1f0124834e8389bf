"""Spark's rules for how many tasks read files and shuffles."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tuning_assistant.spark.catalog import (
    ADAPTIVE,
    ADVISORY_SIZE,
    COALESCING,
    SPLIT_SIZE,
)
from tuning_assistant.spark.settings import Settings

_FILES = "spark.sql.files."
_COALESCE = "spark.sql.adaptive.coalescePartitions."
ROW_GROUP_BYTES = {"parquet": 128 * 1024**2, "orc": 64 * 1024**2}  # as Spark and Hive write them by default
_EQUAL_FROM_BYTES = 2 * 1024**2  # of a shuffle partition

Files = tuple[tuple[int, int], ...]  # (size in bytes, how many files have it)
Shape = tuple[tuple[int, float], ...]  # (how many tasks, the relative size of each), in launch order


def grouped(file_bytes: Iterable[int]) -> Files:
    """Spark's listing leaves out empty files."""
    return tuple(sorted(Counter(size for size in file_bytes if size).items()))


def default_parallelism(settings: Settings, cores: int) -> int:
    """Mirrors CoarseGrainedSchedulerBackend and LocalSchedulerBackend. `cores` are those registered at the time."""
    master = settings.text("spark.master") or ""
    least = 1 if master == "local" or master.startswith("local[") else 2
    return settings.integer("spark.default.parallelism", max(cores, least))


@dataclass(frozen=True)
class ScanRule:
    max_bytes: int
    open_cost_bytes: int
    min_partitions: int
    max_partitions: int | None

    @classmethod
    def of(cls, settings: Settings, cores: int) -> "ScanRule":
        leaf = settings.integer("spark.sql.leafNodeDefaultParallelism", default_parallelism(settings, cores))
        return cls(
            max(settings.size_bytes(SPLIT_SIZE), 1),
            max(settings.size_bytes(_FILES + "openCostInBytes"), 0),
            max(settings.integer(_FILES + "minPartitionNum", leaf), 1),
            settings.integer(_FILES + "maxPartitionNum", 0) or None,
        )

    def split_bytes(self, files: Files) -> int:
        """Mirrors FilePartition.maxSplitBytes."""
        total = sum((size + self.open_cost_bytes) * count for size, count in files)
        return max(min(self.max_bytes, max(self.open_cost_bytes, total // self.min_partitions)), 1)


def task_count(shape: Shape) -> int:
    return sum(tasks for tasks, _ in shape)


def are_alike(one: Shape, other: Shape) -> bool:
    """Whether the tasks take the same shares of the data, and so stay as uneven in time as they were seen to be."""
    if [tasks for tasks, _ in one] != [tasks for tasks, _ in other]:
        return False
    ratios = [size / was for (_, size), (_, was) in zip(one, other, strict=True) if was]
    return max(ratios, default=1) <= 1.05 * min(ratios, default=1)


@lru_cache(maxsize=256)
def hashed(keys: int, partitions: int) -> Shape:
    """Return the usual sizes of the partitions that a few equal keys are hashed into, where some may get none."""
    dealt = np.random.default_rng(0).multinomial(keys, [1 / partitions] * partitions, 500)
    return tuple((1, size) for size in np.sort(dealt)[:, ::-1].mean(axis=0).tolist())


def padded(shape: Shape, tasks: int) -> Shape:
    """Add tasks that get no rows."""
    return (*shape, (tasks - task_count(shape), 0.0))


@lru_cache(maxsize=4096)
def scan_partitions(rule: ScanRule, files: Files, splittable: bool, least_bytes: int = 0) -> Shape:
    """Mirrors PartitionedFileUtil.splitFiles and FilePartition.getFilePartitions.

    With a row group's size as `least_bytes`, it gives only the tasks that get rows, since each group goes whole to one.
    """
    split = rule.split_bytes(files)
    piece, pieces = max(split, least_bytes), Counter[int]()
    for size, count in files:
        whole, rest = divmod(size, piece) if splittable else (0, size)
        pieces[piece] += whole * count
        if rest:
            pieces[rest] += count
    shape = _packed(+pieces, split, rule.open_cost_bytes)
    if rule.max_partitions and task_count(shape) > rule.max_partitions:
        total = sum((size + rule.open_cost_bytes) * count for size, count in pieces.items())
        return _packed(+pieces, -(-total // rule.max_partitions), rule.open_cost_bytes)
    return shape


def _packed(pieces: Mapping[int, int], limit: int, open_cost: int) -> Shape:
    """Next-fit decreasing, with equal pieces placed together so that a million cost no more than one."""
    closed: list[tuple[int, float]] = []
    filled = data = 0  # of the open partition, with and without the cost of opening
    for size in sorted(pieces, reverse=True):
        count, step = pieces[size], size + open_cost
        if filled and filled + size <= limit:
            joining = min(count, (limit - size - filled) // step + 1)
            count, filled, data = count - joining, filled + joining * step, data + joining * size
        if count:
            each = max((limit - size) // step + 1, 1)
            full, last = (count - 1) // each, (count - 1) % each + 1
            closed += [(1, data), (full, each * size)]
            filled, data = last * step, last * size
    return tuple((tasks, size) for tasks, size in (*closed, (1, data)) if tasks and size)


def coalesces(settings: Settings) -> bool:
    return settings.flag(ADAPTIVE) and settings.flag(COALESCING)


@dataclass(frozen=True)
class ShuffleRule:
    partitions: int
    coalesces: bool = False
    advisory_bytes: int = 0
    min_bytes: int = 0
    min_partitions: int = 0

    @classmethod
    def of(cls, settings: Settings, cores: int) -> "ShuffleRule":
        """Mirrors CoalesceShufflePartitions."""
        partitions = max(settings.integer(settings.shuffle_key), 1)
        if not coalesces(settings):
            return cls(partitions)
        recent = settings.version >= (3, 2)
        by_cores = settings.flag(_COALESCE + "parallelismFirst") or not recent
        return cls(
            partitions,
            True,
            settings.size_bytes(ADVISORY_SIZE),
            settings.size_bytes(_COALESCE + "minPartitionSize") if recent else 16,
            max(
                settings.integer(
                    _COALESCE + "minPartitionNum", default_parallelism(settings, cores) if by_cores else 1
                ),
                1,
            ),
        )

    def target_bytes(self, size_bytes: int) -> int:
        return max(self.min_bytes, min(self.advisory_bytes, math.ceil(size_bytes / self.min_partitions)), 1)

    def tasks(self, size_bytes: int) -> tuple[float, int, int]:
        """Return the likely count, whose fraction is a smaller last task, and the fewest and most.

        Mirrors ShufflePartitionsUtil.coalescePartitions.
        """
        if not self.coalesces:
            return self.partitions, self.partitions, self.partitions
        size = max(size_bytes, 1)
        target = self.target_bytes(size)
        each = size / self.partitions
        fitting = target / each
        # Small partitions differ, so where the last one just fits, it does so half the time. Large ones are reported as
        # equal, since MapStatus rounds sizes to steps of a tenth.
        is_luck = fitting >= 8 or (abs(fitting - round(fitting)) < 0.05 and each < _EQUAL_FROM_BYTES)
        merged = max(fitting - 0.5 if is_luck else int(fitting + 1e-6), 1)
        count = self.partitions / merged
        if count % 1 * merged * each < self.min_bytes:  # a piece under the minimum joins its neighbour
            count = int(count)
        count = max(min(count, size // max(self.min_bytes, 1)), 1)
        fewest = max(min(int(count), int(size / max(target + each, 2 * self.min_bytes))), 1)
        return count, fewest, max(math.ceil(count), min(self.partitions, math.ceil(2 * size / target) - 1))
