"""Predict TPC-H queries from a run on an eighth of lineitem, with every other table whole, as people take samples."""

import argparse
import tempfile
from itertools import product
from pathlib import Path

from tools.accuracy.real import recordings
from tools.accuracy.real.scoring import Score, summary, tuner_of

COMMITTED = Path(__file__).with_name("samples.json.xz")
# Query 18 gives no rows on the sample. The last seven were recorded after the model was fitted.
QUERIES = [f"tpch-{number}" for number in (3, 5, 7, 8, 9, 10, 12, 14, 19, 1, 4, 6, 15, 17, 20, 21)]
SCALE, TIMES = 3, 8


def record(logs, sample):
    from tools.accuracy.real.record import logged_in  # scoring needs none of the packages that make the data
    from tools.accuracy.real.session import add_views, application, sql_of

    with application(logged_in(logs)) as spark:
        add_views(spark, "tpch-1", SCALE)
        spark.table("lineitem").sample(1 / TIMES, seed=1).coalesce(2).write.parquet(str(sample))
        for query, (repeat, name) in product(QUERIES, enumerate(["warm-up", "warm-up", *["sample", "whole"] * 2])):
            spark.sparkContext.setJobGroup("views", "")
            add_views(spark, query, SCALE)
            if not repeat % 2:
                spark.read.parquet(str(sample)).createOrReplaceTempView("lineitem")
            spark.sparkContext.setJobGroup(f"{query}/{name}/{repeat}", "")
            spark.sql(sql_of(query)).collect()


def scores(runs, growing):
    for source, target in product(runs, runs):
        if source.query == target.query and (source.configuration, target.configuration) == ("sample", "whole"):
            time = tuner_of(source).what_if(data_scale=TIMES, growing=growing).runtime
            in_jobs = (each - time.driver_seconds for each in (time.seconds, time.low, time.high))
            yield Score(source.query, "sample", "whole", source.seconds, target.seconds, *in_jobs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", help="first run them all again, on a quiet machine")
    if parser.parse_args().record:
        with tempfile.TemporaryDirectory() as folder:
            record(Path(folder), Path(folder, "lineitem"))
            recordings.save(recordings.from_folder(Path(folder)), COMMITTED)
    for tables in ("lineitem", None):
        figures = summary(list(scores(recordings.load(COMMITTED), tables)))
        print(f"growing={tables}:", ", ".join(f"{name} {share:.1%}" for name, share in figures.items()))
