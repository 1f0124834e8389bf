import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas
import pytest
from msgspec.structs import replace

import tuning_assistant as ta
from tools.accuracy.real import recordings
from tools.accuracy.real.scoring import tuner_of
from tuning_assistant.advice.summary import summarise
from tuning_assistant.snapshot.summary import RunSummary
from tuning_assistant.store import history

RUN = RunSummary(app_id="a", started_at=10**12, seconds=10, job_seconds=9, slots=8, others_share=0.1)


def kept(folder, *runs):
    for number, run in enumerate(runs):
        history.add(history.folder_of("nightly", folder), replace(run, started_at=10**12 + number))
    return ta.history("nightly", folder)


def test_format_1_opens_whole(tmp_path):
    (tmp_path / "nightly").mkdir()
    shutil.copy(saved := Path(__file__).parent / "runs" / "1.json", tmp_path / "nightly")
    (run,), skipped = history.recall(str(tmp_path / "nightly"))
    history.add(str(tmp_path / "again"), run)
    assert not skipped and next((tmp_path / "again").iterdir()).read_text() == saved.read_text()


@pytest.mark.parametrize("folder", [None, "memory://histories"])
def test_writers_at_once_lose_nothing(tmp_path, folder):
    place = history.folder_of("nightly", folder or tmp_path)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: history.add(place, replace(RUN, app_id=str(number))), range(24)))
    assert len(ta.history("nightly", folder or tmp_path)) == 24


def test_a_damaged_file_costs_only_itself(tmp_path, capsys):
    kept(tmp_path, RUN, RUN)
    whole = next((tmp_path / "nightly").iterdir()).read_bytes()
    bad = [
        b"",
        whole[:40],
        b"\xff\x00",
        b"[1]",
        whole.replace(b'"version":1', b'"version":9'),
        whole.replace(b":10000", b":910000000"),
    ]
    for number, content in enumerate(bad):
        (tmp_path / "nightly" / f"bad-{number}.json").write_bytes(content)
    assert len(ta.history("nightly", tmp_path)) == 2 and capsys.readouterr().err.count("Left out") == len(bad)


@pytest.mark.parametrize(
    ("configuration", "words"),
    [
        ("4x-data", "4.0 times as many rows"),
        ("no-broadcast", "is now a SortMergeJoin, and was a BroadcastHashJoin"),
        ("fixed-1000", "spark.sql.shuffle.partitions=1000"),
        ("1-slot", "It got 1 slot"),
    ],
)
def test_a_real_slower_run_is_explained(tmp_path, configuration, words):
    runs = {run.configuration: run for run in recordings.load() if run.query == "tpch-3"}
    why = kept(tmp_path, *(summarise(tuner_of(runs[name])._predictor) for name in ("default", configuration))).why[1]
    assert "times slower" in why and words in why


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ({"input_rows": 1000}, {"input_rows": 1103}, "1.1 times as many rows."),
        *(
            (
                {"input_rows": 9010, "table_rows": {"mon": 9000, "shops": 10}},
                {"input_rows": rows, "table_rows": tables},
                words,
            )
            for rows, tables, words in (
                (27_010, {"tue": 27_000, "shops": 10}, "3.0 times as many rows of tue."),
                (27_005, {"mon": 27_000, "shops": 5}, "3.0 times as many rows of mon."),
                (18_005, {"mon": 9000, "shops": 5}, "2.0 times as many rows."),
            )
        ),
        ({"input_rows": 9, "input_bytes": 10}, {"input_rows": 9, "input_bytes": 100}, "10.0 times as many bytes"),
        ({"seconds": 60, "warm_up_seconds": 0}, {"warm_up_seconds": 9}, "faster. It spent 50"),
        ({"seconds": 15, "task_seconds": 50}, {"task_seconds": 150}, "slower. It read as much"),
        ({}, {"input_rows": 9}, "the run before read none"),
        ({"task_seconds": 50}, {"task_seconds": 150}, "the tasks themselves ran slower"),
        ({"task_seconds": 50}, {"task_seconds": 50}, "one slow task or a wait"),
        ({}, {"job_seconds": 0, "is_unread": True}, "could not be read"),
    ],
)
def test_the_tasks_are_blamed_only_if_they_were_slower(tmp_path, before, after, words):
    slower = replace(RUN, seconds=30, job_seconds=29)
    assert words in kept(tmp_path, replace(RUN, **before), replace(slower, **after)).why[1]


def test_a_busier_queue_is_told_and_a_failed_run_is_no_baseline(tmp_path):
    table = kept(
        tmp_path,
        RUN,
        replace(RUN, seconds=1, outcome="failed"),
        replace(RUN, seconds=30, job_seconds=29, slots=2, others_share=0.8),
    )
    assert table.why[1] == "It failed." and table.why[2].startswith(
        "3.0 times slower. The queue was busier: others held 80%"
    )
    assert isinstance(table, pandas.DataFrame) and "<svg" in table._repr_html_()


@pytest.mark.parametrize("name", ["", "../up", "a/b", ".hidden", "a b", 7])
def test_a_name_cannot_leave_the_folder(tmp_path, name):
    with pytest.raises(ta.TuningError, match="cannot name a run"):
        ta.history(name, tmp_path)


def test_a_name_without_runs_says_how_to_add_one(tmp_path):
    assert "%%tune nightly" in ta.history("nightly", tmp_path)._repr_html_()
