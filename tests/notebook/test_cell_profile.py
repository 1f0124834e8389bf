"""How %%tune runs its cell. tests/live has what it then shows of Spark's work."""

import asyncio
import contextlib

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from tuning_assistant.errors import SourceError
from tuning_assistant.notebook.cell_profile import CellProfile
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.workload import Job, Workload
from tuning_assistant.sources.session.reader import Where, with_error


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setattr("tuning_assistant.sources.session.reader.active_session", lambda: None)
    for name in ("HADOOP_CONF_DIR", "YARN_CONF_DIR", "SPARK_CONF_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    shell = InteractiveShell(ipython_dir=str(tmp_path), config=Config({"HistoryManager": {"enabled": False}}))
    yield shell
    shell.restore_sys_module_state()


@pytest.fixture
def run(shell):
    return lambda cell: CellProfile(shell, cell, Where()).run()


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ("x = 3\nx", 3),
        ("x = 3; x", 3),
        ("3;", None),
        ("3; # comment", None),
        ("3;\n# comment\n\n", None),
        ("3 # comment;", 3),
        ("';'", ";"),
        ("x = 3", None),
        ("# only a comment", None),
        ("async def later():\n    await later()\n3", 3),
    ],
)
def test_the_last_value_is_shown_unless_a_semicolon_follows(run, cell, shown):
    assert run(cell) == shown


def test_a_cell_may_await(shell):
    profile = CellProfile(
        shell, "import asyncio\nx = await asyncio.sleep(0, 2)\nawait asyncio.sleep(0, x + 1)", Where()
    )
    assert asyncio.run(profile.run_awaiting()) == 3


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [
        ("", "finished"),
        ("1 / 0", "failed"),
        ("raise KeyboardInterrupt", "interrupted"),
        ("try:\n    raise KeyboardInterrupt\nfinally:\n    1 / 0", "interrupted"),
    ],
)
def test_the_snapshot_says_how_long_the_cell_ran_and_how_it_ended(shell, ending, outcome):
    profile = CellProfile(shell, f"import time\ntime.sleep(0.02)\n{ending}", Where())
    with contextlib.suppress(ZeroDivisionError, KeyboardInterrupt):
        profile.run()
    run = profile.snapshot().cell
    assert (run.outcome, run.job_seconds) == (outcome, None)
    assert run.seconds >= 0.02


@pytest.mark.parametrize(("first", "is_failure"), [("KeyboardInterrupt", False), ("ValueError", True)])
def test_what_py4j_raises_over_an_interrupt_is_no_failure(first, is_failure):
    with pytest.raises(OSError) as raised:
        exec(f"try:\n    raise {first}\nfinally:\n    raise OSError('reentrant call')", {"__name__": "py4j.a"})
    assert bool(with_error(Snapshot(source="session", conf={}), raised.value, None).messages) == is_failure


def test_no_secret_is_kept_from_a_driver_that_died(shell, monkeypatch):
    def has_gone(*_):
        raise SourceError("The driver has gone.")

    work = Workload(jobs=(Job(id=0, name="load Planted-1", started_at=2**42),))
    seen = Snapshot(source="session", conf={"spark.my.password": "Planted-1"}, workload=work, has_ended=True)
    monkeypatch.setattr("tuning_assistant.sources.session.reader._read", has_gone)
    monkeypatch.setattr("tuning_assistant.sources.session.watching.Watcher.last_seen", lambda _: seen)
    profile = CellProfile(
        shell, "exec('raise OSError(\"No file /data/Planted-1/x\")', {'__name__': 'py4j.a'})", Where()
    )
    with pytest.raises(OSError, match="Planted"):
        profile.run()
    assert profile.snapshot().messages and "Planted" not in repr(profile.snapshot())
