"""Work out which settings a live session really runs with, and which of them are the user's own."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from tuning_assistant.privacy.settings import hide_secrets
from tuning_assistant.snapshot.facts import ASSUMED_SPARK, Session
from tuning_assistant.snapshot.workload import Query, Workload
from tuning_assistant.sources.session.driver import Driver, Start
from tuning_assistant.spark.catalog import CURRENT_KEYS, SETTINGS, Effect, effect_of
from tuning_assistant.spark.generated import is_generated
from tuning_assistant.spark.settings import Settings
from tuning_assistant.units import MIB, parse_bytes

_HIVE = "spark.sql.catalogImplementation"
# Spark fills these in, or adds to them, at start-up. The user's part is what the JVM was launched with.
_AS_LAUNCHED = ("spark.executorEnv.PYTHONPATH", "spark.ui.filters")
_PROFILE_SIZES = {"memory": "spark.executor.memory", "memoryOverhead": "spark.executor.memoryOverhead"}


def settings_in_effect(driver: Driver) -> tuple[dict[str, str], dict[str, str]]:
    """Return the settings in effect, and those that were asked for too late to count. Secrets are still in both."""
    conf = {key: value for key, value in driver.started_with.items() if effect_of(key) is not Effect.NOW}
    late = {}
    for key, value in driver.session.items():
        if key in conf and value in (conf[key], *_as_typed(key, conf, driver)):
            continue
        known = CURRENT_KEYS.get(key, key) in SETTINGS
        if effect_of(key) is Effect.NOW or not (known or key in driver.fixed_keys or is_generated(key, conf)):
            conf[key] = value
        elif known and value != driver.context.get(key):
            late[key] = value

    for key in [key for key in conf if effect_of(key) is Effect.DRIVER or key in _AS_LAUNCHED]:
        asked = conf.pop(key)
        if key in driver.launched_with:
            conf[key] = driver.launched_with[key]
        if conf.get(key) != asked and key not in _AS_LAUNCHED and not key.endswith("JavaOptions"):
            late[key] = asked

    _trust_profile(conf, driver.executor_profile)
    if options := _users_java_options(conf.pop("spark.executor.extraJavaOptions", ""), conf, driver.own_java_options):
        conf["spark.executor.extraJavaOptions"] = options
    return conf, late


def session_facts(
    driver: Driver, conf: Mapping[str, str], late: Mapping[str, str], defaults: Mapping[str, str], aliases: list[str]
) -> Session:
    """`defaults` is spark-defaults.conf. A setting is the user's own unless any new session would get it anyway."""

    def inherited(key: str) -> bool:
        return conf[key] == defaults.get(key) == driver.launched_with.get(key, conf[key])

    idle_ms = driver.hadoop.get("ipc.client.connection.maxidletime", "").strip()
    own = [key for key in conf if key != _HIVE and not inherited(key) and not is_generated(key, conf)]
    own += {"spark.driver.port"} & driver.launched_with.keys()  # fixed by the user, for a firewall
    return Session(
        own_keys=tuple(sorted(key for key in own if not _default_in_disguise(key, conf[key], driver))),
        hive=driver.context.get(_HIVE) == "hive",
        ignored=hide_secrets(late),
        overwritten=tuple(sorted(key for key in driver.context if _overwritten(key, conf, driver))),
        unset_keys=tuple(sorted(_lingering(driver, conf, defaults))),
        ipc_idle_seconds=int(idle_ms) / 1000 if idle_ms.isdecimal() else Session().ipc_idle_seconds,
        aliases=tuple(aliases),
    )


def with_query_settings(
    workload: Workload, modified: Mapping[int, Mapping[str, str]], driver: Driver, conf: Mapping[str, str]
) -> Workload:
    """Give each query the SQL settings that it ran with, where `spark.conf.set` has changed them since."""
    today, keys = Settings(conf, ASSUMED_SPARK), [key for key in SETTINGS if key.startswith("spark.sql.")]

    def as_it_ran(query: Query) -> Query:
        if query.id not in modified:
            return query
        then = Settings({**driver.started_with, **modified[query.id]}, ASSUMED_SPARK)
        differing = {key: text for key in keys if (text := then.text(key)) and text != today.text(key)}
        return replace(query, settings=differing | query.settings)

    return replace(workload, queries=tuple(map(as_it_ran, workload.queries)))


def _overwritten(key: str, conf: Mapping[str, str], driver: Driver) -> bool:
    sizes_the_session = CURRENT_KEYS.get(key, key) in SETTINGS and effect_of(key) is Effect.SESSION
    return sizes_the_session and not key.endswith("JavaOptions") and driver.context[key] != conf.get(key)


def _lingering(driver: Driver, conf: Mapping[str, str], defaults: Mapping[str, str]) -> set[str]:
    from_file = {key for key in defaults if CURRENT_KEYS.get(key, key) in SETTINGS}
    return {key for key in from_file | driver.launched_with.keys() if key not in conf and not is_generated(key, conf)}


def _default_in_disguise(key: str, value: str, driver: Driver) -> bool:
    """Whether Spark wrote its own default into the configuration."""
    if key in driver.launched_with:
        return False
    if key == "spark.sql.warehouse.dir":
        return key not in driver.started_with or bool(re.fullmatch("file:.*/spark-warehouse/?", value))
    return (key, value) in (("spark.scheduler.mode", "FIFO"), ("spark.driver.host", driver.host_name))


def _trust_profile(conf: dict[str, str], profile: Mapping[str, int]) -> None:
    """`addFile` and `addJar` record the context's settings anew, `_conf.set` and all. The profile never changes."""
    for resource, key in _PROFILE_SIZES.items():
        if resource in profile and key in conf and parse_bytes(conf[key], MIB) != profile[resource] * MIB:
            conf[key] = f"{profile[resource]}m"
    if "cores" in profile and "spark.executor.cores" in conf:
        conf["spark.executor.cores"] = str(profile["cores"])


def _as_typed(key: str, conf: Mapping[str, str], driver: Driver) -> tuple[str | None, ...]:
    """Spark puts Java options of its own before the user's."""
    if not key.endswith("JavaOptions"):
        return ()
    return driver.launched_with.get(key), _users_java_options(conf[key], conf, driver.own_java_options)


def settings_asked(start: Start) -> dict[str, str]:
    """Return the settings of an unfinished start, without what Spark has added to them."""
    conf = {key: value for key, value in start.conf.items() if not is_generated(key, start.conf)}
    for key in ("spark.driver.extraJavaOptions", "spark.executor.extraJavaOptions"):
        if options := _users_java_options(conf.pop(key, ""), conf, start.own_java_options):
            conf[key] = options
    return conf


def _users_java_options(options: str, conf: Mapping[str, str], own_options: str) -> str:
    options = re.sub(r"^-Djava\.net\.preferIPv6Addresses=\w+ ?", "", options)
    options = options.removeprefix(own_options).strip()
    return options.removeprefix(conf.get("spark.executor.defaultJavaOptions", "")).strip()
