import os
from pathlib import Path

import nbformat

from tests.lab.notebook import Kernel

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def code_cells(name):
    return [cell.source for cell in nbformat.read(NOTEBOOKS / name, 4).cells if cell.cell_type == "code"]


def test_the_quick_start_runs_and_inserts_a_cell(tmp_path):
    inserted = []
    with Kernel(tmp_path, os.environ) as kernel:
        for cell in code_cells("quick-start.ipynb"):
            kernel.run(cell)
            inserted += filter(None, [kernel.next_cell])
    assert len(inserted) == 1
    assert "SparkSession.builder" in inserted[0]
