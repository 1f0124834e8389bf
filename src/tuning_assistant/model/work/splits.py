"""Spark's rules for how many tasks read files and shuffles."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from tuning_assistant.snapshot.settings import Settings

_FILES = "spark.sql.files."
_COALESCE = "spark.sql.adaptive.coalescePartitions."

Files = tuple[tuple[int, int], ...]  # (size in bytes, how many files have it)


def grouped(file_bytes: Iterable[int]) -> Files:
    return tuple(sorted(Counter(file_bytes).items()))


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
            max(settings.size_bytes(_FILES + "maxPartitionBytes"), 1),
            max(settings.size_bytes(_FILES + "openCostInBytes"), 0),
            max(settings.integer(_FILES + "minPartitionNum", leaf), 1),
            settings.integer(_FILES + "maxPartitionNum", 0) or None,
        )

    def split_bytes(self, files: Files) -> int:
        """Mirrors FilePartition.maxSplitBytes."""
        total = sum((size + self.open_cost_bytes) * count for size, count in files)
        return max(min(self.max_bytes, max(self.open_cost_bytes, total // self.min_partitions)), 1)


@lru_cache(maxsize=4096)
def scan_tasks(rule: ScanRule, files: Files, splittable: bool) -> int:
    """Mirrors PartitionedFileUtil.splitFiles and FilePartition.getFilePartitions."""
    split = rule.split_bytes(files)
    pieces: Counter[int] = Counter()
    for size, count in files:
        whole, rest = divmod(size, split) if splittable else (0, size)
        pieces[split] += whole * count
        if rest or not splittable:
            pieces[rest] += count
    tasks = _packed(pieces, split, rule.open_cost_bytes)
    if rule.max_partitions and tasks > rule.max_partitions:
        total = sum((size + rule.open_cost_bytes) * count for size, count in pieces.items())
        return _packed(pieces, -(-total // rule.max_partitions), rule.open_cost_bytes)
    return tasks


def _packed(pieces: Mapping[int, int], limit: int, open_cost: int) -> int:
    """Next-fit decreasing, with equal pieces placed together so that a million cost no more than one."""
    partitions = filled = 0
    for size in sorted(pieces, reverse=True):
        count, step = pieces[size], max(size + open_cost, 1)
        if partitions and filled + size <= limit:
            joining = min(count, (limit - size - filled) // step + 1)
            count, filled = count - joining, filled + joining * step
        if count:
            each = max((limit - size) // step + 1, 1)
            opened = -(-count // each)
            partitions, filled = partitions + opened, (count - (opened - 1) * each) * step
    return partitions


@dataclass(frozen=True)
class ShuffleRule:
    partitions: int
    coalesces: bool
    advisory_bytes: int
    min_bytes: int
    min_partitions: int

    @classmethod
    def of(cls, settings: Settings, cores: int) -> "ShuffleRule":
        """Mirrors SQLConf.numShufflePartitions and CoalesceShufflePartitions."""
        coalesces = settings.flag("spark.sql.adaptive.enabled") and settings.flag(_COALESCE + "enabled")
        partitions = max(settings.integer("spark.sql.shuffle.partitions"), 1)
        if not coalesces:
            return cls(partitions, False, 0, 0, 0)
        recent = settings.version >= (3, 2)
        by_cores = settings.flag(_COALESCE + "parallelismFirst") or not recent
        return cls(
            max(settings.integer(_COALESCE + "initialPartitionNum", partitions), 1),
            True,
            settings.size_bytes("spark.sql.adaptive.advisoryPartitionSizeInBytes"),
            settings.size_bytes(_COALESCE + "minPartitionSize") if recent else 16,
            max(
                settings.integer(
                    _COALESCE + "minPartitionNum", default_parallelism(settings, cores) if by_cores else 1
                ),
                1,
            ),
        )

    def tasks(self, size_bytes: int) -> tuple[int, int, int]:
        """Return the count if partitions are equal, and the fewest and most if not. Mirrors ShufflePartitionsUtil."""
        if not self.coalesces:
            return self.partitions, self.partitions, self.partitions
        size = max(size_bytes, 1)
        target = max(self.min_bytes, min(self.advisory_bytes, math.ceil(size / self.min_partitions)), 1)
        each = size / self.partitions
        merged = max(int(target / each), 1)
        whole, rest = divmod(self.partitions, merged)
        # A piece under the minimum size joins its neighbour.
        count = whole + (rest * each >= self.min_bytes and rest > 0)
        count = max(min(count, int(size / max(self.min_bytes, 1))), 1)
        fewest = max(min(count, int(size / max(target + each, 2 * self.min_bytes))), 1)
        return count, fewest, max(count, min(self.partitions, math.ceil(2 * size / target) - 1))
