"""A survey and its replays, in words and in the rows of their tables and chart."""

import math
from collections.abc import Sequence
from statistics import fmean, median
from typing import Any

from tuning_assistant.advice.survey.period import Period
from tuning_assistant.advice.survey.replays import TOLERANCE, JobChange, Replay, Replays
from tuning_assistant.advice.survey.sizing import Job
from tuning_assistant.render.notes import sentence, worded
from tuning_assistant.render.sentences import usd
from tuning_assistant.units import counted, cut, listed, show_moment, show_seconds

JOBS_SHOWN = 10
_LIMITS = {
    "user-limit": "one user may hold only a part of that queue",
    "queue-max": "that queue was at its maximum",
    "node-memory": "the workers were full",
    "am-limit": "that queue keeps too little room for starting applications",
    "max-apps": "that queue runs only so many applications at once",
}


def unit(period: Period) -> tuple[str, int]:
    """Return its name, and how many cores or MiB it is."""
    return ("core", 1) if period.in_cores else ("GiB", 1024)


def hours(period: Period, amount: float, *, in_memory: bool = False) -> str:
    name, size = ("GiB", 1024) if in_memory else unit(period)
    value = amount / size / 3600
    return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2 if value >= 0.01 else 4}f} {name}-hours"


def headline(period: Period, replays: Replays) -> list[str]:
    if (use := period.use) is None:
        where = f" in the queue {period.queue}" if period.queue and period.everyone else ""
        queues = sorted({app.summary.queue or "default" for app in period.everyone})[:8]
        return [f"No application was found{where}.", *([f"There are some in {listed(queues)}."] if where else [])]
    held, known = use.held.sum(), (use.busy + use.idle).sum()
    whole = sum(period.amount(app) * period.share_inside(app) for app in period.apps)
    what = f"the queue {period.queue}" if period.queue else "the cluster"
    full = use.held.mean() / use.size if use.size else 0
    amount = f"{full:.0%} of {what}" if full >= 0.01 else hours(period, whole)
    lines = [f"{counted(len(period.apps), 'application')} held {amount}."]
    if known:
        of = "that" if known > 0.95 * held else "what those with a log held"
        lines[0] = f"{lines[0][:-1]}, and tasks were using {use.busy.sum() / known:.0%} of {of}."
    queue, limit, share = replays.holding_back or ("", "", 0)
    if share > TOLERANCE and use.waiting.sum() > TOLERANCE * held:
        lines.append(
            f"For {share:.0%} of the time, work in {queue} was waiting because {_LIMITS.get(limit, 'of ' + limit)}."
        )
    if failing := [cut(job.name, 60) for job in period.jobs if job.is_failing]:
        more = [counted(len(failing) - 3, "more job")] * (len(failing) > 3)
        lines.append(f"The latest run of {listed([*failing[:3], *more])} failed.")
    lines += _savings(period)
    if period.price:
        total_usd = sum((app.usd(period.price) or 0) * period.share_inside(app) for app in period.apps)
        lines.append(f"The applications' share of the cluster's cost was {usd(total_usd)}.")
    return lines


def _savings(period: Period) -> list[str]:
    fixable = [job for job in period.jobs if any(job.freed)]
    held = [(app.core_seconds, app.mb_seconds, period.share_inside(app)) for app in period.apps]
    shares = {
        name: sum(job.freed[at] * fmean(map(period.share_inside, job.runs)) for job in fixable)
        / (sum(each[at] * each[2] for each in held) or 1)
        for at, name in enumerate(("cores", "memory"))
        if period.in_cores or name == "memory"
    }
    parts = [f"{share:.0%} of the {name}" for name, share in shares.items() if share >= 0.005]
    return [f"Smaller settings for {counted(len(fixable), 'job')} would free {listed(parts)} held."] * bool(parts)


def notices(period: Period, replays: Replays, skipped: int) -> list[str]:
    lines = worded([*period.notes, *replays.notes, *replays.misfit_notes])
    if skipped:
        lines.append(
            f"{counted(skipped, 'file')} could not be used. The table `skipped` says why (--csv --table skipped)."
        )
    if period.apps and period.cluster is None:
        lines.append(
            "The cluster is not known, so sizes are not rounded and nothing can be replayed. "
            "Give the ResourceManager's address, or describe the workers (--nodes)."
        )
    if period.cluster and replays.is_long:
        lines.append(
            "There are too many applications to replay unasked, so what kept work waiting and how many workers "
            "could go are left out. Survey a shorter period, or call fewest_workers()."
        )
    if partial := sum(bool(app.digest.lacks) for app in period.apps):
        lines.append(f"Part of the work is missing from {counted(partial, 'log')}, so nothing is cut for those jobs.")
    if unlogged := sum(not app.digest.spans for app in period.apps):
        lines.append(f"For {counted(unlogged, 'application')} without a Spark log, only what was held is known.")
    return lines


def about(period: Period) -> str:
    if period.use is None:
        return ""
    basis = f" {sentence(period.price.basis)}" if period.price else ""
    return f"From {show_moment(period.use.edges[0])} to {show_moment(period.use.edges[-1])}.{basis}"


def freed(period: Period, job: Job) -> float:
    return job.freed[0 if period.in_cores else 1]


def _freed_hours(period: Period, job: Job) -> str:
    """Give the figure in memory where a fix, such as a smaller heap, frees no cores."""
    amount = freed(period, job)
    return hours(period, amount or job.freed[1], in_memory=not amount) if amount or job.freed[1] else ""


def job_rows(period: Period, most: int) -> list[dict[str, Any]]:
    return [
        {
            "name": cut(job.name, 80),
            "runs": len(job.runs),
            "failed": job.failed,
            "seconds": show_seconds(median(run.seconds for run in job.runs)),
            "trend": _trend(job.trend),
            "held": hours(period, sum(map(period.amount, job.runs))),
            "usd": period.price and usd(sum(run.usd(period.price) or 0 for run in job.runs)),
            "idle": "" if job.idle_share is None else f"{job.idle_share:.0%}",
            "freed": _freed_hours(period, job),
            "settings": [f"{key}={value}" for key, value in job.settings.items()],
            "findings": [
                each.title.rstrip(".") + f" ({count} of {len(job.runs):,} runs)" * (len(job.runs) > 1)
                for each, count in job.findings[:2]
            ],
        }
        for job in period.jobs[:most]
    ]


def _trend(ratio: float | None) -> str:
    if ratio is None or 1 / 1.2 < ratio < 1.2:
        return ""
    return f"Its later runs were {max(ratio, 1 / ratio):.1f} times {'slower' if ratio > 1 else 'faster'}."


def chart_rows(period: Period) -> list[dict[str, Any]]:
    if (use := period.use) is None:
        return []
    parts = {"busy": use.busy, "held but idle": use.idle, "held, use unknown": use.unknown, "waited for": use.waiting}
    if use.size:
        parts["free"] = (use.size - use.held).clip(min=0)
    return [
        {"at": at, "part": part, "amount": round(amount / unit(period)[1], 2)}
        for part, amounts in parts.items()
        for at, amount in zip(use.edges.round().tolist(), [*amounts.tolist(), float(amounts[-1])], strict=True)
    ]


def spare_workers(today: int, fewest: int | None) -> str:
    within = f"within {TOLERANCE:.0%} of today's time"
    if fewest is None:
        return f"Even today's {counted(today, 'worker')} would not keep every job {within}."
    if fewest == today:
        return f"All {counted(today, 'worker')} are needed to keep every job {within}."
    return f"{today - fewest} of the {today} workers could go, and every job would stay {within}."


def replay_sentences(replay: Replay) -> list[str]:
    before, after = replay.before, replay.after
    stuck = sum(each.seconds == math.inf for each in after.played)
    old, new = (sum(each.seconds for each in side.played) / len(side.played) for side in (before, after))
    lines = [
        f"{counted(stuck, 'application')} could not run at all."
        if stuck
        else f"An application would take {show_seconds(new)} on average, in place of {show_seconds(old)}.",
        f"The queue would be {after.utilization:.0%} full, in place of {before.utilization:.0%}.",
    ]
    losers = [f"{cut(job.name, 60)} ({change(job)})" for job in replay.losers[:3]]
    more = [counted(len(replay.losers) - 3, "more job")] * (len(replay.losers) > 3)
    lines.append(
        f"These would lose: {listed([*losers, *more])}." if losers else f"No job would lose more than {TOLERANCE:.0%}."
    )
    if before.usd and after.usd and before.workers != after.workers:
        lines.append(f"The workers would cost {usd(after.usd)} over this period, in place of {usd(before.usd)}.")
    elif before.usd and after.usd:
        lines.append("With the same workers, the bill for each hour stays the same.")
    return [*lines, *worded(replay.notes)]


def change(job: JobChange) -> str:
    return "cannot run" if job.ratio == math.inf else f"{job.ratio - 1:+.0%}".replace("-0%", "+0%").replace("-", "−")


def replay_rows(replay: Replay) -> Sequence[tuple[str, ...]]:
    def pair(both: tuple[float, float]) -> str:
        return " → ".join("never" if each == math.inf else show_seconds(each) for each in both)

    jobs = sorted(
        [*replay.jobs, *(job for job in replay.others if job.ratio > 1 + TOLERANCE)], key=lambda job: -job.ratio
    )
    shown = jobs if len(jobs) <= JOBS_SHOWN else [*jobs[: JOBS_SHOWN - 3], *jobs[-3:]]
    return [(cut(job.name, 60), f"{job.runs:,}", pair(job.wait), pair(job.seconds), change(job)) for job in shown]


def as_text(period: Period, replays: Replays, skipped: int) -> str:
    lines = [" ".join(headline(period, replays)), about(period), *notices(period, replays, skipped)]
    for number, row in enumerate(job_rows(period, JOBS_SHOWN), 1):
        facts = [
            f"{counted(row['runs'], 'run')} of {row['seconds']}",
            row["failed"] and f"{row['failed']:,} failed",
            row["held"],
            row["usd"],
            row["idle"] and f"executors {row['idle']} idle",
        ]
        lines.append(f"{number:>2}. {row['name']}: {', '.join(filter(None, facts))}. {row['trend']}".rstrip())
        if row["settings"]:
            lines.append(f"    Set {listed(row['settings'])}" + f" to free {row['freed']}" * bool(row["freed"]) + ".")
        lines += [f"    {each}" for each in row["findings"]]
    if more := len(period.jobs[JOBS_SHOWN:]):
        lines.append(f"The table `jobs` has {more:,} more (--csv --table jobs).")
    return "\n".join(filter(None, lines))
