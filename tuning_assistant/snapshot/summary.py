"""What is worth keeping of a run when the rest of its snapshot is not."""

from collections.abc import Iterable

from msgspec import Struct


class Noted(Struct, frozen=True, array_like=True):
    """A finding, without its evidence."""

    id: str
    severity: str
    title: str
    seconds: float | None


class RunSummary(Struct, frozen=True, kw_only=True, omit_defaults=True):
    app_id: str | None = None
    name: str = ""
    user: str | None = None
    queue: str | None = None
    jobs: tuple[int, ...] = ()  # the first and the last, where only some were selected
    started_at: int = 0  # milliseconds since the epoch
    seconds: float = 0  # of the cell, the selected jobs or the whole application
    job_seconds: float = 0
    task_seconds: float = 0
    failed_jobs: int = 0
    queries: int = 0
    caught: int = 0  # actions that failed in a cell that went on
    reads_cache: bool | None = None
    reads_ready_cache: bool = False  # that earlier work filled
    reuses_shuffle: bool = False  # that earlier work left behind
    settings: dict[str, str] = {}  # those that it ran with, bar the ones that Spark makes up for each run
    input_bytes: int = 0
    input_rows: int = 0
    kept_rows: int = 0  # of those, after the filters and samples that follow each read
    table_rows: dict[str, int] = {}  # of the largest tables
    # Held over those seconds, busy or not, by the executors and by the ApplicationMaster or the driver's container.
    mb_seconds: float = 0
    core_seconds: float = 0
    findings: tuple[Noted, ...] = ()
    outcome: str = "finished"  # or "failed", "interrupted" or "unfinished"
    slots: float = 0  # held, on average, while a job ran
    others_share: float | None = None  # of the queue, held by other applications
    spill_bytes: int = 0
    warm_up_seconds: float = 0  # of the jobs' time
    shape: tuple[int, ...] = ()  # checksums of what its queries read, join and group by
    joins: dict[str, str] = {}  # how each ran, by its keys
    is_unread: bool = False  # Spark's UI did not answer, or went first, so only the cell's own time is sure
    code: int = 0  # a checksum of the cell, where there was one


def overlap(one: Iterable[int], other: Iterable[int]) -> float:
    """Return how much of the smaller of two shapes is in the larger. A run that failed has only a part of its own."""
    first, second = set(one), set(other)
    return len(first & second) / min(len(first), len(second)) if first and second else 1.0


def merged(summaries: Iterable[RunSummary]) -> list[RunSummary]:
    """Return each run once, the oldest first. Of two readings of one run, the one that saw more is kept."""
    by_length = sorted(summaries, key=lambda summary: summary.seconds)
    runs = {(summary.app_id, summary.jobs[:1], summary.started_at): summary for summary in by_length}
    return sorted(runs.values(), key=lambda summary: summary.started_at)
