"""Which files a scan may have read, going by their total size and by the tasks that Spark made of them."""

from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from tuning_assistant.model.work.splits import Files, ScanRule, Shape, grouped, scan_partitions, task_count
from tuning_assistant.snapshot.workload import Scan


class Layout(NamedTuple):
    """One account of a stage's input: the files of each scan in it."""

    scans: tuple[Files, ...]
    splittable: bool

    def shape(self, rule: ScanRule, growth: float = 1, least_bytes: int = 0) -> Shape:
        scans = self.scans if growth == 1 else [_grown(files, growth) for files in self.scans]
        return tuple(chain.from_iterable(scan_partitions(rule, files, self.splittable, least_bytes) for files in scans))

    def tasks(self, rule: ScanRule, growth: float = 1) -> int:
        return max(task_count(self.shape(rule, growth)), 1)


@lru_cache(maxsize=512)  # a notebook reads the same tables again and again
def layouts_of(scans: tuple[Scan, ...], tasks: int, rule: ScanRule) -> tuple[Layout, ...]:
    """Return the accounts of the input that explain the observed task count, or nearly do."""
    told = {scan.splittable for scan in scans}
    options = [bool(*told)] if len(told) == 1 and None not in told else [True, False]
    shapes = zip(*map(_file_sizes, scans), strict=True)
    layouts = list(dict.fromkeys(Layout(shape, splittable) for shape in shapes for splittable in options))

    def miss(layout: Layout) -> float:
        ratio = layout.tasks(rule) / tasks
        return max(ratio, 1 / ratio)

    layouts.sort(key=miss)
    best = miss(layouts[0])
    if best > 2:
        return ()
    # Another layout with the same total may pack a little differently, so near misses stay in the range.
    likely = layouts[0].splittable
    return tuple(one for one in layouts if miss(one) <= best * (1.35 if one.splittable == likely else 1))


def _file_sizes(scan: Scan) -> list[Files]:
    """Return some ways in which a total may be divided among files, equally first."""
    count, total = scan.files or 1, scan.size_bytes or 0
    mean = total // count
    if scan.file_bytes or count == 1:
        return [grouped(scan.file_bytes or [total])] * 6

    def uneven(large: int, small_share: float) -> Files:
        small = int(mean * small_share)
        return ((small, count - large), ((total - small * (count - large)) // large, large))

    half, few = count // 2, max(count // 10, 1)
    return [
        ((mean, count),),
        uneven(half, 0.9),
        uneven(half, 0.5),
        uneven(half, 0.1),
        uneven(few, 0.5),
        uneven(1, 0.02),
    ]


def _grown(files: Files, growth: float) -> Files:
    """More data comes as more files of the same sizes. Where that leaves a fraction of a file, they change in size."""
    counts = [max(round(count * growth), 1) for _, count in files]
    return tuple(
        (max(round(size * count * growth / new), 1), new) for (size, count), new in zip(files, counts, strict=True)
    )
