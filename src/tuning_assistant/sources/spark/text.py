"""Free text from Spark (descriptions, failure reasons, paths), made short and safe to keep."""

import re

from tuning_assistant.snapshot.secrets import HIDDEN, hide_secrets

# What SQL and command lines spell without "=": PASSWORD 'x', IDENTIFIED BY 'x', --token x; and signed addresses.
_SPOKEN_SECRET = re.compile(
    r"(passw|secret|token|credential|identified by|[._]key)\w{0,20}['\"]?[ ,(]{1,3}['\"]"
    r"|--\S{0,20}(passw|secret|token|key)|://\S{1,300}\?",
    re.I,
)


def safe_text(text: str, limit: int = 200) -> str:
    """Return the text on one line, cut at the first word that may begin a secret."""
    line = " ".join(text[: limit + 500].split())
    if _is_safe(line):
        return line if len(line) <= limit else line[: limit - 1] + "…"
    words = line[:limit].split(" ")[:-1]
    safe = 0
    while safe < len(words) and _is_safe(" ".join(words[: safe + 1])):
        safe += 1
    return " ".join([*words[:safe], HIDDEN])


def failure_text(text: str) -> str:
    """Return a failure's reason without its stack trace. A Python traceback gives its cause last."""
    lines = text[:20_000].partition("\n\tat ")[0].strip().splitlines() or [""]
    return safe_text(f"{lines[0][:150]} … {lines[-1]}" if "Traceback" in lines[0] else " ".join(lines), 400)


def _is_safe(line: str) -> bool:
    return not _SPOKEN_SECRET.search(line) and hide_secrets({"text": line})["text"] == line
