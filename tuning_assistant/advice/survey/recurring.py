"""Which applications are runs of one job."""

import re
from collections import Counter
from collections.abc import Sequence

from tuning_assistant.analysis.queue_use import Surveyed
from tuning_assistant.analysis.same_work import SHELL_NAME
from tuning_assistant.privacy.secrets import HIDDEN
from tuning_assistant.snapshot.summary import overlap

_SCHEDULED = re.compile(r"dag|task|job|flow|pipeline|azkaban", re.I)
_PER_RUN = re.compile(r"dataproc_|livy-|oozie-|.*(run_?id|try_?number|exec_?id|execution|logical_?date)", re.I)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?"
# A UUID, a date with its time, a long hexadecimal id, and a number that is long or stands at the end by itself.
_VARYING = re.compile(
    r"[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}"
    r"|\d{4}[-_/.]?\d\d[-_/.]?\d\d(?:[T _-]\d\d(?:[:_.-]?\d\d){0,2}(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?(?!\d))?\d*"
    rf"|\d\d?[-_/. ](?:\d\d?|{_MONTH})[-_/. ]\d{{2,4}}|\d{{4}}-\d\d(?!\d)"
    rf"|(?<![a-z]){_MONTH}[-_ .]?\d\d?(?![a-z0-9])"
    r"|(?<![a-z0-9])(?=[a-f]*\d)[0-9a-f]{7,}(?![a-z0-9])|\d{3,}|(?<=[\W_])[\d?]+$",
    re.I,
)
_SAME_SHAPE = 0.6


def plain_name(name: str) -> str:
    """Return a name without its dates and ids."""
    plain = re.sub(r"[(\[][\W_]*[)\]]|[-_ .:#/=]+(?=[)\]])", "", _VARYING.sub("", name[:300]))
    return re.sub(r"([^\w()\[\]]|_)(?:[^\w()\[\]]|_)+", r"\1", plain).strip(" -_.:#/=")


def grouped(apps: Sequence[Surveyed]) -> dict[str, list[Surveyed]]:
    """Return the runs of each job, by a name that no other job has."""
    by_name: dict[tuple[str, str], list[Surveyed]] = {}
    for app in apps:
        by_name.setdefault(_name(app), []).append(app)
    users, jobs = Counter(name for name, _ in by_name), dict[str, list[Surveyed]]()
    for (name, user), runs in by_name.items():
        name = f"{name} ({user})" if users[name] > 1 and user else name
        for number, same in enumerate(_by_shape(runs), 1):
            jobs.setdefault(name if number == 1 else f"{name} (plan {number})", []).extend(same)
    return jobs


def is_interactive(app: Surveyed) -> bool:
    """A notebook with a date or an id in its name was run by a scheduler."""
    name = app.summary.name
    return bool(SHELL_NAME.match(name)) or (app.digest.is_notebook and plain_name(name) == name)


def _name(app: Surveyed) -> tuple[str, str]:
    """A scheduler's tag names a job whoever runs it. Each notebook is a job of its own, since they share names."""
    name, user = app.summary.name, app.summary.user or ""
    lowered = map(str.lower, app.digest.tags)  # as YARN lists them
    if tags := sorted(plain_name(tag) for tag in lowered if _SCHEDULED.search(tag) and not _PER_RUN.match(tag)):
        return " ".join(tags), ""
    if is_interactive(app) or name == HIDDEN:
        return f"{name or 'notebook'} {app.id.rpartition('/')[2].removeprefix('application_')}", ""
    return plain_name(name) or "unnamed", user


def _by_shape(runs: Sequence[Surveyed]) -> list[list[Surveyed]]:
    """A name such as main.py stands for many jobs, which their plans tell apart."""
    shapes = Counter(run.summary.shape for run in runs)
    leaders, places = list[tuple[int, ...]](), dict[tuple[int, ...], int]()
    for shape in sorted(shapes, key=lambda each: (not each, -shapes[each], -len(each))):
        alike = (at for at, leader in enumerate(leaders[:200]) if overlap(shape, leader) >= _SAME_SHAPE)
        places[shape] = next(alike, len(leaders))
        leaders += [shape] * (places[shape] == len(leaders))
    groups: list[list[Surveyed]] = [[] for _ in leaders]
    for run in runs:
        groups[places[run.summary.shape]].append(run)
    return groups
