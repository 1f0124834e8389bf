"""Read logs on a session's executors, which need not have this package."""

import io
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from tuning_assistant.api.survey.reading import Task
from tuning_assistant.errors import TuningError
from tuning_assistant.sources.io.files import FILE_SYSTEMS
from tuning_assistant.store.digests import release

# What reading a log imports. Compiled code cannot be shipped to machines that may differ from this one.
_NEEDED = ("msgspec", "numpy", "cramjam", "requests", "tqdm", "platformdirs", "javaproperties", "jinja2")
_LOGS_PER_TASK = 50


def read_on_executors(spark: Any, tasks: Sequence[Task]) -> Iterator[bytes]:
    if not hasattr(spark, "_jsparkSession"):
        raise TuningError("spark= takes a classic SparkSession. Spark Connect cannot run a function over files.")
    context, schemes = spark.sparkContext, {task.path.partition("://")[0] for task in tasks}
    needed = [
        *_NEEDED,
        *(each for scheme in schemes & FILE_SYSTEMS.keys() for each in ("fsspec", FILE_SYSTEMS[scheme])),
    ]
    package = context.broadcast(_zipped())
    plain = [(task.path, task.changes, task.access.ca_bundle, task.access.user, task.logins) for task in tasks]
    batch = max(context.defaultParallelism, 2) * _LOGS_PER_TASK * 4  # so that progress shows, and is remembered
    try:
        for start in range(0, len(plain), batch):
            part = plain[start : start + batch]
            slices = min(len(part), max(context.defaultParallelism, len(part) // _LOGS_PER_TASK))
            for result in (
                context.parallelize(part, slices).mapPartitions(_reader(package, release(), needed)).collect()
            ):
                if isinstance(result, str):
                    raise TuningError(result)
                yield result
    finally:
        package.destroy()


def _zipped() -> bytes:
    root, content = Path(str(resources.files("tuning_assistant"))), io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in root.rglob("*"):
            if file.is_file() and not {"__pycache__", "demos"} & {*file.relative_to(root).parts}:
                archive.write(file, file.relative_to(root.parent))
    return content.getvalue()


def _reader(package: Any, version: str, needed: Sequence[str]) -> Callable[[Iterable[Any]], Iterator[bytes | str]]:
    """The function is pickled whole, so it may name nothing of this package's until it has unpacked that."""

    def read(tasks: Iterable[Any]) -> Iterator[bytes | str]:
        import importlib.util
        import io
        import os
        import socket
        import sys
        import tempfile
        import zipfile

        lacking = [name for name in needed if not importlib.util.find_spec(name)]
        if sys.version_info < (3, 14) and not (
            importlib.util.find_spec("backports") and importlib.util.find_spec("backports.zstd")
        ):
            lacking.append("backports.zstd")
        if lacking:
            command = f"{sys.executable} -m pip install {' '.join(lacking)}"
            yield f"The executors' Python lacks packages. On every worker, run: {command}"
            return
        if not any(version in folder for folder in sys.path):
            # This is the executor's own scratch folder, which Spark clears.
            scratch = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0] or None
            sys.path.insert(0, tempfile.mkdtemp(prefix=f"tuning-assistant-{version}-", dir=scratch))
            zipfile.ZipFile(io.BytesIO(package.value)).extractall(sys.path[0])
            for name in [name for name in sys.modules if name.partition(".")[0] == "tuning_assistant"]:
                del sys.modules[name]
        from tuning_assistant.api.survey.reading import Task, read_one
        from tuning_assistant.sources.io.http import Access

        for path, changes, ca_bundle, user, logins in tasks:
            if "://" not in path and not os.path.exists(os.path.dirname(path)):  # noqa: PTH110, PTH120
                yield f"{socket.gethostname()} cannot see the logs. Put them in HDFS or a bucket, or leave out spark=."
                return
            yield read_one(Task(path, changes, Access(ca_bundle, user), logins))

    return read
