"""The widget's JavaScript with Vega inside, and the chart specs. Both take seconds to build, so they are cached."""

import contextlib
import functools
import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata, resources
from typing import Any

import platformdirs

from tuning_assistant.errors import TuningError

_PACKAGE = resources.files("tuning_assistant")


def stylesheet() -> str:
    return _source("dashboard", "widget.css")


@functools.cache
def assets() -> tuple[str, dict[str, Any]]:
    """Return the script and the chart specs. What is not cached is built side by side."""
    with ThreadPoolExecutor(1) as pool:
        script = pool.submit(_cached, "widget.js", _source("dashboard", "widget.js"), _bundled)
        specs = _cached("charts.json", _source("render", "charts.py"), _built_specs)
        return script.result(), json.loads(specs)


def _bundled(source: str) -> str:
    """vl-convert holds the GIL while it works, so it gets a process of its own."""
    program = "import sys, vl_convert; sys.stdout.write(vl_convert.javascript_bundle(sys.stdin.read()))"
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "PYTHONIOENCODING": "utf-8"}
    done = subprocess.run([sys.executable, "-c", program], input=source, capture_output=True, encoding="utf-8", env=env)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise TuningError(f"vl-convert-python could not build the charts' JavaScript: {cause}")
    return done.stdout


def _built_specs(_: str) -> str:
    from tuning_assistant.render import charts  # imports Altair, which alone takes over a second

    return json.dumps(charts.specs())


def _source(folder: str, name: str) -> str:
    return _PACKAGE.joinpath(folder).joinpath(name).read_text(encoding="utf-8")


def _cached(name: str, source: str, build: Callable[[str], str]) -> str:
    inputs = [source, metadata.version("altair"), metadata.version("vl-convert-python")]
    digest = hashlib.sha256("\n".join(inputs).encode()).hexdigest()[:16]
    path = platformdirs.user_cache_path("tuning-assistant") / f"{digest}-{name}"
    with contextlib.suppress(OSError):
        return path.read_text(encoding="utf-8")
    text = build(source)
    with contextlib.suppress(OSError):  # a read-only home costs only time
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    return text
