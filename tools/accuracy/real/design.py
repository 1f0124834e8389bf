"""The queries, the configurations and the scoring, all of which were fixed before the held-out runs were recorded.

A run's time is the time during which one of its jobs ran, by Spark's own log. Each recorded run of a kind's
configurations is predicted from each single run of `default`, and the other way round, except that data only grows.
An error is |predicted / real - 1|. A kind's noise is the same figure between repeats of its configurations.
"""

from dataclasses import dataclass, field

DEVELOPMENT = ("tpch-1", "tpch-3", "tpch-5", "tpch-13", "tpch-18", "tpch-20", "tpcds-51", "tpcds-65", "tpcds-97")
HELD_OUT = ("tpch-7", "tpch-9", "tpch-10", "tpch-12", "tpch-17", "tpcds-50", "tpcds-67")
# For `make tuning`, each with its scale. None was run while the model or the trial was developed. They are the first
# six of a seeded shuffle of TPC-DS that took 1.5 to 3.5 seconds, and under 40 with bad settings.
TUNED = {f"tpcds-{number}": 3 for number in (5, 15, 70, 68, 82, 9)}

ADAPTIVE = "spark.sql.adaptive.enabled"
PARTITIONS = "spark.sql.shuffle.partitions"
ADVISORY = "spark.sql.adaptive.advisoryPartitionSizeInBytes"
SPLIT = "spark.sql.files.maxPartitionBytes"
BROADCAST = "spark.sql.autoBroadcastJoinThreshold"
# Spark keeps 100 generated classes, so settings that run in turns push out each other's, and every run is partly cold.
KEEPS_CODE = {"spark.sql.codegen.cache.maxEntries": "10000"}
VCPUS = 2  # of the machine that made the committed recordings


@dataclass(frozen=True)
class Configuration:
    kind: str
    settings: dict = field(default_factory=dict)
    slots: int = 2
    data_scale: int = 1  # TPC-H only, since the tables of TPC-DS do not grow alike


CONFIGURATIONS = {
    "default": Configuration(""),
    "1-slot": Configuration("slots", slots=1),
    "4-slots": Configuration("slots", slots=4),
    "fixed-8": Configuration("partitions", {ADAPTIVE: "false", PARTITIONS: "8"}),
    "fixed-200": Configuration("partitions", {ADAPTIVE: "false"}),
    "fixed-1000": Configuration("partitions", {ADAPTIVE: "false", PARTITIONS: "1000"}),
    "adaptive-1000": Configuration("adaptive", {PARTITIONS: "1000"}),
    "target-2m": Configuration("adaptive", {ADVISORY: "2m"}),
    "split-4m": Configuration("split size", {SPLIT: "4m"}),
    "no-broadcast": Configuration("broadcast", {BROADCAST: "-1"}),
    "broadcast-100m": Configuration("broadcast", {BROADCAST: "100m"}),
    # A smaller share of the same heap spills as a smaller heap does, and leaves the JVM warm.
    "little-memory": Configuration("memory", {"spark.memory.fraction": "0.04"}),
    "4x-data": Configuration("data size", data_scale=4),
}
