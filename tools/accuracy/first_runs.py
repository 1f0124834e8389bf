"""Predict ten times the data from a sample's first run in a new JVM, which is how a notebook meets a sample.

The truth is the first run of another new JVM, on all the data. The workloads and the scoring, which is that of
real/design.py, were fixed before anything was recorded. The sample's third run is scored too.
"""

import argparse
import multiprocessing
import tempfile
from pathlib import Path

from tools.accuracy.real import design, recordings
from tools.accuracy.real.scoring import Score, summary, tuner_of

COMMITTED = Path(__file__).with_name("first_runs.json.xz")
SAMPLE, TIMES = 0.4, 10
DEVELOPMENT = (
    *(name for name in design.DEVELOPMENT if name.startswith("tpch")),
    *("csvwrite", "jsonagg", "joinwrite", "aggpart", "window", "dedup", "explode", "sortwrite", "cached", "pandas"),
    *("udf", "pivot"),
)
HELD_OUT = (
    *(name for name in design.HELD_OUT if name.startswith("tpch")),
    *("clean-and-dedupe-feed", "purchase-sessions", "enrich-monthly-shipments", "data-quality-checks"),
    *("cached-customer-metrics", "pandas-udf-ticket-scoring", "revenue-rollup-sql", "csv-landing-to-orc"),
    *("cohort-retention", "fulfilment-funnel-sql", "lapsed-customers-semi-anti"),
)


def record(logs, query, scale, names):
    from tools.accuracy.real.record import logged_in, run  # scoring needs none of the packages that make the data
    from tools.accuracy.real.session import application

    with application(logged_in(logs)) as spark:
        for name in names:
            run(spark, query, name, 0, scale)


def record_all(logs):
    sides = [(SAMPLE, ["first", "warm-up", "third"]), (SAMPLE * TIMES, ["whole"])]
    making_data = [(logs, "csvwrite", scale, ["warm-up"]) for scale, _ in sides]
    wanted = [(logs, query, *side) for query in (*DEVELOPMENT, *HELD_OUT) for side in sides]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        pool.starmap(record, making_data + wanted, chunksize=1)


def scores(runs, queries, source):
    by_name = {(run.query, run.configuration): run for run in runs}
    for query in queries:
        sample, whole = by_name[query, source], by_name[query, "whole"]
        time = tuner_of(sample).what_if(data_scale=TIMES).runtime
        in_jobs = (each - time.driver_seconds for each in (time.seconds, time.low, time.high))
        yield Score(query, source, "whole", sample.seconds, whole.seconds, *in_jobs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", help="first run them all again, on a quiet machine")
    if parser.parse_args().record:
        with tempfile.TemporaryDirectory() as folder:
            record_all(Path(folder))
            recordings.save(recordings.from_folder(Path(folder)), COMMITTED)
    recorded = recordings.load(COMMITTED)
    for title, chosen in (("Development", DEVELOPMENT), ("Held out", HELD_OUT)):
        for which in ("first", "third"):
            figures = summary(list(scores(recorded, chosen, which)))
            print(f"{title}, {which} run:", ", ".join(f"{name} {share:.1%}" for name, share in figures.items()))
