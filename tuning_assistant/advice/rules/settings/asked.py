"""What the rules about settings share: the settings that were asked for, and one finding made of many problems."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from tuning_assistant.advice.rule import SEVERITIES, Context, Problem, Rule
from tuning_assistant.errors import SettingError
from tuning_assistant.privacy.secrets import HIDDEN
from tuning_assistant.snapshot.pasted import Asked, Pasted
from tuning_assistant.spark.settings import spelled
from tuning_assistant.units import cut

SHOWN = 4  # problems in one finding; the rest are named by their titles
_MAX_VALUE_CHARS = 60
DROPPED_KEY = re.compile(r"Ignoring non-[sS]park config property: ([\w.:-]{1,200})")


def settings_rule(
    id: str, *, reads: str, threshold: str, fix: str
) -> Callable[[Callable[[Context], Iterable[Problem]]], Rule]:
    """Make a rule of a function whose problems are told as one finding."""
    return lambda find: Rule(id, "Settings", reads, threshold, fix, lambda context: _combined(context, find(context)))


def _combined(context: Context, problems: Iterable[Problem]) -> Problem | None:
    """Return the gravest problem with the others behind it, and every change that Spark would accept."""
    distinct = {each.evidence: each for each in problems}
    ranked = sorted(distinct.values(), key=lambda each: SEVERITIES.index(each.severity))
    if not ranked:
        return None
    shown, changes = ranked[:SHOWN], _accepted(context, [each.changes for each in ranked])
    evidence = [each.evidence for each in shown]
    if len(ranked) > SHOWN:
        evidence.append(f"Also: {some([each.title for each in ranked[SHOWN:]], '; ')}.")
    return Problem(
        shown[0].severity,
        shown[0].title + (f" (and {len(ranked) - 1:,} more)" if ranked[1:] else ""),
        " ".join(evidence),
        " ".join(dict.fromkeys(each.fix for each in shown)),
        changes,
        example=next((each.example for each in shown if each.example), ""),
    )


def _accepted(context: Context, groups: Sequence[Mapping[str, str | None]]) -> dict[str, str | None]:
    usable = [group for group in groups if group and _is_well_formed(group)]
    together = {key: value for group in reversed(usable) for key, value in group.items()}
    if not together or context.predict(together) or not context.predict({}):  # then the fault is another setting's
        return together
    return dict(next((group for group in usable[:SHOWN] if context.predict(group)), {}))


def _is_well_formed(changes: Mapping[str, str | None]) -> bool:
    try:
        return not any(HIDDEN in value for value in spelled(changes).values() if value)
    except SettingError:
        return False


def pasted(context: Context) -> Pasted:
    return context.snapshot.pasted or Pasted()


def written(context: Context, logged_as: re.Pattern[str]) -> dict[str, str | None]:
    """Return every key that was written down or logged, in effect or not. A value that is not known is None."""
    in_the_log = dict.fromkeys(match[1] for match in logged(context, logged_as))
    asked = {each.key: each for each in pasted(context).asked if each.value is not None}
    values = {key: None if each.outcome == "unknown" else each.value for key, each in asked.items()}
    session = context.snapshot.session
    return {**in_the_log, **values, **(session.ignored if session else {}), **context.settings.conf}


def has_started(context: Context) -> bool:
    """An application that ran is proof that Spark accepted its settings."""
    return context.snapshot.app_id is not None or context.snapshot.workload is not None


def logged(context: Context, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    return [match for line in context.snapshot.messages if (match := pattern.search(line))]


def pair(key: str, value: str | None) -> str:
    if value is None or value == HIDDEN:
        return key
    return f"{key}={shortened(value)}"


def shortened(value: str) -> str:
    return cut(" ".join(value.split()), _MAX_VALUE_CHARS)


def some(items: Sequence[str], separator: str = ", ") -> str:
    return separator.join(items[:SHOWN]) + f" and {len(items) - SHOWN:,} more" * (len(items) > SHOWN)


def as_written(asked: Asked) -> str:
    """Return `--executor-memory 8g` or `spark.executor.memory=8g`, as the text has it."""
    value = None if asked.outcome == "unknown" else asked.value
    if asked.option.startswith("--") or (asked.option and asked.origin == "request"):
        return pair(asked.option, value).replace("=", " ", 1)
    return pair(asked.key, value)


def spark_named(version: tuple[int, int]) -> str:
    return f"Spark {version[0]}.{version[1]}"
