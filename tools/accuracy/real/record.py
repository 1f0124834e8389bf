"""Run queries under every configuration, and keep Spark's event logs. Nothing else may use the machine meanwhile."""

import argparse
import multiprocessing
import random
import time
from pathlib import Path

from py4j.protocol import Py4JJavaError

from tools.accuracy.real.cells import CELLS, names_for
from tools.accuracy.real.design import CONFIGURATIONS, DEVELOPMENT, HELD_OUT, KEEPS_CODE
from tools.accuracy.real.session import add_views, application, changed, sql_of


def run(spark, query, name, repeat, scale=None):
    configuration = CONFIGURATIONS.get(name, CONFIGURATIONS["default"])
    spark.sparkContext.setJobGroup("views", "")
    if query in CELLS:
        names = names_for(spark, scale or 2)
    else:
        add_views(spark, query, (scale or 1) * configuration.data_scale)
    spark.sparkContext.setJobGroup(f"{query}/{name}/{repeat}", "")
    with changed(spark, {key: value for key, value in configuration.settings.items() if ".sql." in key}):
        started = time.monotonic()
        try:
            exec(CELLS[query], names) if query in CELLS else spark.sql(sql_of(query)).collect()
        except Py4JJavaError:
            name += " failed"
        print(f"{query} {name} {time.monotonic() - started:.1f} s", flush=True)


def logged_in(folder):
    return {"spark.eventLog.enabled": "true", "spark.eventLog.dir": folder.resolve().as_uri()}


def record_cold(folder, query):
    with application(logged_in(folder)) as spark:
        for name in ("cold", "warm-up", "third"):
            run(spark, query, name, 0)


def record(folder, query, rounds, scale):
    def app(name):
        own = {key: value for key, value in CONFIGURATIONS[name].settings.items() if ".sql." not in key}
        return application({"spark.master": f"local[{CONFIGURATIONS[name].slots}]", **logged_in(folder), **own})

    apart = [name for name, each in CONFIGURATIONS.items() if each.kind in ("slots", "memory")]
    live = [name for name in CONFIGURATIONS if name not in (*apart, "default")]
    live = [name for name in live if (query.startswith("tpch") and not scale) or CONFIGURATIONS[name].data_scale == 1]
    order = random.Random(query)
    applications = [*apart, "default"]
    order.shuffle(applications)
    for each in applications:
        with app(each) as spark:
            # Spark generates a query's code anew for each application and each plan, and its first run is slow.
            if each != "default":
                for name in ("warm-up", *[each] * rounds):
                    run(spark, query, name, order.random(), None if name == "warm-up" else scale)
                continue
            run(spark, query, "first", 0)
            for name in ("no-broadcast", "broadcast-100m", "fixed-8", "default"):
                with changed(spark, CONFIGURATIONS[name].settings):
                    run(spark, query, "warm-up", 0)
            for _ in range(rounds):
                order.shuffle(live)
                for name in (*live[:2], "default", *live[2:], "default"):
                    run(spark, query, name, order.random(), scale)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("queries", nargs="*", default=[*DEVELOPMENT, *HELD_OUT], help="or the names of cells")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--scale", type=int, help="of the data, in place of 1 for a query and 2 for a cell")
    parser.add_argument("--keep-code", action="store_true", help="let Spark keep all its generated code")
    parser.add_argument("--cold", action="store_true", help="record only each one's first runs in a JVM of its own")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    if options.cold:
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            pool.starmap(record_cold, [(options.folder, each) for each in options.queries], chunksize=1)
        raise SystemExit
    # The compiler is busy for a JVM's first minutes. This run is the cold one, and the rest let it settle.
    with application(
        logged_in(options.folder) | (KEEPS_CODE if options.keep_code else {})
    ) as session:  # this holds for the whole JVM
        run(session, options.queries[0], "cold", 0)
        for configuration in ("fixed-1000", "no-broadcast", "fixed-200", "default"):
            with changed(session, CONFIGURATIONS[configuration].settings):
                run(session, "tpch-3", "warm-up", 0)
    for each in options.queries:
        record(options.folder, each, options.rounds, options.scale)
