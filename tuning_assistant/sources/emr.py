"""What EMR sets by default, and the signs of a text that is meant for it."""

import re

from tuning_assistant.snapshot.notes import Note, note
from tuning_assistant.sources.dataproc import Preset
from tuning_assistant.spark.catalog import EMR_FACTOR
from tuning_assistant.yarn_config.settings import CALCULATOR_KEY

CONF = {
    EMR_FACTOR: "0.1875",
    "spark.driver.memory": "2048m",
    "spark.dynamicAllocation.enabled": "true",
    "spark.shuffle.service.enabled": "true",
}
# The keys that each classification's file can give to Spark or to YARN.
_PREFIXES = {
    "yarn-site": "yarn.",
    "core-site": "yarn.",
    "capacity-scheduler": "yarn.scheduler.",
    "spark": "",
    "spark-defaults": "",
    "": "",
}
_NEXT_ENTRY = re.compile(r"\}\s*,\s*\{|\n\s*- ")
_SIGN = re.compile(
    r"\baws emr |command-runner\.jar|\bEmrAddSteps|\baws_emr_cluster\b|\d-amzn-\d"
    r"|(?i:\bclassification\W{1,6}(?:spark|livy|\w+-site|capacity-scheduler))"
)


def is_meant(text: str) -> bool:
    """Whether a text is for EMR on YARN. Serverless and EKS take the same classifications."""
    return bool(_SIGN.search(text)) and not re.search(r"(aws |spark\.)emr-(serverless|containers)", text)


def is_misplaced(key: str, classification: str) -> bool:
    """Whether the file that a classification writes is one in which this key does nothing."""
    # capacity-scheduler.xml is read after yarn-site.xml, and always names a calculator.
    is_overridden = (classification, key) == ("yarn-site", CALCULATOR_KEY)
    return is_overridden or not key.startswith(_PREFIXES.get(classification, ()))


def maximizing(text: str) -> tuple[Note, ...]:
    """Only the classification named spark has this property."""
    files = [(each.start(), each[1]) for each in re.finditer(r"(?i)\bclassification\W{1,6}([\w-]{1,40})", text)]
    found = re.search(r"(?<![\w.])maximizeResourceAllocation\W{1,10}true", text)
    if not files or not found:
        return ()
    # An entry may name its classification before its properties or after them.
    before = [(name, text[at : found.start()]) for at, name in files if at < found.start()][-1:]
    after = [(name, text[found.end() : at]) for at, name in files if at > found.start()][:1]
    own = [name for name, between in (*before, *after) if not _NEXT_ENTRY.search(between)]
    is_read = "spark" in (own[:1] or [name for _, name in files])
    return (note("emr-maximized" if is_read else "emr-not-maximized"),)


def preset(spark_version: str | None) -> Preset:
    """A run on Spark 3.4 had a minimum allocation of 32 MiB, and AWS gives 1 for its latest release."""
    is_older = bool(re.match(r"[12]\.|3\.[0-4]\b", spark_version or ""))
    yarn = {
        "yarn.scheduler.minimum-allocation-mb": "32" if is_older else "1",
        "yarn.scheduler.capacity.maximum-am-resource-percent": "0.5",
    }
    return Preset("", "", yarn, CONF)
