"""Run one job on the lab, and archive the classes that its JVMs load."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pyspark

from tools.lab import Lab, LabNode
from tools.lab.jars import hadoop_jars
from tools.quick_java import HOME, use

JOB = """
from pyspark.sql import SparkSession
spark = SparkSession.builder.config("spark.executor.instances", 1).getOrCreate()
spark.range(99).selectExpr("id % 7 as key").groupBy("key").count().write.parquet("counts")
rows = spark.read.parquet("counts")
rows.join(rows, "key").sort("key").rdd.count()
from urllib.request import urlopen
urlopen(f"{spark.sparkContext.uiWebUrl}/api/v1/applications/{spark.sparkContext.applicationId}/stages").read()
"""


def main():
    partial = HOME.with_suffix(".partial")
    for folder in (HOME, partial):
        shutil.rmtree(folder, ignore_errors=True)
    (partial / "bin").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("java"), partial / "bin")
    (java := partial / "real-java").symlink_to(shutil.which("java"))
    jars = {"spark": Path(pyspark.__file__).with_name("jars") / "*", "hadoop": hadoop_jars() / "*"}
    for name, path in jars.items():
        (partial / f"{name}.jars").write_text(f"{path}\n")

    use(partial)
    with Lab([LabNode(4096, 4)]) as lab:
        subprocess.run([sys.executable, "-c", JOB], env=lab.spark_env(), cwd=lab.folder, check=True)
        lab.admin("-refreshQueues")
        lab.get("scheduler")

    dumps = [_dump(java, partial, name, path) for name, path in jars.items()]
    if sum(abs(dump.wait()) for dump in dumps):
        sys.exit(f"Java could not archive the classes; see {partial}/*.log")
    partial.rename(HOME)


def _dump(java, folder, name, jars):
    """Each JVM numbers its classes in its own way, and one that was killed leaves half a line."""
    lines = [line for each in folder.glob(f"{name}.*.classes") for line in each.read_text().split("\n")[:-1]]
    classes = dict.fromkeys(re.sub(r" id: \d+$", "", line) for line in lines if " source: " not in line)
    (listed := folder / f"{name}.list").write_text("\n".join(classes) + "\n")
    options = ["-Xshare:dump", f"-XX:SharedClassListFile={listed}", f"-XX:SharedArchiveFile={folder / name}.jsa"]
    with (folder / f"{name}.log").open("w") as log:
        return subprocess.Popen([java, *options, "-XX:+UseSerialGC", "-Xmx1g", "-cp", jars], stdout=log, stderr=log)


if __name__ == "__main__":
    main()
