"""Slider latency and `recommend` at 100,000 tasks, against the demo's 600, in real JupyterLab."""

import random
import statistics
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

import tuning_assistant as ta
from tests.bench.dashboard import MOVE_OURS, MOVES
from tests.browser.page import Notebook, chromium, write_notebook
from tests.lab.notebook import jupyter_lab

TASKS = 100_000


def repeated(workload):
    """Return the demo's report run again and again, with each task's time varied by up to 5%."""
    jitter, copies = random.Random(1), -(-TASKS // sum(stage.tasks for stage in workload.stages))
    period = workload.seen_until - workload.jobs[0].started_at + 5000
    jobs, stages, queries = [], [], []
    for copy in range(copies):

        def moved(fact, *times, copy=copy, **fields):
            later = {name: getattr(fact, name) + copy * period for name in times}
            return replace(fact, id=fact.id + 10 * copy, **later, **fields)

        for job in workload.jobs:
            ids = {"stage_ids": tuple(each + 10 * copy for each in job.stage_ids), "query_id": job.query_id + 10 * copy}
            jobs.append(moved(job, "started_at", "ended_at", **ids))
        for stage in workload.stages:
            durations = tuple(round(each * jitter.uniform(0.95, 1.05)) for each in stage.durations_ms)
            stages.append(moved(stage, "submitted_at", "launched_at", "ended_at", durations_ms=durations))
        for query in workload.queries:
            scans = tuple(replace(scan, stage_id=scan.stage_id + 10 * copy) for scan in query.scans)
            queries.append(moved(query, scans=scans))
    parts = {"jobs": tuple(jobs), "stages": tuple(stages), "queries": tuple(queries)}
    return replace(workload, **parts, seen_until=jobs[-1].ended_at)


def main():
    snapshot = ta.demo("idle-queue")._predictor.snapshot
    snapshots = {"demo": snapshot, "large": replace(snapshot, workload=repeated(snapshot.workload))}
    for name, each in snapshots.items():
        seconds = []
        for goal in ("fastest", "balanced", "cheapest"):
            start = time.perf_counter()
            ta.Tuner(each).recommend(goal)
            seconds.append(time.perf_counter() - start)
        print(f"recommend, {name}: at most {max(seconds):.2f} s")

    with tempfile.TemporaryDirectory() as temporary, chromium() as browser:
        folder, notebooks = Path(temporary), {}
        with jupyter_lab(folder, folder / ".jupyter") as address:
            for name, each in snapshots.items():
                ta.Tuner(each).save(folder / f"{name}.json")
                write_notebook(folder / f"{name}.ipynb", f"%load_ext tuning_assistant\n%tune {name}.json")
                notebooks[name] = Notebook(browser, address(f"{name}.ipynb"))
                notebooks[name].run(0)
                notebooks[name].settle()
            times = {name: [] for name in notebooks}
            for move in range(MOVES):
                for name, notebook in notebooks.items():
                    times[name].append(notebook.page.evaluate(MOVE_OURS, 5 + move % 16))
                    notebook.settle()
    demo, large = map(statistics.median, times.values())
    print(f"slider to painted charts: {large:.0f} ms at {TASKS:,} tasks, {demo:.0f} ms on the demo: {large / demo:.2f}")


if __name__ == "__main__":
    main()
