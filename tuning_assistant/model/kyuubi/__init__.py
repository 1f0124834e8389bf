"""Recognise Kyuubi's engines by their YARN tags, names and settings. Mirrors EngineRef."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tuning_assistant.privacy.secrets import HIDDEN
from tuning_assistant.snapshot.cluster import Application
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.spark.kyuubi_values import LEVELS, POOL_NAME, SHARE_LEVEL, SUBDOMAIN

SPARK_SQL = "SPARK_SQL"

_FORMER_KEYS = {SHARE_LEVEL: "kyuubi.session.engine.share.level", SUBDOMAIN: "kyuubi.engine.share.level.sub.domain"}
CURRENT_KEYS = {former: key for key, former in _FORMER_KEYS.items()}
# Kyuubi's plug-ins for Spark have keys of their own, and run in any application.
ENGINE_KEYS = ("kyuubi.engine.", "kyuubi.ha.", "kyuubi.session.", "kyuubi.operation.")
_KIND = (
    r"(?P<level>CONNECTION|USER|GROUP|SERVER_LOCAL|SERVER)"
    r"(?:_(?P<type>SPARK_SQL|FLINK_SQL|HIVE_SQL|TRINO|JDBC|CHAT))?"  # absent in early releases
)
_NAME = re.compile(rf"kyuubi_{_KIND}_(?P<rest>.+)")
_NAMESPACE = re.compile(rf"_{_KIND}/(?P<user>[^/]+)(?:/(?P<subdomain>[^/]+))?$")
_HOST = re.compile(r"(?<![^_])[0-9a-f]*(?:[.:][0-9a-f]*){2,}_")  # the server's address, before the subdomain
_REF_ID = re.compile(r"_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")


@dataclass(frozen=True)
class Engine:
    """What is known of one engine. None: its name was overridden, and its settings do not tell."""

    share_level: str | None
    user: str | None  # whom it serves: a user, a group, or the server's own user
    subdomain: str | None  # also None at level CONNECTION
    pool_index: int | None = None  # None: not in a pool
    type: str = SPARK_SQL


def engine_of(snapshot: Snapshot) -> Engine | None:
    """Return the snapshot's own application as an engine, if it is one."""
    listed = snapshot.own_application
    name = snapshot.conf.get("spark.app.name") or (listed.name if listed else "")
    tags = [*snapshot.conf.get("spark.yarn.tags", "").split(","), *(listed.tags if listed else ())]
    return _recognised(name, tags, snapshot.conf, snapshot.user)


def listed_engine(application: Application, pool_name: str | None = None) -> Engine | None:
    """Return an application of the ResourceManager's list as an engine. A batch job looks like a renamed one."""
    return _recognised(application.name, application.tags, {}, application.user, pool_name)


def setting(conf: Mapping[str, str], key: str) -> str | None:
    """Return a `kyuubi.` key's value. An engine's own settings carry it with `spark.` in front."""
    for name in (key, _FORMER_KEYS.get(key, key)):
        value = conf.get(name, conf.get(f"spark.{name}", "")).strip()
        if value and value != HIDDEN:
            return value
    return None


def _recognised(
    name: str, tags: Iterable[str], conf: Mapping[str, str], yarn_user: str | None, pool_name: str | None = None
) -> Engine | None:
    keys = {key.removeprefix("spark.") for key in conf}
    if "kyuubi.batch.id" in keys and "kyuubi.ha.engine.ref.id" not in keys:
        return None
    tagged = any(tag.strip().upper() == "KYUUBI" for tag in tags)  # YARN lowercases tags
    configured = any(key.startswith(ENGINE_KEYS) for key in keys)
    # Kyuubi writes the namespace itself, whereas anyone may choose the name.
    known = _from_namespace(setting(conf, "kyuubi.ha.namespace") or "") or _from_name(name, yarn_user)
    if known is None and not (tagged or configured):
        return None
    known = known or Engine("USER" if configured else None, None, None)
    level = (setting(conf, SHARE_LEVEL) or "").upper()
    level_in_effect = level if level in LEVELS else known.share_level
    subdomain = setting(conf, SUBDOMAIN) or known.subdomain if known.subdomain in (None, "default") else known.subdomain
    subdomain = None if level_in_effect == "CONNECTION" else subdomain
    pool_name = pool_name or setting(conf, POOL_NAME) or "engine-pool"
    in_pool = re.fullmatch(rf"{re.escape(pool_name)}-([0-9]{{1,4}})", subdomain or "")
    return Engine(level_in_effect, known.user, subdomain, int(in_pool[1]) if in_pool else None, known.type)


def _from_namespace(namespace: str) -> Engine | None:
    match = _NAMESPACE.search(namespace)
    if match is None:
        return None
    subdomain = _HOST.sub("", match["subdomain"] or "") if match["level"] == "SERVER_LOCAL" else match["subdomain"]
    return Engine(match["level"], match["user"], subdomain or None, type=match["type"] or SPARK_SQL)


def _from_name(name: str, yarn_user: str | None) -> Engine | None:
    """Underscores separate the user from the subdomain and may stand in both, so YARN's user is tried first."""
    match = _NAME.fullmatch(_REF_ID.sub("", name))
    if match is None:
        return None
    level, rest = match["level"], match["rest"]
    rest = _HOST.sub("", rest, count=1) if level == "SERVER_LOCAL" else rest
    if level == "CONNECTION" or rest == yarn_user:
        user, subdomain = rest, ""
    elif yarn_user and rest.startswith(f"{yarn_user}_"):
        user, subdomain = yarn_user, rest[len(yarn_user) + 1 :]
    else:
        user, _, subdomain = rest.rpartition("_") if "_" in rest else (rest, "", "")
    return Engine(level, user, subdomain or None, type=match["type"] or SPARK_SQL)
