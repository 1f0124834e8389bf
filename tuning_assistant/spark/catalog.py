"""What is known about each Spark setting: its type, unit, default by version, former name and when it applies."""

from dataclasses import dataclass
from enum import Enum

Version = tuple[int, int]
INT_MAX = 2**31 - 1

SHUFFLE_PARTITIONS = "spark.sql.shuffle.partitions"
SPLIT_SIZE = "spark.sql.files.maxPartitionBytes"
ADAPTIVE = "spark.sql.adaptive.enabled"
ADVISORY_SIZE = "spark.sql.adaptive.advisoryPartitionSizeInBytes"
COALESCING = "spark.sql.adaptive.coalescePartitions.enabled"
INITIAL_PARTITIONS = "spark.sql.adaptive.coalescePartitions.initialPartitionNum"
BROADCAST_LIMIT = "spark.sql.autoBroadcastJoinThreshold"
ADAPTIVE_BROADCAST_LIMIT = "spark.sql.adaptive.autoBroadcastJoinThreshold"
EMR_FACTOR = "spark.yarn.executor.memoryOverheadFactor"  # only Amazon's Spark reads it


class Kind(Enum):
    HEAP = "a size that must carry a unit"  # bare, it is MiB to YARN and bytes to the JVM
    MIB = "a size; bare, it is MiB"
    BYTES = "a size; bare, it is bytes"
    SECONDS = "a duration; bare, it is seconds"
    MILLISECONDS = "a duration; bare, it is milliseconds"
    INTEGER = "a whole number"
    NUMBER = "a number"
    FLAG = "true or false"
    TEXT = "text"


class Effect(Enum):
    """What a change needs before it takes effect."""

    NOW = "takes effect now"
    SESSION = "needs a new session"
    DRIVER = "needs a new driver"


@dataclass(frozen=True)
class Setting:
    kind: Kind
    default: str | None = None  # None: unset, or derived from other settings
    effect: Effect = Effect.SESSION
    low: float | None = None  # bounds, inclusive; sizes in MiB, except BYTES
    high: float | None = None
    since: Version = (0, 0)  # earlier versions ignore the key
    earlier_default: tuple[Version, str] | None = None  # the default before this version
    former_key: str | None = None  # still honoured; the current key wins
    choices: tuple[str, ...] = ()

    def default_in(self, version: Version) -> str | None:
        if self.earlier_default and version < self.earlier_default[0]:
            return self.earlier_default[1]
        return self.default


_POSITIVE = 1e-9
_MIN_HEAP_MB = 450  # UnifiedMemoryManager: 1.5 times the 300 MiB it reserves
_DYNAMIC = "spark.dynamicAllocation."
_COALESCE = "spark.sql.adaptive.coalescePartitions."
_NOW, _DRIVER = Effect.NOW, Effect.DRIVER

SETTINGS: dict[str, Setting] = {
    # Where it runs
    "spark.master": Setting(Kind.TEXT, "yarn"),
    "spark.submit.deployMode": Setting(Kind.TEXT, "client", _DRIVER, choices=("client", "cluster")),
    "spark.yarn.queue": Setting(Kind.TEXT, "default"),
    "spark.yarn.isPython": Setting(Kind.FLAG, "false"),
    "spark.yarn.am.nodeLabelExpression": Setting(Kind.TEXT),
    "spark.yarn.executor.nodeLabelExpression": Setting(Kind.TEXT),
    # Executor containers
    "spark.executor.cores": Setting(Kind.INTEGER, "1", low=1),
    "spark.executor.memory": Setting(Kind.HEAP, "1g", low=_MIN_HEAP_MB),
    "spark.executor.memoryOverhead": Setting(Kind.MIB, low=0, former_key="spark.yarn.executor.memoryOverhead"),
    "spark.executor.memoryOverheadFactor": Setting(Kind.NUMBER, "0.1", low=_POSITIVE, since=(3, 3)),
    EMR_FACTOR: Setting(Kind.NUMBER, "0.1875", low=_POSITIVE),
    "spark.executor.minMemoryOverhead": Setting(Kind.MIB, "384m", low=0, since=(4, 0)),
    "spark.executor.pyspark.memory": Setting(Kind.MIB, low=0),
    "spark.memory.offHeap.enabled": Setting(Kind.FLAG, "false"),
    "spark.memory.offHeap.size": Setting(Kind.BYTES, "0", low=0),
    "spark.memory.fraction": Setting(Kind.NUMBER, "0.6", low=0, high=1),
    "spark.memory.storageFraction": Setting(Kind.NUMBER, "0.5", low=0, high=1),
    "spark.task.cpus": Setting(Kind.INTEGER, "1", low=1),
    # The driver and the ApplicationMaster
    "spark.driver.cores": Setting(Kind.INTEGER, "1", _DRIVER, low=1),
    "spark.driver.memory": Setting(Kind.HEAP, "1g", _DRIVER, low=_MIN_HEAP_MB),
    "spark.driver.memoryOverhead": Setting(
        Kind.MIB, None, _DRIVER, low=0, former_key="spark.yarn.driver.memoryOverhead"
    ),
    "spark.driver.memoryOverheadFactor": Setting(Kind.NUMBER, "0.1", _DRIVER, low=_POSITIVE, since=(3, 3)),
    "spark.driver.minMemoryOverhead": Setting(Kind.MIB, "384m", _DRIVER, low=0, since=(4, 0)),
    "spark.driver.extraJavaOptions": Setting(Kind.TEXT, None, _DRIVER),
    "spark.driver.defaultJavaOptions": Setting(Kind.TEXT, None, _DRIVER),
    "spark.driver.extraClassPath": Setting(Kind.TEXT, None, _DRIVER),
    "spark.driver.extraLibraryPath": Setting(Kind.TEXT, None, _DRIVER),
    "spark.jars.packages": Setting(Kind.TEXT, None, _DRIVER),
    "spark.yarn.am.cores": Setting(Kind.INTEGER, "1", low=1),
    "spark.yarn.am.memory": Setting(Kind.MIB, "512m", low=1),
    "spark.yarn.am.memoryOverhead": Setting(Kind.MIB, low=0),
    "spark.yarn.unmanagedAM.enabled": Setting(Kind.FLAG, "false", since=(3, 0)),
    # How many executors
    "spark.executor.instances": Setting(Kind.INTEGER, low=0),
    _DYNAMIC + "enabled": Setting(Kind.FLAG, "false"),
    _DYNAMIC + "minExecutors": Setting(Kind.INTEGER, "0", low=0),
    _DYNAMIC + "initialExecutors": Setting(Kind.INTEGER, low=0),
    _DYNAMIC + "maxExecutors": Setting(Kind.INTEGER, str(INT_MAX), low=1),
    _DYNAMIC + "executorAllocationRatio": Setting(Kind.NUMBER, "1.0", low=_POSITIVE, high=1),
    _DYNAMIC + "schedulerBacklogTimeout": Setting(Kind.SECONDS, "1s", low=1),
    _DYNAMIC + "sustainedSchedulerBacklogTimeout": Setting(Kind.SECONDS, low=1),
    _DYNAMIC + "executorIdleTimeout": Setting(Kind.SECONDS, "60s", low=0),
    _DYNAMIC + "cachedExecutorIdleTimeout": Setting(Kind.SECONDS, low=0),
    _DYNAMIC + "shuffleTracking.enabled": Setting(Kind.FLAG, "true", since=(3, 0), earlier_default=((3, 4), "false")),
    _DYNAMIC + "shuffleTracking.timeout": Setting(Kind.MILLISECONDS, low=0, since=(3, 0)),
    "spark.shuffle.service.enabled": Setting(Kind.FLAG, "false"),
    "spark.shuffle.sort.io.plugin.class": Setting(Kind.TEXT),
    "spark.decommission.enabled": Setting(Kind.FLAG, "false", since=(3, 1)),
    "spark.storage.decommission.shuffleBlocks.enabled": Setting(
        Kind.FLAG, "true", since=(3, 1), earlier_default=((3, 4), "false")
    ),
    # Scheduling inside the application
    "spark.scheduler.mode": Setting(Kind.TEXT, "FIFO", choices=("FIFO", "FAIR")),
    "spark.locality.wait": Setting(Kind.MILLISECONDS, "3s", low=0),
    "spark.speculation": Setting(Kind.FLAG, "false"),
    "spark.default.parallelism": Setting(Kind.INTEGER, low=1),
    # Partitions
    SHUFFLE_PARTITIONS: Setting(Kind.INTEGER, "200", _NOW, low=1),
    "spark.sql.leafNodeDefaultParallelism": Setting(Kind.INTEGER, None, _NOW, low=1, since=(3, 2)),
    SPLIT_SIZE: Setting(Kind.BYTES, "128m", _NOW, low=1),
    "spark.sql.files.openCostInBytes": Setting(Kind.BYTES, "4m", _NOW, low=0),
    "spark.sql.files.minPartitionNum": Setting(Kind.INTEGER, None, _NOW, low=1, since=(3, 1)),
    "spark.sql.files.maxPartitionNum": Setting(Kind.INTEGER, None, _NOW, low=1, since=(3, 5)),
    ADAPTIVE: Setting(Kind.FLAG, "true", _NOW, earlier_default=((3, 2), "false")),
    ADVISORY_SIZE: Setting(Kind.BYTES, "64m", _NOW, low=1, since=(3, 0)),
    COALESCING: Setting(Kind.FLAG, "true", _NOW, since=(3, 0)),
    INITIAL_PARTITIONS: Setting(Kind.INTEGER, None, _NOW, low=1, since=(3, 0)),
    _COALESCE + "minPartitionNum": Setting(Kind.INTEGER, None, _NOW, low=1, since=(3, 0)),
    _COALESCE + "minPartitionSize": Setting(Kind.BYTES, "1m", _NOW, low=1, since=(3, 2)),
    _COALESCE + "parallelismFirst": Setting(Kind.FLAG, "true", _NOW, since=(3, 2)),
    # Joins
    BROADCAST_LIMIT: Setting(Kind.BYTES, "10m", _NOW),
    ADAPTIVE_BROADCAST_LIMIT: Setting(Kind.BYTES, None, _NOW, since=(3, 2)),
    "spark.sql.adaptive.nonEmptyPartitionRatioForBroadcastJoin": Setting(Kind.NUMBER, "0.2", _NOW, since=(3, 0)),
}

CURRENT_KEYS = {setting.former_key: key for key, setting in SETTINGS.items() if setting.former_key}

# StaticSQLConf: the SQL settings that a running session cannot change.
_STATIC_SQL = (
    "spark.sql.broadcastExchange.maxThreadThreshold",
    "spark.sql.cache.serializer",
    "spark.sql.catalogImplementation",
    "spark.sql.codegen.cache.maxEntries",
    "spark.sql.codegen.comments",
    "spark.sql.debug",
    "spark.sql.defaultUrlStreamHandlerFactory.enabled",
    "spark.sql.event.truncate.length",
    "spark.sql.extensions",
    "spark.sql.filesourceTableRelationCacheSize",
    "spark.sql.globalTempDatabase",
    "spark.sql.hive.metastore",
    "spark.sql.hive.thriftServer.singleSession",
    "spark.sql.hive.version",
    "spark.sql.metadataCacheTTLSeconds",
    "spark.sql.queryExecutionListeners",
    "spark.sql.sources.disabledJdbcConnProviderList",
    "spark.sql.sources.schemaStringLengthThreshold",
    "spark.sql.streaming.streamingQueryListeners",
    "spark.sql.streaming.ui",
    "spark.sql.subquery.maxThreadThreshold",
    "spark.sql.ui.retainedExecutions",
    "spark.sql.warehouse.dir",
)


def effect_of(key: str) -> Effect:
    """Return what a change to any key needs, known here or not."""
    if setting := SETTINGS.get(CURRENT_KEYS.get(key, key)):
        return setting.effect
    if key.startswith("spark.jars"):  # only spark-submit puts them on the driver's class path
        return Effect.DRIVER
    static = any(key == name or key.startswith(name + ".") for name in _STATIC_SQL)
    return Effect.NOW if key.startswith("spark.sql.") and not static else Effect.SESSION
