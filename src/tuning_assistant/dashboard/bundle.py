"""The widget's JavaScript with Vega inside, and the chart specs. Both take seconds to build, so they are cached."""

import contextlib
import functools
import hashlib
import json
import os
from collections.abc import Callable
from importlib import metadata, resources
from typing import Any

import platformdirs

_PACKAGE = resources.files("tuning_assistant")


def stylesheet() -> str:
    return _source("dashboard", "widget.css")


@functools.cache
def script() -> str:
    source = _source("dashboard", "widget.js")

    def build() -> str:
        import vl_convert

        return vl_convert.javascript_bundle(source)

    return _cached("widget.js", source, build)


@functools.cache
def chart_specs() -> dict[str, Any]:
    def build() -> str:
        from tuning_assistant.render import charts  # imports Altair, which alone takes over a second

        return json.dumps(charts.specs())

    specs: dict[str, Any] = json.loads(_cached("charts.json", _source("render", "charts.py"), build))
    return specs


def _source(folder: str, name: str) -> str:
    return _PACKAGE.joinpath(folder).joinpath(name).read_text(encoding="utf-8")


def _cached(name: str, source: str, build: Callable[[], str]) -> str:
    inputs = [source, metadata.version("altair"), metadata.version("vl-convert-python")]
    digest = hashlib.sha256("\n".join(inputs).encode()).hexdigest()[:16]
    path = platformdirs.user_cache_path("tuning-assistant") / f"{digest}-{name}"
    with contextlib.suppress(OSError):
        return path.read_text(encoding="utf-8")
    text = build()
    with contextlib.suppress(OSError):  # a read-only home costs only time
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    return text
