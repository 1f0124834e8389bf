"""Everything read from a live driver's JVM, in a handful of Py4J calls."""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from tuning_assistant.errors import SourceError
from tuning_assistant.snapshot.workload import Query

_CATCH_UP_MS = 500
_LATEST_QUERIES = 50
_EXIT_SECONDS = 5
_SET_BY_SPARK = ("spark.driver.host", "spark.executorEnv.PYTHONPATH", "spark.ui.filters")  # while it starts


class Driver(Struct, frozen=True, kw_only=True):
    """Raw values, secrets included. No one of these views of the settings tells the truth alone."""

    version: str
    app_id: str
    ui_url: str | None
    started_with: dict[str, str]  # as the status store recorded them
    context: dict[str, str]  # sc.getConf(): has the YARN proxy, but `_conf.set` alters it
    hadoop: dict[str, str]
    environ: dict[str, str]
    # `glimpse_driver` leaves the rest out.
    user: str = ""
    host_name: str = ""  # the default of spark.driver.host
    executor_profile: dict[str, int] = {}  # the default resource profile, in cores and MiB
    session: dict[str, str] = {}  # spark.conf: has the SQL settings, but echoes any later builder
    fixed_keys: frozenset[str] = frozenset()  # those that differ between session and start, and cannot be changed
    launched_with: dict[str, str] = {}  # JVM system properties, which every new session inherits
    own_java_options: str = ""  # what Spark puts before the user's extraJavaOptions
    is_stopped: bool = False
    cpus: int | None = None


def read_driver(spark: Any) -> Driver:
    from py4j.protocol import Py4JError

    try:
        return _read(spark)
    except (Py4JError, OSError) as error:
        # The JVM's own message may quote settings, so only its kind is shown.
        raise SourceError(f"The Spark driver did not answer ({type(error).__name__}). Restart the kernel.") from None


def _read(spark: Any) -> Driver:
    from py4j.protocol import Py4JJavaError

    context = spark.sparkContext
    jvm, java_context = context._jvm, context._jsc.sc()
    fetch = _fetcher(jvm)
    with contextlib.suppress(Py4JJavaError):  # the UI hears of a job's end a moment after the caller does
        java_context.listenerBus().waitUntilEmpty(_CATCH_UP_MS)
    stated = fetch(java_context.getConf().getAll())
    is_stopped = java_context.isStopped()  # as when YARN has ended the application; its status store is then empty
    environment = {"sparkProperties": stated} if is_stopped else fetch(java_context.statusStore().environmentInfo())
    started_with = dict(environment["sparkProperties"])
    profile: dict[str, Any] = next((each for each in environment.get("resourceProfiles") or () if each["id"] == 0), {})
    session = fetch(spark._jsparkSession.conf().getAll())
    entries = jvm.org.apache.spark.internal.config.ConfigEntry
    differing = [key for key, value in session.items() if started_with.get(key) != value]
    return Driver(
        version=context.version,
        app_id=context.applicationId,
        user=context.sparkUser(),
        host_name=jvm.org.apache.spark.util.Utils.localCanonicalHostName(),
        ui_url=java_context.uiWebUrl().get() if java_context.uiWebUrl().isDefined() else None,
        started_with=started_with,
        executor_profile={name: each["amount"] for name, each in profile.get("executorResources", {}).items()},
        context=dict(stated),
        is_stopped=is_stopped,
        cpus=jvm.java.lang.Runtime.getRuntime().availableProcessors(),
        session=session,
        fixed_keys=frozenset(key for key in differing if entries.findEntry(key) and not spark.conf.isModifiable(key)),
        launched_with=_launched_with(jvm),
        hadoop=_hadoop_keys(jvm, java_context),
        environ=fetch(jvm.System.getenv()),
        own_java_options=_own_java_options(jvm, context.version),
    )


def _own_java_options(jvm: Any, version: str) -> str:
    has_module_options = tuple(map(int, version.split(".")[:2])) >= (3, 3)
    return jvm.org.apache.spark.launcher.JavaModuleOptions.defaultModuleOptions() if has_module_options else ""


def glimpse_driver(spark: Any, hadoop: dict[str, str]) -> Driver:
    """Read only what plain getters tell, which is safe while another thread is in the JVM.

    `read_driver` is not: it can deadlock with a first query over Scala's lazily built state.
    """
    context = spark.sparkContext
    conf, ui = dict(context._conf.getAll()), context._jsc.sc().uiWebUrl()
    return Driver(
        version=context.version,
        app_id=context.applicationId,
        ui_url=ui.get() if ui.isDefined() else None,
        started_with=conf,
        context=conf,
        hadoop=hadoop,
        environ=dict(os.environ),
    )


def left_in_jvm() -> dict[str, str]:
    """Return what the next session would inherit from a JVM whose first session has stopped, or never started."""
    jvm = getattr(getattr(sys.modules.get("pyspark"), "SparkContext", None), "_jvm", None)
    try:
        return _launched_with(jvm) if jvm else {}
    except Exception:  # the JVM has gone
        return {}


def exit_code() -> int | None:
    """Return how the JVM that PySpark launched has ended, or is about to, as a shell would give it."""
    try:
        gateway = sys.modules["pyspark"].SparkContext._gateway
        with contextlib.suppress(Exception):
            if gateway.proc.poll() is None and gateway.jvm.System.nanoTime():
                return None
        code: int = gateway.proc.wait(_EXIT_SECONDS)
    except Exception:  # it hangs, or was not launched from here
        return None
    return code if code >= 0 else 128 - code


class Start(NamedTuple):
    """The latest start of a session that PySpark never got hold of."""

    conf: dict[str, str]
    app_id: str | None  # while it still waits or runs; None if it failed
    own_java_options: str


def unfinished_start() -> Start | None:
    """An interrupt ends only Python's wait: the JVM goes on starting the session. This uses plain getters alone."""
    try:
        pythons = sys.modules["pyspark"].SparkContext
        if getattr(pythons._active_spark_context, "_jsc", None):
            return None
        jvm = pythons._jvm
        contexts = getattr(getattr(jvm.org.apache.spark, "SparkContext$"), "MODULE$")
        being_made = contexts.getClass().getDeclaredField("contextBeingConstructed")
        being_made.setAccessible(True)
        context = (contexts.getActive() if contexts.getActive().isDefined() else being_made.get(contexts)).get()
        conf = {pair._1(): pair._2() for pair in context.conf().getAll()}
        conf |= {key: jvm.System.getProperty(key) for key in _SET_BY_SPARK}
        backend = None if context.isStopped() else context.schedulerBackend()
        given = {key: value for key, value in conf.items() if value is not None}
        return Start(given, backend and backend.applicationId(), _own_java_options(jvm, context.version()))
    except Exception:  # there is no JVM, or no such start
        return None


def _launched_with(jvm: Any) -> dict[str, str]:
    return {key: value for key, value in _fetcher(jvm)(jvm.System.getProperties()).items() if key.startswith("spark.")}


def read_query_settings(spark: Any, queries: Sequence[Query]) -> dict[int, dict[str, str]]:
    """Return what differed from the session's start when each of the latest queries ran. The REST API leaves it out."""
    from py4j.protocol import Py4JError

    try:
        store, fetch = spark._jsparkSession.sharedState().statusStore(), _fetcher(spark._jvm)
        return {
            each.id: fetch(store.execution(each.id).get().modifiedConfigs()) or {}
            for each in queries[-_LATEST_QUERIES:]
        }
    except (Py4JError, OSError):  # before Spark 3.3
        return {}


def _fetcher(jvm: Any) -> Callable[[Any], Any]:
    """A value comes over as JSON in one call, where Py4J would take several for each entry."""
    mapper = jvm.com.fasterxml.jackson.databind.ObjectMapper()
    mapper.registerModule(jvm.com.fasterxml.jackson.module.scala.DefaultScalaModule())
    return lambda java_value: json.loads(mapper.writeValueAsString(java_value))


def _hadoop_keys(jvm: Any, java_context: Any) -> dict[str, str]:
    """Return the live Hadoop configuration with yarn-site.xml loaded and `${}` references expanded."""
    configuration = jvm.org.apache.hadoop.yarn.conf.YarnConfiguration(java_context.hadoopConfiguration())
    text = jvm.java.io.StringWriter()
    jvm.org.apache.hadoop.conf.Configuration.dumpConfiguration(configuration, text)
    return {each["key"]: each["value"] for each in json.loads(text.toString())["properties"]}
