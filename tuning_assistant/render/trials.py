"""A trial's outcome in words, and the cell that applies it."""

from collections.abc import Mapping, Sequence

from tuning_assistant.advice.trials import Run, Verdict
from tuning_assistant.units import counted, show_seconds


def sentence(verdict: Verdict, runs: Sequence[Run], barred: Mapping[str, str], *, is_late: bool, unused: int) -> str:
    if "shuffle" in barred and verdict.today:
        return (
            f"Today's settings take {show_seconds(verdict.today)}. No others were tried, since with "
            f"{barred['shuffle']} each could change this DataFrame's rows. Try it without that step."
        )
    kept = "".join(
        f" The split size was left alone, since with {step} it could change the rows." for step in barred.values()
    )
    why = "the budget ran out" if is_late else "no other settings promised a gain"
    is_early = unused and any(run.changes for run in runs) and runs[-1].outcome != "stopped"
    early = f" It stopped after {counted(len(runs), 'run')}, since {why}." * bool(is_early)
    return _outcome(verdict, runs, is_late) + early + kept * bool(verdict.today)


def _outcome(verdict: Verdict, runs: Sequence[Run], is_late: bool) -> str:
    if verdict.today is None:
        return "The time ran out before today's settings had finished one run. Give a larger budget."
    today, other = show_seconds(verdict.today), show_seconds(verdict.seconds or 0)
    if verdict.best:
        gain = (
            f"With {counted(len(verdict.best), 'change')} it takes {other}, which is {verdict.gain:.1f} times faster."
        )
        return f"Today's settings take {today}. {gain}"
    if verdict.leader:
        return f"Keep today's settings. They take {today}. The best others took {other}, which may be only luck."
    if all(not run.changes for run in runs):
        why = (
            "The budget left no time to try others."
            if is_late
            else "No others were tried, since none would change how Spark runs it. That is usual for a DataFrame that "
            "is small, or that only reads a cache or an RDD."
        )
        return f"Today's settings take {today}. {why}"
    if runs[-1].outcome == "stopped" and runs[-1].changes and runs[-1].seconds < verdict.today:
        return f"Today's settings take {today}. The budget ran out before others had shown whether they are faster."
    return f"Keep today's settings. They take {today}, and nothing that was tried is faster."


def cell(verdict: Verdict) -> str:
    return "".join(f'spark.conf.set("{key}", "{value}")\n' for key, value in verdict.best.items())


def described(run: Run) -> str:
    changes = sorted(run.changes.items())
    return ", ".join(f"{key.removeprefix('spark.sql.')}={value}" for key, value in changes) or "today's"


def table(runs: Sequence[Run]) -> str:
    rows = [("Run", "Took", "Settings"), *((at, took(run), described(run)) for at, run in enumerate(runs, 1))]
    return "\n".join(f"{at:>3}  {time:>20}  {settings}" for at, time, settings in rows)


def took(run: Run) -> str:
    return {"stopped": "stopped after ", "failed": "failed after "}.get(run.outcome, "") + show_seconds(run.seconds)


def kind(run: Run, verdict: Verdict) -> str:
    if run.outcome != "finished":
        return "stopped early"
    return "today's settings" if not run.changes else "the winner" if run.changes == verdict.best else "other settings"
