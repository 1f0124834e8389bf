"""How long a running cell has left.

An adaptive query plans each stage only when the last has ended. So the stages that are running are timed by their own
pace, and those to come by the shuffled rows that nothing has read yet. A finished run of the same cell is better still.
"""

from typing import NamedTuple

from tuning_assistant.snapshot.workload import Stage, Workload

_ROW_TASK_SECONDS = 1.2e-6  # to read, sort and join one shuffled row, until this run has shown its own pace
_LATER_SHARE = 0.25  # that each shuffle still to come adds to the one before it
_TELLING_ROWS = 10**6


class TimeLeft(NamedTuple):
    seconds: float
    low: float
    high: float
    is_whole_cell: bool  # otherwise it is for the running action, and later ones are not counted

    def after(self, seconds: float) -> "TimeLeft":
        likely, low, high = (max(each - seconds, each / 4) for each in (self.seconds, self.low, self.high))
        return TimeLeft(likely, low, high, self.is_whole_cell)


def time_left(now: Workload, slots: int, earlier: Workload | None = None) -> TimeLeft | None:
    """Return None until a task has ended."""
    if not slots or not now.seen_until or not any(stage.completed_tasks for stage in now.stages):
        return None
    return (earlier and _as_before(now, earlier)) or _by_pace(now, slots)


def _progress(stage: Stage) -> float:
    done = stage.completed_tasks + stage.running_tasks / 2
    return min(done / max(stage.tasks, 1), 1) if stage.status == "active" else 1


def _is_one_wave(stage: Stage) -> bool:
    return (
        stage.status == "active" and stage.completed_tasks < stage.running_tasks >= stage.tasks - stage.completed_tasks
    )


def _seconds(stage: Stage, until: int) -> float:
    return max((stage.ended_at or until) - (stage.launched_at or until), 0) / 1000


def _as_before(now: Workload, earlier: Workload) -> TimeLeft | None:
    """The share of the earlier run's stage times that has been done again."""
    if len(now.stages) > len(earlier.stages) or not now.jobs:
        return None
    lengths = [_seconds(stage, earlier.seen_until or 0) for stage in earlier.stages]
    pairs = [(new, _seconds(new, now.seen_until or 0), old) for new, old in zip(now.stages, lengths, strict=False)]
    ended = [(took, old) for new, took, old in pairs if new.status != "active" and took and old]
    total = sum(lengths)
    # A short stage says little about the pace of the long ones.
    pace = (sum(took for took, _ in ended) + total / 4) / (sum(old for _, old in ended) + total / 4) if ended else 1
    # The tasks of a single wave all end late, so only the clock tells how far they are.
    done = sum(min(took / pace, 0.95 * old) if _is_one_wave(new) else _progress(new) * old for new, took, old in pairs)
    if done < 0.05 * total or not total:
        return None
    seconds = ((now.seen_until or 0) - (now.jobs[0].started_at or 0)) / 1000 * (total / done - 1)
    return TimeLeft(seconds, 0.7 * seconds, 1.4 * seconds, True)


def _by_pace(now: Workload, slots: int) -> TimeLeft | None:
    running = [job for job in now.jobs if job.status == "running"]
    if not running:
        return None
    query_id, until = running[-1].query_id, now.seen_until or 0
    jobs = [job for job in now.jobs if job.query_id == query_id] if query_id is not None else running
    stages = [stage for stage in now.stages if any(stage.id in job.stage_ids for job in jobs)]
    paced = [stage for stage in stages if stage.completed_tasks]
    if not paced:
        return None

    def task_seconds(stage: Stage) -> float:
        """A stage's own mean, or else that of the one which has worked longest."""
        sample = stage if stage.completed_tasks else max(paced, key=lambda each: each.totals.run_ms)
        if sample.status == "active" and sample.running_tasks >= slots and sample.completed_tasks >= slots:
            return min(
                _seconds(sample, until) * slots / (_progress(sample) * sample.tasks),
                1.2 * sample.totals.run_ms / 1000 / sample.completed_tasks,
            )
        return (sample.totals.run_ms + sample.totals.deserialize_ms) / 1000 / sample.completed_tasks

    def whole(stage: Stage, rows: int) -> float:
        """Scale to the whole stage what its tasks have counted so far. Running ones report their rows too."""
        return rows / _progress(stage)

    active = [stage for stage in stages if stage.status == "active"]
    is_blind = [stage for stage in active if not stage.completed_tasks and _follows_a_shuffle(stage, stages)]
    seen = sum(
        (1 - _progress(stage)) * stage.tasks * task_seconds(stage) / min(slots, stage.tasks)
        for stage in active
        if stage not in is_blind
    )
    written = sum(whole(stage, stage.totals.shuffle_write_records) for stage in paced)
    readers = [stage for stage in paced if stage.totals.shuffle_read_records]
    read = sum(whole(stage, stage.totals.shuffle_read_records) for stage in readers)
    row_seconds = _ROW_TASK_SECONDS
    if (rows := sum(stage.totals.shuffle_read_records for stage in readers)) >= _TELLING_ROWS:
        row_seconds = sum(stage.totals.run_ms for stage in readers) / 1000 / rows
    query = next((query for query in now.queries if query.id == query_id), None)
    to_come = (
        max(query.operators.get("Exchange", 0) - sum(stage.totals.shuffle_write_records > 0 for stage in stages), 0)
        if query
        else 0
    )
    unseen = max(written - read, 0) * row_seconds / slots * (1 + _LATER_SHARE * min(to_come, 3))
    unseen = max(unseen - max((_seconds(stage, until) for stage in is_blind), default=0), 0.2 * unseen)
    return TimeLeft(seen + unseen, 0.8 * seen + 0.3 * unseen, 1.3 * seen + 2.5 * unseen + to_come, False)


def _follows_a_shuffle(stage: Stage, stages: list[Stage]) -> bool:
    """Adaptive execution submits the scans together, and any other stage only when one has ended."""
    return any(
        each.totals.shuffle_write_records and (each.ended_at or 2**62) <= (stage.submitted_at or 0) for each in stages
    )
