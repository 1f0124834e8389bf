"""Which controls and tabs a snapshot gets, with ranges taken from its cluster."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tuning_assistant.advice.recommender.shapes import partition_counts
from tuning_assistant.model import demand, yarn
from tuning_assistant.model.containers import in_cluster_mode, overhead_mb
from tuning_assistant.model.kyuubi import engines
from tuning_assistant.model.prediction import Prediction
from tuning_assistant.notebook.dashboard import stops
from tuning_assistant.notebook.dashboard.controls import (
    AdminControl,
    Control,
    DataScale,
    DynamicCount,
    DynamicSwitch,
    Growing,
    KyuubiControl,
    Size,
    SparkControl,
    Switch,
    Workers,
)
from tuning_assistant.notebook.dashboard.fixes import Fixes
from tuning_assistant.render import chart_rows, panels, runtime_rows, sentences
from tuning_assistant.render.cpu import cpu_view
from tuning_assistant.render.plan_graph import queries_html
from tuning_assistant.snapshot.cluster import Resources
from tuning_assistant.spark.catalog import (
    ADAPTIVE,
    BROADCAST_LIMIT,
    COALESCING,
    INT_MAX,
    SHUFFLE_PARTITIONS,
    SPLIT_SIZE,
)
from tuning_assistant.spark.kyuubi_values import LEVELS, POOL_SIZE, SHARE_LEVEL
from tuning_assistant.spark.settings import Settings
from tuning_assistant.units import MIB, show_mb, spell_size

SLOW_CHARTS = ("curve", "ceilings", "tasks")  # these follow once a slider rests
_HELP = {
    "instances": "How many executors to ask for",
    "maxExecutors": "Spark adds executors while tasks wait, up to this many",
    "cores": "How many tasks one executor runs at once",
    "memory": "The JVM's own memory, which its running tasks share",
    "memoryOverhead": "Memory outside the heap, for Python, native libraries and buffers",
    "partitions": "How many tasks follow each join or groupBy",
    "maxPartitionBytes": "How much of the input files one task reads",
    "autoBroadcastJoinThreshold": "A join sends a table up to this size to every executor. -1 is never",
}
_SCALES = (0.1, 0.25, 0.5, 1, 1.5, 2, 3, 4, 5, 7, 10, 20, 30, 50, 100, 1000)
_UNKNOWN_NODE = Resources(65_536, 16)
_UNKNOWN_CLUSTER_VCORES = 200


@dataclass(frozen=True)
class Tab:
    id: str
    label: str
    html: Callable[[Prediction], str]
    charts: Mapping[str, Callable[[Prediction], chart_rows.ChartData]] = field(default_factory=dict)


def tabs(today: Prediction, fixes: Fixes, queue: Callable[[Prediction], str]) -> list[Tab]:
    found, on_yarn = fixes.diagnosis.found, today.allocation is not None
    run_charts = {"curve": runtime_rows.curve, "timeline": runtime_rows.timeline, "tasks": chart_rows.tasks}
    cpu = cpu_view(today) if today.runtime else ""  # measured, so no slider changes it
    shown = [Tab("queue", "Queue", queue, {"queue": chart_rows.queue, "ceilings": chart_rows.ceilings})]
    if today.runtime:
        shown.append(Tab("time", "Time", panels.run_time, run_charts))
    if fixes.diagnosis.queries:
        queries = queries_html(fixes.diagnosis)
        shown.append(Tab("query", "Query", lambda _: queries))
    if on_yarn or cpu:
        charts = {"nodes": chart_rows.nodes}
        shown.append(Tab("nodes", "Machines", lambda plan: panels.nodes(plan) * on_yarn + cpu, charts))
    return [*shown, Tab("findings", f"All findings ({len(found)})", fixes.html)]


def groups(today: Prediction) -> dict[str, list[Control]]:
    """Return the controls by their group's title. The first group has none, and every other is folded."""
    cluster = today.cluster
    vcores = sum(node.total.vcores for node in cluster.nodes) if cluster else _UNKNOWN_CLUSTER_VCORES
    sizes = _jvm(today, "executor", "")
    sizes[-1].hint = _container_hint
    switch, static, least, initial, most = _counts(today, vcores)
    shuffle, split, adaptive = _partitions(today, vcores)
    main, more = [static, most, *sizes, shuffle, split], [switch, least, initial, adaptive]
    if today.has_work:
        more.append(_broadcast(today))
    if in_cluster_mode(today.settings):
        more += _jvm(today, "driver", "Driver ")
    for control in (*main, *more):
        control.help = _HELP.get(control.key.rpartition(".")[2], "")
    if today.sharing:
        level = KyuubiControl(today, SHARE_LEVEL, "Kyuubi share level", choices=LEVELS)
        pool = KyuubiControl(today, POOL_SIZE, "Kyuubi engine pool", range(1, engines.POOL_THRESHOLD + 1))
        more += [level, pool]
    result = {"": main, "More settings": more}
    if today.has_work:
        scale = DataScale(today, "data_scale", "Times today's data", _SCALES)
        scale.help = "How much more data there is. Fastest, Balanced and Cheapest then size for that"
        tables = list(today.snapshot.work.table_rows)
        growing = Growing(today, "growing", "What grows", choices=[Growing.ALL, *tables[:20]])
        growing.help = "Choose a table if only that one was a sample, or only that one grows"
        result["If there were more data"] = [scale, growing] if tables[1:] else [scale]
    if cluster and today.allocation:
        hosts = today.replayer.executors.peak_hosts if today.replayer else 0
        workers = Workers(
            today, "workers", "Workers", stops.counts(1, max(4 * yarn.worker_count(cluster), 2 * hosts, 16))
        )
        settings = yarn.admin_controls(cluster, today.allocation.queue.path)
        result["If the cluster were changed"] = [workers, *(AdminControl(today, each) for each in settings)]
    return result


def _jvm(today: Prediction, role: str, prefix: str) -> list[Control]:
    largest = today.allocation.largest if today.allocation and today.allocation.workers else _UNKNOWN_NODE
    heap = f"spark.{role}.memory"

    def size(key: str, label: str, values: list[int], read: Callable[[Settings], int]) -> Control:
        label = f"{prefix}{label}".capitalize()
        return Size(today, key, label, values, read, lambda mb: spell_size(mb * MIB))

    return [
        SparkControl(
            today,
            f"spark.{role}.cores",
            f"{prefix}cores".capitalize() + " each" * (not prefix),
            stops.counts(1, largest.vcores),
        ),
        size(heap, "memory (heap)", stops.memory_mb(512, largest.memory_mb), lambda settings: settings.size_mb(heap)),
        size(
            f"{heap}Overhead",
            "extra (overhead)",
            stops.memory_mb(384, largest.memory_mb // 2),
            lambda settings: overhead_mb(settings, role),
        ),
    ]


def _counts(today: Prediction, cluster_vcores: int) -> list[Control]:
    had = today.observed_slots // today.executor.vcores
    most = max(cluster_vcores // min(today.executor.vcores, 2), 2 * today.grant.executors, 2 * had, 16)
    static = SparkControl(
        today,
        demand.INSTANCES,
        "Executors",
        stops.counts(1, most),
        lambda settings: settings.integer(demand.INSTANCES, demand.DEFAULT_INSTANCES),
    )
    static.visible = lambda prediction: not prediction.demand.dynamic
    dynamic = [
        DynamicCount(today, demand.MINIMUM, "Fewest executors", stops.counts(0, most)),
        DynamicCount(today, demand.INITIAL, "Executors at the start", stops.counts(0, most)),
        DynamicCount(today, demand.MAXIMUM, "Executors, at most", [*stops.counts(1, most), INT_MAX]),
    ]
    for control in dynamic:
        control.visible = lambda prediction: prediction.demand.dynamic
    return [DynamicSwitch(today, demand.DYNAMIC, "Add and drop executors as needed"), static, *dynamic]


def _partitions(today: Prediction, cluster_vcores: int) -> list[Control]:
    settings = today.settings
    most = max(4 * cluster_vcores, 2 * settings.integer(SHUFFLE_PARTITIONS), 1000, *partition_counts(today, 1))
    shuffle = SparkControl(today, SHUFFLE_PARTITIONS, "Shuffle partitions", stops.partitions(most))
    shuffle.hint = lambda prediction: _waves_hint(prediction, "shuffle")
    splits = [mb * MIB for mb in stops.split_mb(max(settings.size_mb(SPLIT_SIZE), 2048))]
    split = Size(today, SPLIT_SIZE, "File split size", splits, lambda each: each.size_bytes(SPLIT_SIZE), spell_size)
    split.hint = lambda prediction: _waves_hint(prediction, "scan")
    if settings.flag(ADAPTIVE):
        return [shuffle, split, Switch(today, COALESCING, "Let Spark merge small partitions")]
    return [shuffle, split, Switch(today, ADAPTIVE, "Let Spark adapt the plan (AQE)")]


def _broadcast(today: Prediction) -> Control:
    sizes = [-1, *(mb * MIB for mb in (1, 5, 10, 20, 32, 50, 64, 100, 128, 200, 256, 512))]

    def spell(size: int) -> str:
        return spell_size(size) if size > 0 else str(size)

    return Size(today, BROADCAST_LIMIT, "Broadcast up to", sizes, lambda each: each.size_bytes(BROADCAST_LIMIT), spell)


def _container_hint(prediction: Prediction) -> str:
    asked, granted = show_mb(prediction.executor.memory_mb), show_mb(prediction.grant.container_mb)
    return (
        f"In all {asked} for each executor" if asked == granted else f"In all {asked}, which is rounded up to {granted}"
    )


def _waves_hint(prediction: Prediction, kind: str) -> str:
    stages = [stage for stage in prediction.stages if stage.kind == kind]
    if stages:  # the one with the most work, by a measure that no slider of its own moves
        run_ms = {stage.id: stage.totals.run_ms for stage in prediction.snapshot.work.stages}
        largest = max(stages, key=lambda stage: run_ms[stage.stage_id] * stage.growth)
        return sentences.waves(largest, prediction.slots)
    if kind == "shuffle":
        has_shuffled = any(stage.totals.shuffle_read_bytes for stage in prediction.snapshot.work.stages)
        return "No shuffle so far follows this setting" if has_shuffled else "No job so far has shuffled"
    has_read = any(stage.totals.input_bytes for stage in prediction.snapshot.work.stages)
    return "No read so far follows this setting" if has_read else "No job so far has read a file"
