"""Cloud machines by name, and the part of each that Dataproc or EMR gives to YARN."""

import re
from typing import NamedTuple

from tuning_assistant.errors import SettingError

# GiB for each vCPU of a standard, a highmem and a highcpu machine. Families that are not listed have 4, 8 and 1.
_GOOGLE_GIB = {"n1": (3.75, 6.5, 0.9), "c4": (3.75, 7.75, 2.0), "c4d": (3.875, 7.875, 1.875)} | dict.fromkeys(
    ("n4", "n4d", "n4a", "c2d", "c3", "c3d", "c4a"), (4.0, 8.0, 2.0)
)
_GOOGLE_FAMILIES = (*_GOOGLE_GIB, "e2", "n2", "n2d", "c2", "t2a", "t2d", "g2")
_KINDS = ("standard", "highmem", "highcpu")
# Dataproc does not take n1-standard-1. The other types with one vCPU are the Tau and Arm ones.
_VCPUS = r"(?:(?<=t2[ad]-standard-)|(?<=[cn]4a-standard-)|(?<=[cn]4a-high...-))1|(?!0)[0-9]{0,2}[02468]"
_GOOGLE = re.compile(rf"({'|'.join(_GOOGLE_FAMILIES)})-({'|'.join(_KINDS)})-({_VCPUS})(?:-lssd)?")
_CUSTOM = re.compile(r"(?:[a-z0-9]{2,3}-)?custom-([1-9][0-9]{0,2})-([0-9]{4,7})(?:-ext)?")
_AMAZON = re.compile(r"([mrc])([5-8])[a-z]{0,3}(?:-flex)?\.([1-9][0-9]?)?xlarge")
_AMAZON_GIB = {"m": 4, "r": 8, "c": 2}
_COUNTED_IN_FULL = ("m5", "m5a", "m5d", "r5", "r5a", "r5d", "c5", "c5d")  # of the others, EMR counts 61 GiB in 64
# Where the table on EMR's page "Task configuration" departs from the rule.
_AMAZON_YARN_MB = {
    "c5a.12xlarge": 90112,
    "m5zn.xlarge": 11520,
    "r5ad.16xlarge": 499712,
    **dict.fromkeys(("r6i.32xlarge", "r7iz.32xlarge"), 964608),
    **{f"{family}.12xlarge": 181248 for family in ("m6g", "m6gd", "m6i", "m6in", "m7i", "m8g")},
}


class Machine(NamedTuple):
    name: str
    vcores: int
    yarn_mb: int
    family: str  # "n2", "m5"
    memory_gib: float
    is_amazon: bool = False


def machine(name: str) -> Machine:
    """The shares are fitted to published clusters, so a real cluster's own yarn-site.xml outranks them."""
    short = name.strip().lower().rpartition("/")[2]  # gcloud may print a machine type as an address
    if match := _GOOGLE.fullmatch(short):
        gib = _GOOGLE_GIB.get(match[1], (4, 8, 1))[_KINDS.index(match[2])]
        gib = 59 / 30 if short.startswith("c3d-highcpu") and int(match[3]) >= 30 else gib
        total_gib = 864 if short == "n2-highmem-128" else int(match[3]) * gib
        total_gib = int(total_gib) if match[1] in ("c4", "c4d") else total_gib  # the small ones are rounded down
        return _on_dataproc(short, int(match[3]), total_gib * 1024, match[1])
    if match := _CUSTOM.fullmatch(short):
        return _on_dataproc(short, int(match[1]), int(match[2]), short.partition("custom")[0].rstrip("-") or "n1")
    if match := _AMAZON.fullmatch(short):
        return _on_emr(short, 4 * int(match[3] or 1), _AMAZON_GIB[match[1]])
    raise SettingError(
        f"{name!r:.60} is not a machine type that is known here. Write one such as n2-standard-8 or m5.2xlarge, "
        "or give the vcores and the MiB that YARN has on each worker."
    )


def _on_dataproc(name: str, vcores: int, memory_mb: float, family: str) -> Machine:
    """Dataproc keeps a tenth and 1,200 MiB for the system, rounded up to a multiple of 8, and at most a fifth."""
    yarn_mb = max(int(0.9 * memory_mb - 1200) // 8 * 8, round(0.8 * memory_mb))
    return Machine(name, vcores, yarn_mb, family, memory_mb / 1024)


def _on_emr(name: str, vcores: int, gib_each: int) -> Machine:
    """EMR keeps a quarter back, at least 2 GiB and at most 8."""
    family = name.partition(".")[0]
    memory_mb = vcores * gib_each * (1024 if family in _COUNTED_IN_FULL else 976)
    if family == "c5n":
        memory_mb = vcores * 2688 if vcores < 36 else vcores * 1024 * 8 // 3
    elif memory_mb == 7808:
        memory_mb = 7680
    yarn_mb = _AMAZON_YARN_MB.get(name, memory_mb - min(max(memory_mb // 4, 2048), 8192))
    return Machine(name, vcores, yarn_mb, family, memory_mb / 1024, is_amazon=True)
