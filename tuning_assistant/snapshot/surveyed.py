"""What a survey keeps of one application. Its size does not grow with the log's."""

from msgspec import Struct

from tuning_assistant.snapshot.cluster import NOTHING, Resources
from tuning_assistant.snapshot.summary import RunSummary


class Listed(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An application as the ResourceManager lists it. Times are milliseconds since the epoch."""

    id: str
    name: str = ""
    user: str = ""
    queue: str = ""
    kind: str = "SPARK"
    tags: tuple[str, ...] = ()
    outcome: str = "finished"  # as in RunSummary
    started_at: int = 0
    launched_at: int = 0  # its ApplicationMaster
    ended_at: int = 0  # or when it was read
    mb_seconds: int = 0
    vcore_seconds: int = 0


class Span(Struct, frozen=True, array_like=True, gc=False):
    """Means over one stretch of an application's life, in executors."""

    seconds: float
    held: float
    busy: float
    wanted: float  # beyond those held


class Phase(Struct, frozen=True, array_like=True, gc=False):
    """So many tasks at once for so long, if each had a slot. With no tasks, the driver works or waits."""

    seconds: float
    tasks: int
    widest: int = 0  # of the steps that it stands for


class Digest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    summary: RunSummary
    source: str = ""  # of its log; empty if only the ResourceManager knows it
    spark_version: tuple[int, int] = (3, 5)
    on_emr: bool = False
    on_dataproc: bool = False
    tags: tuple[str, ...] = ()
    is_notebook: bool = False
    executor: Resources = NOTHING  # before YARN rounds it
    am: Resources | None = None
    executors: int = 0  # that it had, at one time or another
    executor_seconds: float = 0
    am_seconds: float = 0
    busy_core_seconds: float = 0
    spans: tuple[Span, ...] = ()  # from `summary.started_at`
    wait_seconds: float = 0  # until its first executor
    # Its work, for a replay.
    am_start_seconds: float = 0  # from its AM's grant until it asks for executors
    executor_start_seconds: float = 0
    phases: tuple[Phase, ...] = ()
    keeps_executors: bool = False  # for their cache or their shuffle files, even under dynamic allocation
    caches: bool = False
    idle_seconds: float = 0  # between jobs, beyond the minute after which dynamic allocation lets executors go
    heap_need_mb: int | None = None
    overhead_need_mb: int | None = None
    ran_out_of_heap: bool = False
    was_killed: bool = False  # an executor, for its memory
    was_retried: bool = False  # an earlier attempt failed, perhaps for the lack of memory
    lacks: tuple[str, ...] = ()  # the kinds of gap in its log that hide some of its work
    listed: Listed | None = None
