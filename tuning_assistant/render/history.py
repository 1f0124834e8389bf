"""A named cell's runs, in words."""

import time

from tuning_assistant.advice.difference import unlike
from tuning_assistant.advice.history import SAME, causes
from tuning_assistant.render.notes import sentence, worded
from tuning_assistant.snapshot.summary import RunSummary
from tuning_assistant.units import show_seconds


def why(before: RunSummary | None, run: RunSummary) -> str:
    if run.outcome != "finished":
        return {"failed": "It failed.", "interrupted": "It was interrupted."}.get(run.outcome, "It did not finish.")
    if not run.job_seconds:
        return "Its jobs could not be read from Spark's UI." if run.is_unread else "It ran no Spark job."
    if run.is_unread:
        return "Its session stopped before all its jobs could be read."
    if before is None:
        return ""
    if obstacle := unlike((before.caught, before.reuses_shuffle), (run.caught, run.reuses_shuffle)):
        return sentence(obstacle)
    ratio = run.seconds / before.seconds if before.seconds and run.seconds else 1
    pace = times(ratio, "faster", "slower") or "About as long"
    return " ".join([f"{pace}.", *worded(causes(before, run))])


def against(name: str, before: RunSummary, run: RunSummary) -> str:
    when = time.strftime("%d %b at %H:%M", time.localtime(before.started_at / 1000))
    return (
        f"{name} took {show_seconds(before.seconds)} on {when}, and {show_seconds(run.seconds)} now. {why(before, run)}"
    )


def times(ratio: float, below: str, above: str) -> str | None:
    """Return `1.5 times faster`, or None where two runs of the same work would differ by as much."""
    if 1 / SAME <= ratio <= SAME or ratio <= 0:
        return None
    return f"{max(ratio, 1 / ratio):.1f} times {above if ratio > 1 else below}"
