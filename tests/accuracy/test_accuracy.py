"""The committed recordings of real runs, replayed.

The limits are the project's targets, except for CPU-bound work, which misses its own (docs/runtime.md) and is only
held to where it stands.
"""

import pytest

from tests.accuracy import recordings
from tests.accuracy.evaluate import GROUPS, summary, trials


@pytest.fixture(scope="module", params=["live", "log"])
def figures(request):
    developed = [trial for trial in trials(recordings.load(), request.param) if not trial.case.held_out]
    groups = {name.strip(): list(filter(belongs, developed)) for name, belongs in GROUPS.items()}
    return {name: summary(chosen) for name, chosen in groups.items() if chosen}


@pytest.mark.parametrize(
    ("group", "median", "p90"),
    [
        ("slots, waiting", 0.03, 0.10),
        ("slots, CPU-bound", 0.20, 0.70),
        ("partitions", 0.15, 0.30),
        ("dynamic allocation", 0.15, 0.30),
    ],
)
def test_errors(figures, group, median, p90):
    assert figures[group]["median"] <= median
    assert figures[group]["p90"] <= p90


def test_the_range_is_narrow_and_holds_the_truth(figures):
    assert figures["all"]["in range"] >= 0.85
    assert figures["all"]["range"] <= 0.25


def test_it_beats_dividing_task_time_by_slots(figures):
    assert figures["skewed and concurrent"]["median"] < figures["skewed and concurrent"]["baseline"]
