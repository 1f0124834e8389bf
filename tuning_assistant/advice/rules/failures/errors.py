"""Errors that a JVM or a Python worker raised itself."""

from tuning_assistant.advice import remedies
from tuning_assistant.advice.rule import Context, Problem
from tuning_assistant.advice.rules.failures import KILLS
from tuning_assistant.advice.rules.failures.reported import (
    MEMORY_DEATHS,
    aftermath,
    failed_in,
    failure_rule,
    of_one_role,
    quoted,
    reported,
    sentences,
    unattributed,
    victims,
)
from tuning_assistant.spark.messages import Failure, Kind
from tuning_assistant.spark.settings import Changes
from tuning_assistant.units import counted, show_mb, uncapitalised

STACK_MB, STACK_GROWTH = 16, 4  # a thread touches only the stack that it uses
LEAST_METASPACE_MB = 512
MOST_ARRAY_MB = 8192
WORKER_MB = 1024  # of address space, which Python reserves with NumPy and PyArrow loaded
ARROW_BATCH = "spark.sql.execution.arrow.maxRecordsPerBatch"
_CORES = "spark.executor.cores"
_METASPACE, _DIRECT = "-XX:MaxMetaspaceSize=", "-XX:MaxDirectMemorySize="


@failure_rule("metaspace", Kind.METASPACE, Kind.PERMGEN, threshold="Any", fix="Double `-XX:MaxMetaspaceSize`")
def metaspace(context: Context, errors: list[Failure]) -> Problem:
    role, own = of_one_role(errors)
    title = sentences(f"{victims(role, own)} ran out of space for classes")
    if own[0].kind is Kind.PERMGEN:
        evidence = "Only Java 7 and older raise this error. Their successors keep classes in Metaspace, which grows."
        return Problem("critical", title, sentences(evidence, unattributed(own)), "Run Spark on Java 8 or later.")
    cap_mb = remedies.java_size_mb(context, role, _METASPACE)
    cap = f"{_METASPACE[:-1]} holds it to {show_mb(cap_mb)}" if cap_mb else "it fills only where an option caps it"
    evidence = sentences(f"Metaspace lies outside the heap, and {cap}.", unattributed(own), aftermath(context, own))
    if not cap_mb:
        fix = f"Find {_METASPACE[:-1]} or -XX:CompressedClassSpaceSize among the JVM's options, and double it."
        return Problem("critical", title, evidence, f"{fix} If it fills again, something keeps loading classes.")
    changes, advice = remedies.with_java_size(context, role, _METASPACE, max(round(2 * cap_mb), LEAST_METASPACE_MB))
    return Problem("critical", title, evidence, f"{advice} It counts against the container's overhead.", changes)


@failure_rule(
    "stack-overflow",
    Kind.STACK,
    threshold="Any",
    fix="`-Xss16m` or four times today's, other options kept; a checkpoint; a shorter expression",
)
def stack_overflow(context: Context, errors: list[Failure]) -> Problem:
    role, own = of_one_role(errors)
    size_mb = max(round(STACK_GROWTH * (remedies.java_size_mb(context, role, "-Xss") or 0)), STACK_MB)
    changes, advice = remedies.with_java_size(context, role, "-Xss", min(size_mb, 1024))  # the JVM takes no more
    if all(error.role is None for error in own):
        changes |= remedies.with_java_size(context, "driver", "-Xss", min(size_mb, 1024)).changes
    evidence = (
        "Calls nested too deeply, as a very long lineage, a huge expression or a regular expression can make them. "
        "Neither heap nor overhead changes the depth."
    )
    shorter = "F.aggregate(F.array(*columns), ...) for a long sum, and isin() or a join for many conditions"
    cure = "If a loop builds the plan, cutting its lineage is the lasting cure. "
    cure += f"If it builds one expression, use {shorter}."
    example = "df = df.localCheckpoint()  # every few dozen turns of the loop"
    if quoted(context, r"(java\.util\.regex\.Pattern)") and not quoted(context, r"(catalyst\.trees\.TreeNode)"):
        evidence = "It was matching a regular expression. Java makes a nested call for each repeat of a group."
        cure, example = "The lasting cure is a class of characters in place of the group, such as [ab]* for (a|b)*.", ""
    elif quoted(context, r"(expressions\.Binary\w+)\.mapChildren"):
        evidence = (
            "It was working through an expression, probably one of hundreds of terms that a loop built with | or +."
        )
        cure = f"Or else {uncapitalised(advice)} Spark then generates code for every term, which can fill the heap."
        cure += " If the code has no such expression, a loop has built a deep plan: cut it with localCheckpoint()."
        advice = f"Use {shorter}."
        example = 'df.join(F.broadcast(wanted), keys, "left_semi")  # in place of conditions joined by |'
    title = sentences(f"{victims(role, own)} overflowed a thread's stack")
    evidence = sentences(evidence, aftermath(context, own))
    return Problem("critical", title, evidence, f"{advice} {cure}", changes, example=example)


@failure_rule(
    "direct-memory",
    Kind.DIRECT_MEMORY,
    threshold="Any",
    fix="Raise `-XX:MaxDirectMemorySize`, and the overhead by as much; smaller batches for a pandas UDF",
)
def direct_memory(context: Context, errors: list[Failure]) -> Problem:
    role, own = of_one_role(errors)
    title = sentences(f"{victims(role, own)} ran out of direct buffer memory")
    cap_mb, heap_mb = remedies.java_size_mb(context, role, _DIRECT), remedies.heap_mb(context, role)
    cap = f"{_DIRECT[:-1]} holds them to {show_mb(cap_mb)}" if cap_mb else "the JVM allows as much of them as of heap"
    evidence = f"Shuffle transfers and Arrow use buffers outside the heap, and {cap}."
    evidence = sentences(evidence, unattributed(own), aftermath(context, own))
    smaller, batches = "Smaller partitions need smaller buffers.", Changes()
    if (query := failed_in(context, own)[0]).runs_pandas and not query.has_whole_groups:
        smaller = "A pandas UDF gets 10,000 rows at a time by default, so wide rows also need smaller batches."
        batches = remedies.smaller_batches(context, ARROW_BATCH, 10_000, 100)
    if not (limit_mb := own[0].limit_mb or cap_mb or heap_mb):
        fix = f"Raise {_DIRECT[:-1]}, and the overhead by as much: overhead alone does not lift the limit. {smaller}"
        return Problem("critical", title, evidence, fix)
    wanted_mb = remedies.rounded_up(remedies.GROWTH * limit_mb)
    option = remedies.with_java_size(context, role, _DIRECT, wanted_mb)
    overhead_mb = remedies.overhead_mb(context, role, heap_mb or 1024)
    room = remedies.more_overhead(context, role, remedies.rounded_up(overhead_mb + wanted_mb - limit_mb))
    fix = sentences(option.advice, room.advice, smaller)
    return Problem("critical", title, evidence, fix, batches | option.changes | room.changes)


@failure_rule(
    "python-worker-crashed",
    Kind.PYTHON_CRASH,
    unless=KILLS,
    is_cause=False,
    threshold="Any, without a container kill",
    fix="Python's fault handler; `dmesg`",
)
def python_worker_crashed(context: Context, errors: list[Failure]) -> Problem:
    if signal := quoted(context, r"Fatal Python error: (Segmentation fault|Aborted|Bus error|Illegal instruction)"):
        evidence = sentences(f"Python's fault handler reports: {signal}.", aftermath(context, errors))
        fix = "Look at the call in the report's first lines, and at that library's version. No memory setting helps."
        return Problem("critical", "Native code crashed a Python worker", evidence, fix)
    evidence = "It left no Python traceback: it was killed, often for memory, or native code in it crashed."
    fix = (
        "Run it with Python's fault handler (Spark 3.2 on), which names the line if native code crashes. "
        "If it names none and `dmesg` shows an oom-kill, raise spark.executor.memoryOverhead."
    )
    key = "spark.python.worker.faulthandler.enabled"
    helps = context.settings.version >= (3, 2) and context.settings.text(key) != "true"
    title = "A Python worker died in the middle of a task"
    return Problem(
        "critical", title, sentences(evidence, aftermath(context, errors)), fix, {key: "true"} if helps else {}
    )


@failure_rule(
    "python-oom",
    Kind.PYTHON_MEMORY,
    threshold="Python's `MemoryError`",
    fix="Hold less at once; double any `spark.executor.pyspark.memory` for each core, on fewer cores if need be",
)
def python_out_of_memory(context: Context, errors: list[Failure]) -> Problem:
    key, title = "spark.executor.pyspark.memory", "Python could not allocate memory"
    evidence = sentences(
        "Python's memory lies outside the JVM, so a larger heap is no cure.", aftermath(context, errors)
    )
    smaller = "Hold less at once: smaller groups and Arrow batches in a UDF, fewer rows in toPandas()."
    limit_mb = context.settings.size_mb(key, 0)
    if not limit_mb or all(error.role != "executor" for error in errors):
        return Problem("critical", title, evidence, smaller)
    size, unit = (quoted(context, r"Unable to allocate (\d{1,4}\.?\d{0,2} [MGT])iB") or "0 M").split()
    asked_mb = float(size) * 1024 ** "MGT".index(unit)
    if asked_mb > MOST_ARRAY_MB:
        return Problem("critical", title, evidence, f"One array of {show_mb(asked_mb)} is too large. {smaller}")
    task_cpus = context.settings.integer("spark.task.cpus")
    cores = max(context.settings.integer(_CORES), task_cpus)
    each_mb = max(2 * limit_mb / cores, 2 * asked_mb + WORKER_MB * bool(asked_mb))
    why = "An executor's cores divide that limit, and it counts memory that Python has reserved but not used."
    for fewer in range(cores, task_cpus - 1, -1):
        wanted_mb = remedies.rounded_up(each_mb * fewer)
        changes: Changes = {key: remedies.spelled_mb(wanted_mb)} if wanted_mb > limit_mb else {}
        steps = [f"raise {key} to {changes[key]}"] if changes else []
        if fewer < cores:
            changes[_CORES] = str(fewer)
            steps.append(f"give each executor only {counted(fewer, 'core')}")
        if not remedies.is_refused(context, changes):
            fix = sentences(f"{', and '.join(steps)}.", why, remedies.cost(context, changes), smaller)
            return Problem("critical", title, evidence, fix, changes)
    return Problem("critical", title, evidence, f"YARN would grant no container with enough of {key}. {smaller}")


@failure_rule(
    "too-many-threads",
    Kind.THREADS,
    threshold="No native thread could be created",
    fix="Check process limits and thread pools",
)
def too_many_threads(context: Context, errors: list[Failure]) -> Problem:
    role, own = of_one_role(errors)
    evidence = "The operating system refused it, for a limit on processes or for lack of memory. The heap was not full."
    fix = "Check `ulimit -u` and the container's limit on processes, and look in a thread dump for pools never closed."
    title = sentences(f"{victims(role, own)} could not start a thread")
    return Problem("critical", title, sentences(evidence, unattributed(own), aftermath(context, own)), fix)


@failure_rule(
    "jvm-crashed",
    Kind.JVM_CRASH,
    unless=MEMORY_DEATHS,
    threshold="Exit 134 or 139, or the JVM's crash report",
    fix="The report's problematic frame",
)
def jvm_crashed(context: Context, errors: list[Failure]) -> Problem:
    role, own = of_one_role(errors)
    evidence = "The JVM aborted or made an invalid memory access, which is no Java exception and leaves no stack trace."
    fix = "Its stdout has the report. The 'Problematic frame' there names the library, or the memory it could not get."
    title = sentences(f"{victims(role, own)} crashed in native code")
    return Problem("critical", title, sentences(evidence, aftermath(context, own)), fix)


@failure_rule(
    "driver-gone",
    Kind.GATEWAY_GONE,
    is_cause=False,
    threshold="Py4J lost the JVM, without a known cause",
    fix="The kernel's log",
)
def driver_gone(context: Context, errors: list[Failure]) -> Problem | None:
    causes = reported(context, *MEMORY_DEATHS, Kind.JVM_CRASH, Kind.SIGKILL, Kind.SIGTERM)
    if any(cause.role != "executor" for cause in causes):
        return None
    evidence = "Py4J found nobody at the other end. That is a consequence: the JVM had already died or been stopped."
    fix = (
        "Find the JVM's last error in the cell's output or the kernel's log, and then restart the kernel. An "
        "OutOfMemoryError there calls for more spark.driver.memory, and an oom-kill in `dmesg` for less, or for a "
        "larger machine."
    )
    if quoted(context, r"(JVM exited with code 50)\b"):
        evidence = "Spark ended the JVM over a fatal error in a thread, such as a full heap or a stack overflow."
    return Problem("critical", "Python lost its connection to the driver's JVM", evidence, fix)
