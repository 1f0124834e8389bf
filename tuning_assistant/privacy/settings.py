"""Which settings' values may leave the kernel. A value stays behind unless there is a reason to think it harmless."""

import re
from collections.abc import Mapping
from typing import TypeVar

from tuning_assistant.privacy.literals import without_literals
from tuning_assistant.privacy.secrets import HIDDEN, SECRET_NAME, SECRET_START
from tuning_assistant.spark.catalog import CURRENT_KEYS, SETTINGS
from tuning_assistant.spark.keys import spark_keys

_SWITCH = re.compile(r"(true|false|yes|no|on|off)?", re.I)
_AMOUNT = re.compile(r"-?([0-9]{1,18})(\.[0-9]{1,4})? ?([kmgtp]i?b?|b|us|ms|s|min|h|d|%)?|PT?[0-9]{1,4}[DHMS]", re.I)
# Keys that others than Apache Spark read, and that hold a name, a choice or the path of a program.
_ALSO_KNOWN = re.compile(
    r"""(spark\.)?kyuubi\.( (session\.)?engine\.(share\.level.*|pool\..*|type) | ha\.(namespace|engine\.ref\.id)
                         | operation\.scheduler\.pool | session\.user | batch\.id )
      | spark\.(executorEnv|yarn\.appMasterEnv)\.(PYTHONPATH|PYSPARK_(DRIVER_)?PYTHON|JAVA_HOME|LD_LIBRARY_PATH)
      | spark\.(executor|driver|task)\.resource\.\w+\.(amount|discoveryScript|vendor)
      | dataproc\.tier | spark\.dataproc\.(driver|executor)\.((compute|disk)\.tier|memory\.shape)
      | spark\.yarn\.(tags|queue|(am|executor)\.nodeLabelExpression)
      | yarn\.(scheduler|resource-types|resourcemanager\.scheduler|nodemanager\.(resource|[pv]mem|disk-health))\b.*""",
    re.X,
)
_ADDRESS = re.compile(r"\b(https?|jdbc|sc|ftp|thrift):", re.I)  # its path or its parameters may be the secret
_DESCRIPTIONS = ("spark.job.description", "spark.app.name")
_JAVA_OPTION = re.compile(r"""(?:[^\s'"]|'[^']*'?|"[^"]*"?)+""")
_JAVA_OWN = re.compile(
    r"""-X(?!X:)[\w:*=+/.,%<>-]+ | -XX:[+-]\w+ | -XX:\w+=([\w./%<>-]+|['"]?kill[\ \w%-]*['"]?)
      | -(server|ea|verbose[:\w]*)
      | --(add-(opens|exports|modules)|enable-native-access)(=[\w./=,-]+)? | (java|jdk)\.[\w.]+/[\w.]+=ALL-UNNAMED
      | -D(user\.(timezone|language|country)|file\.encoding|java\.(io\.tmpdir|security\.(manager|krb5\.conf))
           |log4j2?\.configuration(File)?|derby\.\w+\.\w+|hdp\.version)=[\w./:+-]+""",
    re.X,
)
_INNER_SECRET = re.compile(r"=[\"']?([^\s;&,\"']+)|[:/]([^\s@:/]{1,200})@")
# Short words and numbers, such as "postgres" or 86400, would be found where they mean something else.
_DISTINCTIVE = re.compile(r"(?=.*[A-Za-z])((?=.*[^A-Za-z]).{6,2000}|.{12,2000})")
_RANDOM = re.compile(r"(?=.*[0-9])(?=.*[A-Z])(?=.*[a-z])(?!/|\w+:/)\S{8,2000}|[0-9a-f]{24,2000}")
_MOST_SOUGHT = 200
_Value = TypeVar("_Value", bound=str | None)


def hide_secrets(conf: Mapping[str, _Value]) -> dict[str, _Value | str]:
    """Return the settings with HIDDEN for each value, or each JVM option's value, that could be a secret.

    None, which removes a setting, stays as it is.
    """
    pattern: str | None = conf.get("spark.redaction.regex")
    try:
        own_rule = re.compile("(?!)" if pattern is None else pattern)
    except (re.error, RecursionError, OverflowError):  # Java syntax that Python lacks: its words still mark secrets
        own_rule = re.compile("|".join(re.findall(r"\w{3,}", pattern or "")) or "(?!)", re.I)
    return {key: _shown(key, value, own_rule) if isinstance(value, str) else value for key, value in conf.items()}


def _shown(key: str, value: str, own_rule: re.Pattern[str]) -> str:
    if _SWITCH.fullmatch(value) or key == "spark.redaction.regex":
        return value
    if key.endswith("JavaOptions"):
        return _JAVA_OPTION.sub(lambda option: _shown_option(option[0], own_rule), value)
    # A queue may well be named "auth", so of a scheduler's key only the last part counts.
    name = key.rpartition(".")[2] if key.startswith("yarn.scheduler.") else key
    if SECRET_NAME.search(name) or own_rule.search(key) or own_rule.search(value):
        return HIDDEN
    if not (CURRENT_KEYS.get(key, key) in SETTINGS or key in spark_keys() or _ALSO_KNOWN.fullmatch(key)):
        return value if _is_plain(value) else HIDDEN
    if SECRET_START.search(value) or (_ADDRESS.search(value) and key != "spark.master"):
        return HIDDEN
    return without_literals(value) if key in _DESCRIPTIONS else value


def _shown_option(option: str, own_rule: re.Pattern[str]) -> str:
    name, equals, value = option.partition("=")
    if _JAVA_OWN.fullmatch(option) and not own_rule.search(option):
        return option
    if not (equals and re.fullmatch(r"-[\w.:/-]+", name)):
        return option if re.fullmatch(r"-D[\w.-]+", option) else HIDDEN
    return f"{name}={_shown(name, value, own_rule)}"


def _is_plain(value: str) -> bool:
    """A long number may be a PIN or an account, unless it is as round as sizes and time-outs are."""
    match = _AMOUNT.fullmatch(value.strip())
    number = int(match[1] or 0) if match else 0
    return bool(match) and (number < 100_000 or not number % 1000 or not number % 1024 or number == 2**31 - 1)


def secret_values(conf: Mapping[str, str]) -> list[str]:
    """Return the hidden values that could be told from other words wherever else they turn up, the longest first."""
    found = set[str]()
    for key, shown in hide_secrets(conf).items():
        if HIDDEN in shown:
            value = conf[key]
            parts = {value, *(first or second for first, second in _INNER_SECRET.findall(value))}
            if SECRET_NAME.search(key):  # a pasted line may go on after the secret
                word = re.split(r"[,\s]", value)[0]
                parts |= {word, word.strip(".?!;:)\"'`")}
            looks_secret = _DISTINCTIVE if SECRET_NAME.search(key) or SECRET_START.search(value) else _RANDOM
            found |= {part for part in parts if looks_secret.fullmatch(part) and part not in shown}
    sought = (value for value in sorted(found) if "(redacted)" not in value and HIDDEN not in value)
    return sorted(sought, key=len, reverse=True)[:_MOST_SOUGHT]
