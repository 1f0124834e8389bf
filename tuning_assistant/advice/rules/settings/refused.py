"""Settings with which Spark would not start."""

import contextlib
import re
from collections.abc import Iterator

from tuning_assistant.advice.rule import Context, Problem, Severity
from tuning_assistant.advice.rules.settings.asked import has_started, logged, pair, pasted, settings_rule, spark_named
from tuning_assistant.errors import SettingError
from tuning_assistant.model.containers import in_cluster_mode, is_local
from tuning_assistant.model.demand import DYNAMIC, INITIAL, INSTANCES, MAXIMUM, MINIMUM, TRACKING, can_release_executors
from tuning_assistant.privacy.secrets import HIDDEN
from tuning_assistant.snapshot.pasted import Asked
from tuning_assistant.spark.catalog import CURRENT_KEYS, SETTINGS
from tuning_assistant.spark.keys import spark_keys
from tuning_assistant.spark.settings import Changes, Settings, check_value, mended
from tuning_assistant.units import parse_seconds

_SERVICE = "spark.shuffle.service.enabled"
_HEARTBEAT, _NETWORK = "spark.executor.heartbeatInterval", "spark.network.timeout"
_DEFAULT_NETWORK_TIMEOUT = "120s"
_SHELLS = ("pyspark", "spark-shell", "spark-sql", "sparkR")
_NO_KEEPER = re.compile(r"Dynamic allocation of executors requires")
_NO_SERVICE = re.compile(r"auxService:spark\w{0,3}_shuffle does not exist")
_NO_ANSWER = re.compile(r"Unable to register with external shuffle server")
_UNLESS = " The text may be only a part: spark-defaults.conf could set that."


@settings_rule(
    "invalid-setting",
    reads="Values, options and their combinations, before an application has started",
    threshold="Spark, spark-submit or gcloud would refuse. A clash with a default that pasted text does not show is"
    " only a warning",
    fix="The value in Spark's spelling",
)
def invalid_setting(context: Context) -> list[Problem]:
    if has_started(context):
        return []
    problems = [_refused(each) for each in pasted(context).asked if each.outcome == "refused"]
    problems += [
        Problem("critical", fault.what.rstrip("."), f"Line {fault.line}: {fault.what}", fault.fix)
        for fault in pasted(context).faults
        if fault.kind == "refused"
    ]
    for check in (_flags, _counts, _off_heap, _java_options, _heartbeat, _mode):
        with contextlib.suppress(SettingError):
            problems += check(context)
    return problems


@settings_rule(
    "dynamic-allocation-prerequisites",
    reads="The version; shuffle service, tracking and decommissioning; Spark's and YARN's errors",
    threshold="Nothing keeps shuffle data, or the service is not installed",
    fix="Shuffle tracking; the service before Spark 3.0",
)
def dynamic_prerequisites(context: Context) -> Iterator[Problem]:
    settings = context.settings
    without_service: Changes = {TRACKING: "true", _SERVICE: "false"}
    if logged(context, _NO_SERVICE):
        evidence = f"{_SERVICE} is on, and YARN refused a container because no NodeManager service has that name."
        fix = (
            "Turn it off and use shuffle tracking (Spark 3.0 and later), or have an administrator install the service."
        )
        yield Problem("critical", "The shuffle service is not installed", evidence, fix, without_service)
    elif logged(context, _NO_ANSWER):
        evidence = f"{_SERVICE} is on, and an executor could not register with the service on its node."
        fix = (
            "If the nodes do not run it, or the job has a shuffle manager of its own, turn it off and use shuffle "
            "tracking. Otherwise see that NodeManager's log."
        )
        yield Problem("critical", "The shuffle service does not take this executor", evidence, fix, without_service)
    elif logged(context, _NO_KEEPER):
        yield _no_keeper(context, is_sure=True)
    elif has_started(context) or is_local(settings) or not settings.flag(DYNAMIC):
        return
    elif not can_release_executors(settings):
        yield _no_keeper(
            context, is_sure=not context.is_pasted or settings.is_set(_SERVICE) or context.snapshot.is_serverless
        )
    elif _relies_on_newer_default(context):
        yield Problem(
            "info",
            "Before Spark 3.4, this dynamic allocation would not start",
            "The shuffle service is off, and shuffle tracking is on by default only from 3.4. "
            "The version is not known.",
            f"On an older Spark, set {TRACKING}=true.",
            {TRACKING: "true"},
        )


def _no_keeper(context: Context, *, is_sure: bool) -> Problem:
    settings, version = context.settings, context.snapshot.spark_version
    if settings.conf.get(TRACKING, "").lower() == "false":
        cause = "The shuffle service and shuffle tracking are both off."
    elif settings.version < (3, 0):
        cause = f"{spark_named(settings.version)} needs the external shuffle service for that, which is off."
    else:
        this = f", and this is {spark_named(settings.version)}" if version else ""
        cause = f"The shuffle service is off. Shuffle tracking is on by default only from Spark 3.4{this}."
    key = TRACKING if settings.version >= (3, 0) else _SERVICE
    sooner = f" Where the nodes run the shuffle service, {_SERVICE}=true releases executors sooner."
    return Problem(
        "critical" if is_sure else "warning",
        "Dynamic allocation has no way to keep shuffle data, so Spark will not start",
        f"Shuffle files must outlive the executors that are released. {cause}"
        + ("" if is_sure else " The text may be only a part: spark-defaults.conf could turn the service on."),
        f"Set {key}=true." + (sooner if key == TRACKING and not context.snapshot.is_serverless else ""),
        {key: "true"},
    )


def _relies_on_newer_default(context: Context) -> bool:
    """Whether the text turns the shuffle service off, and leaves tracking to the default of an unknown version."""
    if context.snapshot.spark_version or not context.settings.is_set(_SERVICE):
        return False
    return not can_release_executors(Settings(context.settings.conf, (3, 3)))


def _refused(asked: Asked) -> Problem:
    value, cause, fix = asked.value or "", f"{asked.key} has a value that Spark refuses.", "Correct the value."
    try:
        check_value(asked.key, value)
    except SettingError as error:
        cause, _, advice = str(error).partition(" Write")
        fix = f"Write{advice}" if advice else fix
    better = mended(asked.key, value)
    if asked.origin.endswith("defaults") and re.search(r"\s#|^[\"']|[;,]$", value):
        cause += " In a properties file the value is the whole rest of the line: quotes, commas and comments too."
    if re.search(r"[, ]spark\.[\w.]{1,200}=", value):
        fix = "Give each setting its own --conf, or its own line."
    changes: Changes = {asked.key: better} if better else {}
    factor = f"{CURRENT_KEYS.get(asked.key, asked.key)}Factor"
    if factor in SETTINGS and re.fullmatch(r"0?\.[0-9]{1,6}", value):
        fix, changes = f"For a share of the heap, write {factor}={value} (Spark 3.3 and later).", {factor: value}
    return Problem(
        "critical",
        f"{'Kyuubi' if asked.key.startswith('kyuubi.') else 'Spark'} refuses {pair(asked.key, value)}",
        f"Line {asked.line}: {cause}",
        f"Write {asked.key}={better}." if better else fix,
        changes,
    )


def _flags(context: Context) -> Iterator[Problem]:
    for key, value in context.settings.conf.items():
        known = spark_keys().get(key)
        if known and known.flag and value.lower() not in ("true", "false", HIDDEN):
            evidence = f"{key} takes true or false, and Spark raises an error for anything else when it reads it."
            yield Problem("critical", f"Spark refuses {pair(key, value)}", evidence, "Write true or false.")


def _counts(context: Context) -> Iterator[Problem]:
    settings = context.settings
    if settings.flag(DYNAMIC):
        maximum = settings.integer(MAXIMUM)
        above = [key for key in (MINIMUM, INITIAL, INSTANCES) if settings.integer(key, 0) > maximum]
        if above:
            yield Problem(
                "critical",
                f"{pair(above[0], settings.text(above[0]))} is above the maximum of {maximum:,} executors",
                "With dynamic allocation Spark starts with the largest of the minimum, the initial count and "
                f"{INSTANCES}, and stops if that is above {MAXIMUM}={maximum}.",
                "Lower it, or raise the maximum.",
                {key: str(maximum) for key in above},
            )
    elif settings.integer(INSTANCES, 1) < 1 and (settings.is_set(DYNAMIC) or not context.is_pasted):
        evidence = f"{INSTANCES}=0 is allowed only with dynamic allocation, which is off."
        yield Problem("critical", "No executor is asked for", evidence, "Ask for one or more.", {INSTANCES: None})
    cores, task_cpus = settings.integer("spark.executor.cores"), settings.integer("spark.task.cpus")
    if cores < task_cpus and context.on_yarn:
        severity, unless = _certainty(context, "spark.executor.cores")
        evidence = f"spark.task.cpus is {task_cpus}, and spark.executor.cores is {cores}.{unless}"
        fix = f"Give executors {task_cpus} cores or a multiple."
        yield Problem(severity, "No task fits an executor", evidence, fix, {"spark.executor.cores": str(task_cpus)})


def _off_heap(context: Context) -> Iterator[Problem]:
    enabled, size = "spark.memory.offHeap.enabled", "spark.memory.offHeap.size"
    is_the_platforms = context.snapshot.is_serverless and size not in context.settings.conf
    if context.settings.flag(enabled) and not (context.settings.size_mb(size) or is_the_platforms):
        severity, unless = _certainty(context, size)
        evidence = f"{enabled} is true, and {size} is under 1 MiB; a bare number counts bytes.{unless}"
        yield Problem(
            severity,
            "Off-heap memory is on, with no size",
            evidence,
            f"Set {size}, or turn it off.",
            {enabled: "false"},
        )


def _java_options(context: Context) -> Iterator[Problem]:
    for role in ("executor", "driver"):
        key = f"spark.{role}.extraJavaOptions"
        options = context.settings.conf.get(key, "")
        if heap := re.search(r"-Xmx(\w{0,20})", options):
            rest = " ".join(re.sub(r"-Xmx\S*", "", options).split()) or None
            size = {} if context.settings.is_set(f"spark.{role}.memory") else {f"spark.{role}.memory": heap[1]}
            evidence = f"{key} has {heap[0]}, and Spark allows no heap size there."
            yield Problem(
                "critical", f"Spark refuses {heap[0]}", evidence, f"Use spark.{role}.memory.", {key: rest, **size}
            )
        if role == "executor" and "-Dspark" in options:
            evidence = f"{key} has a -Dspark option, and Spark allows none of its own settings there."
            yield Problem(
                "critical", "Spark refuses -Dspark among the executors' options", evidence, "Pass it with --conf."
            )


def _heartbeat(context: Context) -> Iterator[Problem]:
    """Mirrors SparkConf.validateSettings."""
    conf = context.settings.conf
    timeout = conf.get(_NETWORK, _DEFAULT_NETWORK_TIMEOUT)
    beat_seconds, timeout_seconds = parse_seconds(conf.get(_HEARTBEAT, ""), 1e-3), parse_seconds(timeout, 1)
    if beat_seconds and timeout_seconds and beat_seconds >= timeout_seconds:
        severity, unless = _certainty(context, _NETWORK)
        evidence = f"{pair(_HEARTBEAT, conf[_HEARTBEAT])} must be less than {_NETWORK}, which is {timeout}.{unless}"
        fix = f"Leave the interval at its default. To be more patient with executors, raise {_NETWORK}."
        yield Problem(severity, "Heartbeats are rarer than their time-out", evidence, fix, {_HEARTBEAT: None})


def _mode(context: Context) -> Iterator[Problem]:
    launcher, master = pasted(context).launcher, context.settings.text("spark.master") or ""
    in_code = [each for each in pasted(context).asked if each.key == "spark.master" and each.origin == "code"]
    if in_cluster_mode(context.settings) and master.startswith("local") and in_code:
        evidence = (
            f"The code sets the master to {master} (line {in_code[-1].line}), which beats the command line. "
            "So Spark never starts on YARN, and the application ends with exit code 13."
        )
        fix = "Take .master(...) out of the code, and leave the choice to spark-submit."
        yield Problem(
            "critical", "The code sets a local master in cluster mode", evidence, fix, {"spark.master": "yarn"}
        )
    elif in_cluster_mode(context.settings) and (launcher in _SHELLS or master.startswith("local")):
        what = launcher if launcher in _SHELLS else "A local master"
        evidence = f"{what} keeps its driver on this machine, and spark-submit stops if asked for cluster mode."
        changes: Changes = {"spark.submit.deployMode": "client"}
        yield Problem("critical", f"{what} cannot run in cluster mode", evidence, "Use client mode.", changes)


def _certainty(context: Context, key: str) -> tuple[Severity, str]:
    """A clash with a key's default is sure only where all the settings are known."""
    return ("warning", _UNLESS) if context.is_pasted and key not in context.settings.conf else ("critical", "")
