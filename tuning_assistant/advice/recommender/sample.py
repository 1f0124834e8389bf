"""Parts of a long workload that are quick to replay, and that stand for the whole in a search."""

from bisect import bisect_left
from itertools import accumulate

from tuning_assistant.analysis.actions import action_seconds, seconds_in_jobs, workload_actions
from tuning_assistant.model.prediction import Predictor
from tuning_assistant.model.work.shuffles import files_each
from tuning_assistant.snapshot.workload import Query, Stage, Workload

RANKING_STAGES = 20  # for ranking the candidates
CHOOSING_STAGES = 150  # for choosing among the best of them


def sample(predictor: Predictor, stages: int, *, with_extremes: bool = False) -> Predictor | None:
    """Return the actions found at even steps of the run's time, or None if the whole is short enough."""
    workload = predictor.snapshot.workload
    if workload is None or len(workload.stages) <= 2 * stages or not (actions := workload_actions(workload)):
        return None
    ends = list(accumulate(map(action_seconds, actions)))
    count = max(stages * len(actions) // len(workload.stages), 3)
    at_once = round(
        ends[-1] / max(seconds_in_jobs(workload.jobs, max(job.ended_at or 0 for job in workload.jobs)), 1e-3)
    )
    count = max(count // max(at_once, 1), 3)
    chosen = {bisect_left(ends, ends[-1] * (step + 0.5) / count) for step in range(count)}
    if at_once > 1:  # those that ran beside them shared the slots
        starts = [min(job.started_at or 0 for job in jobs) / 1000 for jobs in actions]
        middles = [starts[at] + action_seconds(actions[at]) / 2 for at in chosen]
        spans = ((start, start + action_seconds(jobs)) for start, jobs in zip(starts, actions, strict=True))
        chosen |= {at for at, (start, end) in enumerate(spans) if any(start <= middle < end for middle in middles)}
    extremes = _extreme_jobs(workload) if with_extremes else set()
    chosen |= {index for index, jobs in enumerate(actions) if any(job.id in extremes for job in jobs)}
    return predictor.only(job.id for index in chosen for job in actions[index])


def _extreme_jobs(workload: Workload) -> set[int]:
    """Return the jobs that decide how many executors are of use, the memory that each needs, and the files."""

    def memory(stage: Stage) -> int:
        return stage.spread.peak_memory_bytes[-1] + stage.spread.memory_spill_bytes[-1] if stage.spread else 0

    def files(stage: Stage) -> float:
        job = owners.get((stage.id, stage.attempt))
        return stage.tasks * files_each(stage, queries.get(job.query_id)) if job else 0

    owners, queries = workload.owners(), dict[int | None, Query]((query.id, query) for query in workload.queries)
    measures = (
        memory,
        lambda stage: stage.tasks,
        lambda stage: stage.failed_tasks,
        lambda stage: len(stage.cached_rdds),
        files,
    )
    stages = (max(workload.stages, key=measure) for measure in measures)
    return {job.id for stage in stages if (job := owners.get((stage.id, stage.attempt)))}
