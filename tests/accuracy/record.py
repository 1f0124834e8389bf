"""Run the workloads on real Spark, one application for each configuration, and keep the UI's replies and the log.

python -m tests.accuracy.record FOLDER [--once] [waiting-4 cpu-1 held-waiting-8 dynamic ...]

With --once, a run that other programs disturbed is not made again.
"""

import contextlib
import gzip
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlencode

import msgspec
import psutil
from pyspark.sql import SparkSession

from tests.accuracy import held_out, plan, workloads
from tests.lab.cluster import Lab
from tests.lab.config import HOST, LabNode
from tuning_assistant.sources.http import Endpoint
from tuning_assistant.sources.spark import read_workload

LOCAL_BATCHES = [f"{held}{kind}-{n}" for held in ("", "held-") for kind, counts in plan.SLOTS.items() for n in counts]


_QUIET_CORES = 0.5  # a run during which other programs used more is made again, and the quieter one counts
_warmed = set()


def others_cpu_seconds():
    machine, own = psutil.cpu_times(), 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            own += sum(process.cpu_times()[:4])
    return machine.user + machine.nice + machine.system - own


class Recorder(Endpoint):
    def __init__(self, url):
        super().__init__("the Spark UI", [url])
        self.replies = {}

    def get(self, path, params=None, *, type=object, patience_seconds=0):
        reply = super().get(path, params, patience_seconds=60)
        self.replies[f"{path}?{urlencode(params or {})}"] = reply
        return msgspec.convert(reply, type, strict=False)


def record(folder, batch, settings, warm_scale):
    *held, kind, count = batch.split("-")
    cases = [case for case in plan.CASES if case.kind == kind and case.held_out == bool(held)]
    (folder / batch).mkdir(exist_ok=True)
    for old in (folder / batch).iterdir():
        old.unlink()
    logging = {"spark.eventLog.enabled": "true", "spark.eventLog.dir": (folder / batch).as_uri()}
    quiet = {"spark.ui.showConsoleProgress": "false", "spark.driver.host": HOST, "spark.ui.port": "0"}
    # The optimizing compiler would take one of two cores for minutes.
    quiet["spark.driver.extraJavaOptions"] = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m -XX:+UseParallelGC"
    quiet["spark.driver.memory"] = "2g"
    spark = SparkSession.builder.config(map={**plan.BASE, **logging, **quiet, **settings}).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")

    def once(case, changes, group, scale):
        for key, value in {**plan.BASE, plan.ADVISORY: "64m", **case.settings, **changes}.items():
            if key.startswith("spark.sql."):
                spark.conf.set(key, value)
        spark.sparkContext.setJobGroup(group, group)
        started, others = time.monotonic(), others_cpu_seconds()
        if getattr(held_out if held else workloads, case.name)(spark, folder, scale) is not None:
            # The next run must read again, and the UI forgets a cache once it is dropped.
            rdds.extend(ui.get(f"/api/v1/applications/{app_id}/storage/rdd"))
            spark.catalog.clearCache()
        return (others_cpu_seconds() - others) / (time.monotonic() - started)

    ui, app_id = Recorder(spark.sparkContext.uiWebUrl), spark.sparkContext.applicationId
    rdds, disturbance = [], {}
    for case in cases:
        # The JVM outlives its applications and stays warm. Python workers do not.
        if warm_scale and (case.name not in _warmed or "python" in case.name):
            once(case, {}, "warm-up", warm_scale)
            _warmed.add(case.name)
    if kind == "dynamic":  # one task, which asks for no executor, but waits for the first and warms it
        spark.sparkContext.setJobGroup("warm-up", "warm-up")
        workloads.run(workloads.sleep(workloads.tasks(spark, 1), 1, 1))
    for repeat in range(plan.REPEATS[kind]):
        for case in cases:
            variants = case.variants if int(count) == plan.VARIANT_SLOTS.get(kind) else ()
            for variant, changes in enumerate(({}, *variants)):
                for attempt in range(2 if kind == "waiting" and "--once" not in sys.argv else 1):
                    group = f"{case.name}/{variant}/{repeat}#{attempt}"
                    disturbance[group] = once(case, changes, group, 1)
                    if disturbance[group] < _QUIET_CORES:
                        break
    ui.replies["disturbance"] = disturbance
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    read_workload(ui, app_id)
    ui.replies[f"/api/v1/applications/{app_id}/storage/rdd?"] = rdds
    (folder / f"{batch}.json.gz").write_bytes(gzip.compress(json.dumps(ui.replies).encode()))
    spark.stop()
    print("recorded", batch, time.strftime("%X"), flush=True)


def record_on_yarn(folder):
    with Lab([LabNode(16384, 32)]) as lab:
        for count in plan.DYNAMIC_EXECUTORS:
            command = [sys.executable, "-m", "tests.accuracy.record", str(folder), f"dynamic-{count}"]
            subprocess.run(command, env=lab.spark_env(), check=True)


def main(folder, batches):
    os.environ.update(SPARK_LOCAL_IP=HOST, PYSPARK_PYTHON=sys.executable)
    workloads.write_data(folder)
    for batch in batches:
        kind, _, count = batch.removeprefix("held-").partition("-")
        if batch == "dynamic":
            record_on_yarn(folder)
        elif kind == "dynamic":
            dynamic = {"enabled": "true", "minExecutors": "1", "maxExecutors": count}
            settings = {f"spark.dynamicAllocation.{key}": value for key, value in dynamic.items()}
            record(folder, batch, {**settings, "spark.executor.cores": "4"}, 0)
        else:
            record(folder, batch, {"spark.master": f"local[{count}]"}, 0.2 if kind == "cpu" else 0.02)


if __name__ == "__main__":
    main(
        Path(sys.argv[1]).resolve(), [word for word in sys.argv[2:] if word != "--once"] or [*LOCAL_BATCHES, "dynamic"]
    )
