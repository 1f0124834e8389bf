"""Keep secrets out of snapshots. Everything shown or saved comes from a snapshot, so this is the one gate."""

import re
from collections.abc import Mapping

HIDDEN = "(hidden)"

# Wider than spark.redaction.regex's default, which misses Azure account keys, API keys and passwords in URLs.
_WORDS = r"secret|passw|passphrase|token|credential|authorization|signature|connection.?string|jaas|oauth"
_SHORT_WORDS = r"(?<![a-z])(pass|pwd?|sas|sig|auth|dsn|cookie)(?![a-z])"
_KEYS = r"(access|account|api|app|private|encryption|license|shared|master|signing|side).?key|[._-]key(\.|$)"
_SECRET_KEY = re.compile(rf"{_WORDS}|{_SHORT_WORDS}|{_KEYS}", re.I)
_ENVIRONMENT = ("spark.executorEnv.", "spark.yarn.appMasterEnv.")
_SECRET_VALUE = re.compile(
    rf"({_WORDS}|{_SHORT_WORDS}|key)[\w.-]{{0,40}}[\"']?\s{{0,3}}[=:]"  # password=..., "apiKey": ...
    r"|://[^/\s:]{0,200}:[^\s]{0,200}@|:thin:[^@\s]{1,200}@|\b(bearer|basic) \S{8}|-----BEGIN|\*{9}\(redacted\)",
    re.I,
)
_OPAQUE = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[A-Za-z0-9+=_-]{32,}")
_NAMES = ("spark.app.id", "spark.app.name", "spark.yarn.queue")
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


def hide_secrets(conf: Mapping[str, str], *, whole_environment: bool = True) -> dict[str, str]:
    """Return the settings with every value that may be a secret replaced by HIDDEN."""
    try:
        own_rule = re.compile(conf.get("spark.redaction.regex", "(?!)"))
    except re.error:  # Java syntax that Python lacks: its plain words still mark secrets
        own_rule = re.compile("|".join(re.findall(r"\w{3,}", conf["spark.redaction.regex"])) or "(?!)", re.I)

    def secret(key: str, value: str) -> bool:
        if value.lower() in ("", "true", "false") or key == "spark.redaction.regex":
            return False
        if own_rule.search(key) or own_rule.search(value) or _SECRET_KEY.search(key) or _SECRET_VALUE.search(value):
            return True
        if whole_environment and key.startswith(_ENVIRONMENT):
            return True
        return key not in _NAMES and bool(_OPAQUE.fullmatch(value))

    return {key: HIDDEN if secret(key, value) else value for key, value in conf.items()}


def public_url(url: str) -> str:
    """Return an address without its user, password and query, fit for a message."""
    return _URL_CREDENTIALS.sub("", url).partition("?")[0]
