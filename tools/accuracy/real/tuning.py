"""Score `ta.trial` and `recommend` by real runs, against a measured grid and against random tries.

The choices are made in a JVM with the settings that a user has. They are judged in another, which keeps all its
generated code, so that a run's time does not depend on which settings ran before it. There the grid's best and every
choice are run in turns, twice to warm up and five times more. A choice's score is its median over the grid's best's.
The random search is made three times, since one draw says little, and its score is their geometric mean. Methods are
compared by the geometric mean of their scores over the queries.
"""

import math
import multiprocessing
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from statistics import geometric_mean, median

import tuning_assistant as ta
from tools.accuracy.real.design import ADAPTIVE, ADVISORY, BROADCAST, KEEPS_CODE, PARTITIONS, SPLIT, TUNED
from tools.accuracy.real.session import add_views, application, changed, sql_of
from tuning_assistant.api.trial import _timed
from tuning_assistant.sources.session.experiments import Experiments

BAD = {ADAPTIVE: "false", PARTITIONS: "400", SPLIT: "4m", BROADCAST: "-1"}
GRID = [
    {},
    {ADVISORY: "2m"},
    {SPLIT: "32m"},
    {BROADCAST: "-1"},
    {BROADCAST: "100m"},
    *(
        {ADAPTIVE: adaptive, PARTITIONS: partitions, BROADCAST: threshold}
        for adaptive, partitions, threshold in product(("true", "false"), ("2", "8"), ("10m", "100m"))
    ),
]
FINALISTS, SEARCHES = 4, 3
SPACE = {
    ADAPTIVE: ("true", "false"),
    PARTITIONS: ("2", "4", "8", "16", "32", "64", "200", "400"),
    ADVISORY: ("2m", "16m", "64m", "256m"),
    SPLIT: ("4m", "16m", "32m", "64m", "128m", "512m"),
    BROADCAST: ("-1", "10m", "32m", "100m"),
}


def frame_of(spark, query):
    add_views(spark, query, TUNED.get(query, 3))
    frame = spark.sql(sql_of(query))
    Experiments(frame).run({}, None)
    return frame


def in_turns(frame, tries, warm_ups, rounds):
    """Return the median seconds of each. A run is stopped at four times the fastest so far, and counts as that long."""
    times, least = [[] for _ in tries], None
    for _ in range(warm_ups + rounds):
        for settings, seconds in zip(tries, times, strict=True):
            ran = Experiments(frame).run(settings, least and 4 * least)
            seconds.append(math.inf if ran.outcome == "failed" else ran.seconds)
            least = min(least or math.inf, seconds[-1])
    return [median(seconds[warm_ups:]) for seconds in times]


def grid_best(frame):
    def ranked(tries, *runs):
        return [tries[at] for _, at in sorted(zip(in_turns(frame, tries, *runs), range(len(tries)), strict=True))]

    return ranked(ranked(GRID, 1, 1)[:FINALISTS], 0, 3)[0]


def random_best(frame, draw):
    """Each try is warmed up and stopped as a trial's run is."""
    best, least = None, math.inf
    for _ in range(5):
        settings = {key: draw.choice(values) for key, values in SPACE.items()}
        ran = _timed(Experiments(frame), settings, least, time.monotonic() + 600)
        if ran.outcome == "finished" and ran.seconds < least:
            best, least = settings, ran.seconds
    return best


def choices(query, grid):
    chosen, draw = {"grid": grid, "default": {}}, random.Random(query)
    with application({}) as spark:
        frame = frame_of(spark, query)
        for name, start in (("bad", BAD), ("default", {}), ("tuned", grid)):
            with changed(spark, start):
                result = ta.trial(frame, progress=False)
            print(f"{query} from {name}: {result!r}", flush=True)
            chosen[f"trial from {name}"] = start | result.best
            if name != "tuned":
                # The trial's first timed run is of the settings that it started from.
                plan = ta.Tuner(result._runs[0].snapshot).recommend("fastest")
                chosen[f"recommended from {name}"] = start | plan.changes
        return chosen | {f"random {number}": random_best(frame, draw) for number in range(SEARCHES)}


def main(queries):
    scores, stayed = {}, 0
    with application(KEEPS_CODE) as spark, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as user:
        for query in queries:
            frame = frame_of(spark, query)
            chosen = user.submit(choices, query, grid_best(frame)).result()
            stayed += chosen["trial from tuned"] == chosen["grid"]
            tries = [each for at, each in enumerate(chosen.values()) if each not in list(chosen.values())[:at]]
            seconds = in_turns(frame, tries, 2, 5)
            medians = {name: seconds[tries.index(each)] for name, each in chosen.items()}
            for name, each in chosen.items():
                print(f"{query} {name}: {medians[name]:.2f} s with {each}", flush=True)
            medians["random"] = geometric_mean(medians.pop(f"random {number}") for number in range(SEARCHES))
            for name, each in medians.items():
                scores.setdefault(name, []).append(each / medians["grid"])
    for name, ratios in scores.items():
        print(f"{name:26}", *(f"{ratio:5.2f}" for ratio in ratios), f"mean {geometric_mean(ratios):.2f}")
    print(f"From the grid's best, `best` was empty on {stayed} of {len(queries)} queries.")


if __name__ == "__main__":
    main(sys.argv[1:] or list(TUNED))
