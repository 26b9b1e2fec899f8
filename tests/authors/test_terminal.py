import io
import re
from pathlib import Path

import pytest
from rich.console import Console

from harness.report.terminal import show_findings, show_verdict
from harness.runs.load import load_run

RUN = Path(__file__).parents[1] / "fixtures/released/e923783/explored"


def shown(**options):
    out = Console(file=io.StringIO(), markup=False, soft_wrap=True, color_system=None, **options)
    show_findings(load_run(RUN), out, Path("reports/a folder"))
    show_verdict(load_run(RUN), out)
    return out.file.getvalue()


@pytest.mark.parametrize("width", [30, 50, 80])
def test_no_word_or_command_is_split(width):
    piped, narrow = shown(), shown(force_terminal=True, width=width)
    assert narrow != piped
    assert narrow.split() == piped.split()
    assert re.search(r"`conform explain \S+ --run 'reports/a folder'`", narrow)
