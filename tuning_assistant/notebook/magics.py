"""The magics. They parse arguments and call the API, which they import only when first run."""

import argparse
import ast
import contextlib
import functools
import shlex
from collections.abc import Awaitable, Iterator
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NoReturn

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, line_cell_magic, line_magic, magics_class
from IPython.display import display
from traitlets import Dict, Float, Unicode, Union, observe

from tuning_assistant.arguments import (
    SOURCE_HELP,
    add_source_options,
    add_survey_options,
    allow,
    open_source,
    open_survey,
)
from tuning_assistant.errors import TuningError
from tuning_assistant.sources.session import lines

if TYPE_CHECKING:
    from tuning_assistant.notebook.runs import Runs
    from tuning_assistant.sources.session.reader import Where


class _Parser(argparse.ArgumentParser):
    def __init__(self, name: str, description: str) -> None:
        super().__init__(name, description=description, add_help=False, allow_abbrev=False)
        self.add_argument("-h", "--help", action="store_true", help="show this help")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")

    def parse_line(self, line: str) -> argparse.Namespace | None:
        """Return the arguments, or None once the help has been printed."""
        try:
            words = list(takewhile(lambda word: not word.startswith("#"), shlex.split(line)))
        except ValueError as error:
            self.error(str(error))
        arguments = self.parse_args(words)
        if arguments.help:
            self.print_help()
        return None if arguments.help else arguments


_TUNE = _Parser(
    "%tune",
    "Open the dashboard for the running Spark session, or for SOURCE. "
    "As %%tune, run the cell and open it for its jobs. As %%tune NAME, also keep the run for ta.history(NAME).",
)
_TUNE.add_argument("source", nargs="?", metavar="SOURCE", help=SOURCE_HELP)
_TUNE.add_argument("--folder", help="with %%%%tune NAME: where to keep the runs")
_TUNE.add_argument(
    "--survey", action="store_true", help="survey a queue: SOURCE is a folder of logs or a History Server"
)
add_source_options(_TUNE)
add_survey_options(_TUNE)

_EXPORT = _Parser("%tune_export", "Insert the plan on screen as the next cell.")
_EXPORT.add_argument(
    "format",
    nargs="?",
    metavar="FORMAT",
    help=(
        "builder, snippet, json, spark-submit, spark-defaults, gcloud, configure, kyuubi or admin; by "
        "default the one on screen"
    ),
)

_EXPLAIN = _Parser(
    "%%tune_explain",
    "Find what is wrong in the log lines, command, code or configuration pasted below, or in the "
    "output of df.explain(). Nothing in it is run.",
)
_EXPLAIN.add_argument("--dashboard", action="store_true", help="also open the dashboard on the pasted settings")


@magics_class
class TuningMagics(Magics):
    """Settings go through `%config TuningMagics.resource_manager = "http://master:8088"`."""

    resource_manager = Unicode(help="The ResourceManager's address, if the session's own is wrong.").tag(config=True)
    spark_ui = Unicode(help="The Spark UI's address, which a Spark Connect session does not tell.").tag(config=True)
    ca_bundle = Unicode(help="A PEM file with the authority that signed the cluster's certificates.").tag(config=True)
    prices = Union(
        [Float(), Unicode(), Dict()], default_value="", help="What a worker costs, as ta.attach takes it."
    ).tag(config=True)
    history_folder = Unicode(help="Where %%tune NAME keeps its runs, and ta.history looks.").tag(config=True)

    @observe("history_folder")
    def _move_history(self, change: Any) -> None:
        from tuning_assistant.store import history

        history.configured_folder = change.new or None

    @functools.cached_property
    def runs(self) -> "Runs":
        from tuning_assistant.notebook.runs import Runs

        return Runs(self.shell)

    @line_cell_magic
    def tune(self, line: str, cell: str | None = None) -> Awaitable[None] | None:
        if (arguments := _TUNE.parse_line(line)) is None:
            return None
        from tuning_assistant import api
        from tuning_assistant.sources.session.reader import Where

        # The command line takes these as options. A magic takes them from %config, though --prices wins.
        arguments.resource_manager, arguments.ca_bundle = self.resource_manager or None, self.ca_bundle or None
        arguments.prices = arguments.prices or self.prices or None
        where = Where(arguments.resource_manager, arguments.ca_bundle, self.spark_ui or None, arguments.prices)
        with _as_usage_error():
            if arguments.folder and not (cell is not None and arguments.source):
                raise TuningError("--folder goes only with %%tune NAME.")
            if cell is None and arguments.survey:
                display(open_survey([arguments.source] if arguments.source else [], arguments).dashboard())
                return None
            if cell is None:
                self.runs.show(open_source(arguments.source, arguments) or api.attach(**where._asdict()))
                return None
            allow(arguments, "%%tune")
            from tuning_assistant.store.history import folder_of

            folder = arguments.source and folder_of(arguments.source, arguments.folder)
        if _awaits(self.shell, cell):
            return self._profile_awaiting(cell, where, folder)
        with self.runs.profiled(cell, where, folder) as profile:
            _show(profile.run())
        return None

    @line_magic
    def tune_export(self, line: str) -> None:
        if (arguments := _EXPORT.parse_line(line)) is None:
            return
        with _as_usage_error():
            self.runs.export(arguments.format)

    @cell_magic
    def tune_explain(self, line: str, cell: str) -> None:
        from tuning_assistant import api

        if (arguments := _EXPLAIN.parse_line(line)) is None:
            return
        with _as_usage_error():
            explanation = api.explain(cell)
            display(explanation)
            if arguments.dashboard:
                self.runs.show(explanation._tuner())

    tune.__doc__, tune_export.__doc__ = _TUNE.format_help(), _EXPORT.format_help()
    tune_explain.__doc__ = _EXPLAIN.format_help()

    async def _profile_awaiting(self, cell: str, where: "Where", folder: str | None) -> None:
        with self.runs.profiled(cell, where, folder) as profile:
            _show(await profile.run_awaiting())

    def with_await(self, cell_lines: list[str]) -> list[str]:
        """IPython awaits only what a cell's own text awaits, so put `await` before a `%%tune` cell that needs it."""
        if len(cell_lines) == 1 and cell_lines[0].startswith("get_ipython().run_cell_magic('tune', "):
            _, line, cell = ast.literal_eval(cell_lines[0].removeprefix("get_ipython().run_cell_magic"))
            if not {"-h", "--help"} & {*line.split()} and _awaits(self.shell, cell):
                return [f"await {cell_lines[0]}"]
        return cell_lines


def _awaits(shell: Any, cell: str) -> bool:
    return ("await" in cell or "async" in cell) and bool(
        shell.should_run_async(cell, transformed_cell=shell.transform_cell(cell))
    )


def _show(value: object) -> None:
    if value is not None:
        display(value)


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except TuningError as error:
        raise UsageError(str(error)) from None


def register(shell: Any) -> None:
    shell.register_magics(magics := TuningMagics(shell))
    shell.input_transformers_post.append(magics.with_await)
    lines.recorder = lines.Recorder(shell)
    shell.events.register("pre_run_cell", lines.recorder.cell_began)
    shell.events.register("post_run_cell", lines.recorder.cell_ended)


def unregister(shell: Any) -> None:
    magics = shell.magics_manager.registry.pop(TuningMagics.__name__)
    if "runs" in vars(magics):
        magics.runs.close()
    shell.input_transformers_post.remove(magics.with_await)
    if recorder := lines.recorder:
        recorder.cell_ended()
        shell.events.unregister("pre_run_cell", recorder.cell_began)
        shell.events.unregister("post_run_cell", recorder.cell_ended)
        lines.recorder = None
    shell.configurables.remove(magics)
    for kind, names in magics.magics.items():
        for name in names:
            shell.magics_manager.magics[kind].pop(name, None)
