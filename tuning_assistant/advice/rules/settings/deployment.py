"""Where the driver and Spark's own jars are."""

import math
import re

from tuning_assistant.advice.rule import Context, Problem, rule
from tuning_assistant.advice.rules.settings.asked import logged, pair, pasted
from tuning_assistant.model.containers import in_cluster_mode
from tuning_assistant.snapshot.workload import Workload
from tuning_assistant.units import GIB, KIB, MIB, counted, parse_bytes, show_mb, show_seconds

HEAVY_TASKS = 5_000
HEAVY_TASKS_PER_SECOND = 20
HEAVY_RESULT_MB = 256
WAITING_SHARE = 0.2  # of the time that tasks held a slot
WAITING_SECONDS = 3.0
FULL_DRIVER_SHARE = 1 / 3  # of the heap: a result is there twice while it is deserialized
CRAMPED_DRIVER_SHARE = 0.5

_UPLOADS = re.compile(r"Neither spark\.yarn\.jars nor spark\.yarn\.archive is set")
_ADDRESS = re.compile(r"(?:ip-)?(\d{1,3})[.-](\d{1,3})[.-]\d{1,3}[.-]\d{1,3}(?:\.[a-z].*)?")
_JARS_EXAMPLE = """\
hdfs dfs -mkdir -p /spark/jars && hdfs dfs -put "$SPARK_HOME"/jars/* /spark/jars/
echo 'spark.yarn.jars hdfs:///spark/jars/*' >> "$SPARK_HOME"/conf/spark-defaults.conf"""


@rule(
    "remote-driver",
    topic="Deployment",
    reads="Client mode: the driver's and executors' addresses, tasks, result bytes",
    threshold="Another /16 network or DNS domain, with 256 MiB of results or 5,000 tasks at 20 a second. A warning "
    "if tasks spend 20% of their time, and 3 s, outside executors",
    fix="Run the driver beside the cluster",
)
def remote_driver(context: Context) -> Problem | None:
    if not context.on_yarn or in_cluster_mode(context.settings):
        return None
    workload, host = context.workload, context.settings.conf.get("spark.driver.host", "")
    others = sorted({executor.host for executor in workload.executors if executor.id != "driver"})
    if not others or not all(_is_elsewhere(host, other) for other in others):
        return None
    tasks = sum(stage.completed_tasks for stage in workload.stages)
    result_mb = workload.totals.result_bytes / MIB
    if result_mb < HEAVY_RESULT_MB and tasks < max(HEAVY_TASKS, HEAVY_TASKS_PER_SECOND * context.job_seconds):
        return None
    evidence = (
        f"The driver is at {host} and the executors at addresses like {others[0]}. "
        f"It launched {counted(tasks, 'task')} and received {show_mb(result_mb)} of results."
    )
    share = _share_outside_executors(workload)
    seconds = share * context.job_seconds
    is_costly = share >= WAITING_SHARE and seconds >= WAITING_SECONDS
    if is_costly:
        evidence += (
            f" For {share:.0%} of their time the tasks were on their way to or from it, or waiting for it: "
            f"up to {show_seconds(seconds)}, of which the network's part is not measured."
        )
    return Problem(
        "warning" if is_costly else "info",
        f"A driver on another network handles {counted(tasks, 'task')} and {show_mb(result_mb)} of results",
        evidence,
        "Run the driver beside the cluster: on its master or an edge node, or in cluster mode.",
        seconds=seconds if is_costly else None,
    )


@rule(
    "driver-memory",
    topic="Deployment",
    reads="The largest result or broadcast; `maxResultSize`",
    threshold="A third of the driver's heap, a warning from half; a limit above the heap",
    fix="More heap, or collect less",
)
def driver_memory(context: Context) -> Problem | None:
    key, limit_key = "spark.driver.memory", "spark.driver.maxResultSize"
    settings, workload = context.settings, context.snapshot.workload
    heap_mb = settings.size_mb(key)
    if workload and workload.stages and (settings.is_set(key) or context.snapshot.session or in_cluster_mode(settings)):
        stage = max(workload.stages, key=lambda stage: stage.kept_bytes)
        broadcast_bytes = max((query.largest_broadcast_bytes for query in workload.queries), default=0)
        held_mb = max(stage.kept_bytes, broadcast_bytes) / MIB
        if held_mb >= FULL_DRIVER_SHARE * heap_mb:
            by_result = stage.kept_bytes >= broadcast_bytes
            what = (
                f"Stage {stage.id} sent the driver" if by_result else "A broadcast join built a table on the driver of"
            )
            wanted_gb = math.floor(held_mb / FULL_DRIVER_SHARE / KIB) + 1
            return Problem(
                "warning" if held_mb >= CRAMPED_DRIVER_SHARE * heap_mb else "info",
                f"The driver handles {show_mb(held_mb)} at once with a heap of {show_mb(heap_mb)}",
                f"{what} {show_mb(held_mb)}. Unpacking that can take several times as much, so more data may not fit.",
                f"Write large results out rather than collect them, or give the driver {wanted_gb}g before it starts.",
                {key: f"{wanted_gb}g"},
            )
    limit_bytes = parse_bytes(settings.conf.get(limit_key, ""), 1)
    if limit_bytes and settings.is_set(key) and limit_bytes > max(heap_mb * MIB, GIB):
        return Problem(
            "info",
            f"The limit on results is above the driver's heap of {show_mb(heap_mb)}",
            f"With {pair(limit_key, settings.conf[limit_key])}, too large a collect() runs the driver out of memory "
            "before the limit can stop that one job.",
            f"Keep the limit at about half of {key}.",
            {limit_key: f"{heap_mb // 2}m"},
        )
    return None


@rule(
    "yarn-jars-unset",
    topic="Deployment",
    reads="`spark.yarn.jars` and `spark.yarn.archive`, or Spark's warning",
    threshold="Neither is set; info",
    fix="Point it at HDFS or a `local:` path",
)
def jars_uploaded(context: Context) -> Problem | None:
    conf = context.settings.conf
    if logged(context, _UPLOADS):
        evidence = "Spark logged that neither spark.yarn.jars nor spark.yarn.archive is set."
    elif "spark.app.id" not in conf or not conf.get("spark.master", "").startswith("yarn"):
        return None  # only an application's own record shows all of its settings
    elif not {"spark.yarn.jars", "spark.yarn.archive", "spark.yarn.jar"} & conf.keys():
        evidence = "Neither spark.yarn.jars nor spark.yarn.archive is set."
    else:
        return None
    return Problem(
        "info",
        "Spark's own jars are uploaded at every start",
        f"{evidence} Each application zips and uploads them, and each node fetches its own copy. "
        "That delays the start, not the jobs.",
        "Point spark.yarn.jars at a copy on HDFS, or at local:/usr/lib/spark/jars/* if every node has them there.",
        example=_JARS_EXAMPLE,
    )


@rule(
    "scheduled-client-mode",
    topic="Deployment",
    reads="Signs of Airflow or cron, and the deploy mode",
    threshold="Client mode; info",
    fix="Cluster mode",
)
def scheduled_in_client_mode(context: Context) -> Problem | None:
    text, conf = pasted(context), context.settings.conf
    scheduler = text.scheduler if text.launcher in ("spark-submit", "") else ""
    if not scheduler and any("AIRFLOW_CTX_" in key for key in conf):
        scheduler = "Airflow"
    is_known = "spark.submit.deployMode" in conf or (text.launcher == "spark-submit" and "spark.master" in conf)
    if not scheduler or not is_known or not context.on_yarn or in_cluster_mode(context.settings):
        return None
    unless = "" if "spark.submit.deployMode" in conf else " (unless spark-defaults.conf chooses cluster mode)"
    changes: dict[str, str | None] = {"spark.submit.deployMode": "cluster"}
    return Problem(
        "info",
        f"A job that {scheduler} starts keeps its driver on the scheduler's machine",
        f"It runs in client mode{unless}, so the driver uses that machine's memory and ends if the worker there does.",
        "Use --deploy-mode cluster. The driver then takes a container and counts against the queue's AM limit, "
        "and its log moves to YARN.",
        changes if context.predict(changes) else {},
    )


def _is_elsewhere(host: str, other: str) -> bool:
    """Whether the hosts are in different networks or domains. A driver on a master or edge node is near enough."""
    addresses = [_ADDRESS.fullmatch(each.lower()) for each in (host, other)]
    if addresses[0] and addresses[1]:
        return addresses[0].groups() != addresses[1].groups() and "127" not in (addresses[0][1], addresses[1][1])
    if any(re.fullmatch(r"[\d.]+|.*:.*", each) or "." not in each.rstrip(".") for each in (host, other)):
        return False
    domains = [each.lower().rstrip(".").split(".")[1:][-2:] for each in (host, other)]
    return domains[0] != domains[1]


def _share_outside_executors(workload: Workload) -> float:
    """Return the share of the tasks' durations that the UI calls scheduler delay and getting the result."""
    timed = [stage for stage in workload.stages if stage.durations_ms]
    held_ms = sum(sum(stage.durations_ms) for stage in timed)
    worked_ms = sum(stage.totals.run_ms + stage.totals.deserialize_ms for stage in timed)
    return max(1 - worked_ms / held_ms, 0) if held_ms else 0.0
