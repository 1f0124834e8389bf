"""Which workload runs under which settings."""

from dataclasses import dataclass, field

PARTITIONS = "spark.sql.shuffle.partitions"
SPLIT = "spark.sql.files.maxPartitionBytes"
ADAPTIVE = "spark.sql.adaptive.enabled"
ADVISORY = "spark.sql.adaptive.advisoryPartitionSizeInBytes"
PHYSICAL_CORES = 2  # of the machine that made the committed recordings

BASE = {
    "spark.scheduler.mode": "FAIR",  # jobs without a pool share the default one, first in, first out
    ADAPTIVE: "false",
    PARTITIONS: "24",
    SPLIT: "512k",
    "spark.sql.files.openCostInBytes": "16k",
    "spark.sql.adaptive.coalescePartitions.minPartitionSize": "32k",
}


@dataclass(frozen=True)
class Case:
    name: str
    kind: str  # "waiting", "cpu" or "dynamic"
    settings: dict = field(default_factory=dict)
    variants: tuple = ()  # other partition settings, run at VARIANT_SLOTS
    held_out: bool = False


SLOTS = {"waiting": (4, 6, 8, 16), "cpu": (1, 2, 4, 8)}
VARIANT_SLOTS = {"waiting": 8, "cpu": 2}
REPEATS = {"waiting": 1, "cpu": 3, "dynamic": 1}
_SHUFFLES = ({PARTITIONS: "5"}, {PARTITIONS: "12"}, {PARTITIONS: "100"})
_SPLITS = ({SPLIT: "128k"}, {SPLIT: "1m"}, {SPLIT: "128m"})

CASES = [
    Case("uniform", "waiting"),
    Case("skewed", "waiting"),
    Case("tiny", "waiting"),
    Case("join", "waiting", variants=_SHUFFLES),
    Case("hot_key", "waiting", variants=_SHUFFLES),
    Case(
        "adaptive",
        "waiting",
        {ADAPTIVE: "true", PARTITIONS: "96"},
        ({ADVISORY: "200k"}, {PARTITIONS: "6"}, {ADAPTIVE: "false"}),
    ),
    Case("file_scan", "waiting", variants=_SPLITS),
    Case("cached", "waiting", variants=_SPLITS),
    Case("concurrent_fifo", "waiting"),
    Case("concurrent_fair", "waiting"),
    Case("cpu_uniform", "cpu"),
    Case("cpu_skewed", "cpu"),
    Case("cpu_shuffle", "cpu", variants=({PARTITIONS: "1"}, {PARTITIONS: "6"}, {PARTITIONS: "100"})),
    Case("cpu_python", "cpu"),
    Case("python_udf", "cpu"),  # it sleeps, but a Python worker spends as long again on setting up each task
    Case("long_uniform", "dynamic"),
    Case("window_after_scan", "waiting", {ADAPTIVE: "true"}, ({SPLIT: "200k"}, {ADAPTIVE: "false"}), held_out=True),
    Case("three_way_join", "waiting", variants=({PARTITIONS: "7"}, {PARTITIONS: "60"}), held_out=True),
    Case("iterations_beside_a_report", "waiting", held_out=True),
    Case("cpu_two_steps", "cpu", held_out=True),
]

# On the lab's YARN, with executors of four cores that start from one: the most that may be added.
DYNAMIC_EXECUTORS = (1, 2, 3, 4)
