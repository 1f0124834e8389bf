"""What a cluster's workers cost."""

from msgspec import Struct

from tuning_assistant.snapshot.cluster import Resources
from tuning_assistant.snapshot.notes import Note


class Price(Struct, frozen=True, kw_only=True):
    """US dollars for an hour of one worker."""

    usd: float
    low: float  # these two differ from it where the kind of machine is a guess
    high: float
    worker: Resources  # what it offers to YARN
    basis: Note

    def __post_init__(self) -> None:
        if self.worker.memory_mb < 1:
            raise ValueError("a priced worker has no memory")

    @property
    def machine(self) -> str | None:
        """The workers' type, where it was given and not guessed."""
        return str(self.basis.values["machine"]) if self.basis.kind == "price-listed" else None

    def worker_hours(self, mb_seconds: float, vcore_seconds: float) -> float:
        """A worker is used up when either its memory or its vcores are."""
        return max(mb_seconds / self.worker.memory_mb, vcore_seconds / max(self.worker.vcores, 1)) / 3600
