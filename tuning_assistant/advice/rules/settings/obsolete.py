"""Settings from old guides, each with what took its place."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tuning_assistant.advice.rule import Context, Problem, Severity
from tuning_assistant.advice.rules.failures import KILLS
from tuning_assistant.advice.rules.failures.reported import reported
from tuning_assistant.advice.rules.settings.asked import has_started, logged, pair, settings_rule, spark_named, written
from tuning_assistant.spark.catalog import SETTINGS, Version
from tuning_assistant.spark.keys import Key, spark_keys
from tuning_assistant.spark.kyuubi_values import canonical
from tuning_assistant.spark.messages import Kind
from tuning_assistant.units import show_mb

OLD_OVERHEAD_SHARES = (0.065, 0.075)  # of the heap
_HEAP, _OVERHEAD = "spark.executor.memory", "spark.executor.memoryOverhead"
_FACTOR, _FORMER_OVERHEAD = "spark.executor.memoryOverheadFactor", "spark.yarn.executor.memoryOverhead"
_BAD_MASTER = re.compile(r"Master must either be yarn or start with|Could not parse Master URL: 'yarn-")
_LEGACY_MEMORY = "spark.memory.useLegacyMode"
_UNIFIED = (
    "Take the legacy memory settings out: spark.memory.fraction and spark.memory.storageFraction divide the heap now. "
    "No division of the heap makes the process smaller, so none cures a container kill."
)
# By key: the version from which it does nothing, and what to do.
RETIRED: dict[str, tuple[Version, str]] = {
    "spark.storage.memoryFraction": ((1, 6), _UNIFIED),
    "spark.storage.safetyFraction": ((1, 6), _UNIFIED),
    "spark.storage.unrollFraction": ((1, 6), _UNIFIED),
    "spark.shuffle.memoryFraction": ((1, 6), _UNIFIED),
    "spark.shuffle.safetyFraction": ((1, 6), _UNIFIED),
    _LEGACY_MEMORY: ((3, 0), _UNIFIED),
    "spark.shuffle.consolidateFiles": (
        (1, 6),
        "Take consolidateFiles out: the sort shuffle already writes one file for each task.",
    ),
    "spark.sql.tungsten.enabled": ((1, 6), "Take tungsten.enabled out: it is always on."),
    "spark.akka.timeout": ((2, 0), "Use spark.network.timeout."),
    "spark.akka.threads": ((2, 0), "Take the Akka settings out: Spark no longer uses it."),
}
_SUCCESSORS = {
    "spark.debug.maxToStringFields": "spark.sql.debug.maxToStringFields",
    "spark.sql.adaptive.minNumPostShufflePartitions": "spark.sql.adaptive.coalescePartitions.minPartitionSize",
    "spark.ui.acls.enable": "spark.acls.enable",
}
_NO_SUCH_TIMEOUT, _ENGINE_TIMEOUT = "kyuubi.engine.session.timeout", "kyuubi.session.engine.idle.timeout"
_PERM_GEN = re.compile(r"-XX:(?:Max)?PermSize=\S*")
_PERM_GEN_LOGGED = re.compile(r"(?:Unrecognized VM option '|[Ii]gnoring option )((?:Max)?PermSize)")
_DEPRECATION_LOGGED = re.compile(
    r"(?:configuration key|SQL config) '([\w.-]{1,200})' (?:has been deprecated|was removed)"
)
_NO_PERM_GEN = "Take the PermGen flags out. Class space is Metaspace, which grows by itself; stack depth is -Xss."


@settings_rule(
    "obsolete-setting",
    reads="`yarn-cluster`, PermGen flags, `memoryFraction`, `kyuubi.engine.session.timeout`, and Spark's own "
    "lists of deprecated and removed keys, by version",
    threshold="Any; an overhead of 6.5 to 7.5% of the heap. What still works is info",
    fix="Its replacement",
)
def obsolete_setting(context: Context) -> list[Problem]:
    asked = written(context, _DEPRECATION_LOGGED)
    problems = [*_old_master(context, asked.get("spark.master")), *_perm_gen(context, asked)]
    too_small = list(_old_overhead(context))
    for key, value in asked.items():
        if key in RETIRED:
            problems += _retired(context, key, value)
        elif key.removeprefix("spark.") == _NO_SUCH_TIMEOUT:
            changes = {key: None} | ({_ENGINE_TIMEOUT: value} if value and canonical(_ENGINE_TIMEOUT, value) else {})
            evidence = f"Some guides name {_NO_SUCH_TIMEOUT}, but Kyuubi has no such key and ignores it."
            problems.append(
                Problem(
                    "warning",
                    f"{key} does nothing",
                    evidence,
                    f"Use {_ENGINE_TIMEOUT}, with a value such as PT30M.",
                    changes,
                )
            )
        elif key not in SETTINGS and (known := spark_keys().get(key)):  # the catalog's keys all still work
            problems += _by_version(context, key, value, known)
    # Renaming the overhead must not put today's size back over a better one.
    if _had_a_kill(context):
        return list(map(_leaving_overhead, [*too_small, *problems]))
    return [*too_small, *(map(_leaving_overhead, problems) if too_small else problems)]


def _old_master(context: Context, master: str | None) -> Iterator[Problem]:
    if master in ("yarn-client", "yarn-cluster") and context.settings.version >= (2, 0):
        mode = master.removeprefix("yarn-")
        is_refused = context.settings.version >= (3, 0) and not has_started(context)
        yield Problem(
            "critical" if is_refused else "info",
            f"Spark 3 and later refuse the master {master}",
            f"{master} was deprecated in Spark 2.0; spark-submit now stops on it.",
            f"Write --master yarn --deploy-mode {mode}.",
            {"spark.master": "yarn", "spark.submit.deployMode": mode},
        )
    elif master is None and logged(context, _BAD_MASTER):
        yield Problem(
            "critical",
            "Spark does not know this master",
            "The message does not show the master. Spark 3 and later give it for yarn-client and yarn-cluster.",
            "Write --master yarn, with --deploy-mode client or cluster.",
            {"spark.master": "yarn"},
        )


def _perm_gen(context: Context, asked: dict[str, str | None]) -> Iterator[Problem]:
    fate = "It does nothing at best: Java 17 refuses to start with it, unless told to ignore unknown options."
    options = {key: value for key, value in asked.items() if key.endswith("JavaOptions") and value}
    flagged = {key: found[0] for key, value in options.items() if (found := _PERM_GEN.search(value))}
    refusals = [match for match in logged(context, _PERM_GEN_LOGGED) if "Unrecognized" in match[0]]
    severity: Severity = "critical" if refusals else "warning"
    if flagged:
        changes = {key: " ".join(_PERM_GEN.sub("", options[key]).split()) or None for key in flagged}
        flag = next(iter(flagged.values()))[:40]
        evidence = (
            f"{' and '.join(flagged)} {'have' if len(flagged) > 1 else 'has'} {flag}. PermGen went with Java 8. {fate}"
        )
        yield Problem(severity, f"{flag} is for Java 7", evidence, _NO_PERM_GEN, changes)
    elif seen := refusals or logged(context, _PERM_GEN_LOGGED):
        evidence = f"A JVM was given {seen[0][1]}. PermGen went with Java 8. {fate}"
        yield Problem(severity, f"-XX:{seen[0][1]} is for Java 7", evidence, _NO_PERM_GEN)


def _old_overhead(context: Context) -> Iterator[Problem]:
    settings, (low, high) = context.settings, OLD_OVERHEAD_SHARES
    if not settings.is_set(_OVERHEAD):
        keys, share = [_FACTOR], settings.number(_FACTOR)
        evidence = f"{pair(_FACTOR, settings.text(_FACTOR))} is the 7% that old guides advise."
    elif settings.is_set(_HEAP) and settings.size_mb(_OVERHEAD) > settings.size_mb("spark.executor.minMemoryOverhead"):
        overhead_mb, heap_mb = settings.size_mb(_OVERHEAD), max(settings.size_mb(_HEAP), 1)
        keys, share = [key for key in (_OVERHEAD, _FORMER_OVERHEAD) if key in settings.conf], overhead_mb / heap_mb
        evidence = f"{show_mb(overhead_mb)} of overhead is 7% of the {show_mb(heap_mb)} heap, as old guides advise."
    else:
        return
    if low <= share <= high:
        fix = f"Take {keys[0]} out to get the default of 10%, or give more if Python or native code runs."
        yield Problem("info", "An overhead of 7% is less than Spark's own default", evidence, fix, dict.fromkeys(keys))


def _leaving_overhead(problem: Problem) -> Problem:
    return replace(problem, changes={}) if any("memoryOverhead" in key for key in problem.changes) else problem


def _had_a_kill(context: Context) -> bool:
    has_record = context.snapshot.workload or context.snapshot.messages
    return bool(has_record and reported(context, *KILLS, Kind.SIGKILL))


def _retired(context: Context, key: str, value: str | None) -> Iterator[Problem]:
    (since, fix), version = RETIRED[key], context.settings.version
    in_legacy_mode = version < (3, 0) and context.settings.conf.get(_LEGACY_MEMORY, "").lower() == "true"
    if version >= since and not (in_legacy_mode and fix == _UNIFIED):
        unless = ", except in a legacy mode that went with 3.0" if fix == _UNIFIED and key != _LEGACY_MEMORY else ""
        evidence = f"{pair(key, value)} has been ignored since {spark_named(since)}{unless}."
        yield Problem("warning", f"{key} does nothing", evidence, fix, {key: None})


def _by_version(context: Context, key: str, value: str | None, known: Key) -> Iterator[Problem]:
    version, conf = context.settings.version, context.settings.conf
    if known.removed and version >= known.removed:
        is_refused = value is not None and value.lower() != (known.only or "").lower() and not has_started(context)
        evidence = (
            f"{key} was removed in {spark_named(known.removed)}, which raises an error for any value but {known.only}."
        )
        yield _needless(key, f"{key} has been removed", evidence, "critical" if is_refused else "info")
    elif known.gone and version >= known.gone:
        evidence = f"Apache {spark_named(known.gone)} and later do not read {key}; a vendor's build may."
        title = f"{key} is no longer a Spark setting"
        successor = known.renamed or known.instead or _SUCCESSORS.get(key)
        yield Problem("info", title, evidence, f"Use {successor}.") if successor else _needless(key, title, evidence)
    elif known.deprecated and version >= known.deprecated:
        since = f"{key} has been deprecated since {spark_named(known.deprecated)}"
        if known.renamed and known.renamed in conf:
            evidence = f"{since}, and {pair(known.renamed, conf[known.renamed])} wins over it."
            yield _needless(key, f"{pair(key, value)} is overridden by its new name", evidence)
        elif known.renamed:
            # Some old keys counted in other units, and have them in their names.
            same_units = value is not None and not re.search(r"(?i)\.mb$|mb$|\.kb$|seconds|millis|frameSize|Tries", key)
            changes = {key: None, known.renamed: value} if same_units else {}
            evidence = f"{since}. It is still honoured."
            yield Problem("info", f"{key} is now {known.renamed}", evidence, f"Write {known.renamed}.", changes)
        elif known.unused:
            yield _needless(key, f"{key} does nothing", f"{since}, and is not used.")
        else:
            fix = f"Use {known.instead}." if known.instead else "Plan to do without it."
            yield Problem("info", f"{key} is deprecated", f"{since}.", fix)


def _needless(key: str, title: str, evidence: str, severity: Severity = "info") -> Problem:
    return Problem(severity, title, evidence, f"Take {key} out.", {key: None})
