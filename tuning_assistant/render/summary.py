"""A plan as a cell's output, in plain text and in HTML."""

from tuning_assistant.model.assumptions import assumptions
from tuning_assistant.model.prediction import Prediction
from tuning_assistant.privacy.settings import hide_secrets
from tuning_assistant.render import sentences
from tuning_assistant.render.html import fill
from tuning_assistant.render.notes import worded


def as_text(prediction: Prediction) -> str:
    grant = prediction.grant
    lines = [sentences.verdict(prediction), *_notes(prediction)]
    lines += [f"  {key}: {before} -> {after}  {reason}".rstrip() for key, before, after, reason in _changes(prediction)]
    ceilings = () if sentences.stays_local(prediction) else grant.ceilings
    lines += ["The executors that each limit allows, with > at the lowest:"] * bool(ceilings)
    for ceiling in ceilings:
        mark = ">" if ceiling.limit in grant.binding else " "
        count = sentences.executor_range(ceiling)
        lines.append(f"{mark} {ceiling.limit:<15}{count:>8}  {ceiling.arithmetic}")
    return "\n".join([*lines, *(f"Assumed: {line}" for line in worded(assumptions(prediction)))])


def as_html(prediction: Prediction) -> str:
    return fill(
        "plan",
        verdict=sentences.verdict(prediction),
        notes=_notes(prediction),
        changes=_changes(prediction),
        grant=None if sentences.stays_local(prediction) else prediction.grant,
        assumptions=worded(assumptions(prediction)),
    )


def _notes(prediction: Prediction) -> list[str]:
    run_time, memory = sentences.run_time(prediction), prediction.memory
    lines = [
        prediction.advice,
        run_time and f"{run_time}. {sentences.cost(prediction) or ''}".rstrip(),
        sentences.price(prediction) and f"{sentences.price(prediction)} {sentences.price_basis(prediction)}",
        *sentences.caveats(prediction),
        sentences.engines(prediction),
        sentences.vcores_note(prediction),
    ]
    return [*filter(None, lines), *worded(memory.warnings if memory else ()), *sentences.notices(prediction)]


def _changes(prediction: Prediction) -> list[tuple[str, str, str, str]]:
    rows = [
        (key, _before(prediction, key), "unset" if value is None else value, prediction.reasons.get(key, ""))
        for key, value in hide_secrets(prediction.changes).items()
    ]
    return rows + [(key, "today's", value, "") for key, value in prediction.yarn.items()]


def _before(prediction: Prediction, key: str) -> str:
    today = prediction.settings_before(key)
    return today.conf.get(key) or (today.is_set(key) and today.text(key)) or "unset"
