"""What a terminal shows while a run is under way."""

import os
import pty
import re

import pytest

from harness.contract.scenarios import select_scenarios
from harness.model.recording import CellKey
from harness.runs.time_left import TimeLeft
from harness.scheduling.plan import Plan, PlannedCell


def expecting(*groups):
    """A TimeLeft, and the ids of each group of cells. A group is a port, a scenario and a count."""
    scenarios = {each.id: each.data for each in select_scenarios([name for _, name, _ in groups])}
    plan = Plan({}, scenarios, [], fresh=False)
    time_left = TimeLeft()
    ids = []
    for port, name, count in groups:
        key = CellKey(port, "1", "3.6a", "2025-11-25", name)
        cells = [PlannedCell(key, port, repeat) for repeat in range(1, count + 1)]
        for cell in cells:
            time_left.expect(plan, cell)
        ids.append([cell.id for cell in cells])
    return time_left, ids


def test_the_time_left_allows_for_cells_that_run_at_once():
    time_left, (cells,) = expecting(("a", "effect/keys", 100))
    for index, cell in enumerate(cells[:20]):
        assert (time_left.seconds(now=index) is None) == (index < 10)
        time_left.note(cell, seconds=2, now=2 + index // 4 * 2)
    assert time_left.seconds(now=10) == pytest.approx(40)


def test_slow_starts_at_first_do_not_swell_the_time_left():
    time_left, (slow, quick) = expecting(("a", "protocol/catalog", 10), ("a", "effect/keys", 200))
    for index, cell in enumerate(slow, 1):
        time_left.note(cell, seconds=30, now=30 * index)
    for index, cell in enumerate(quick[:100], 1):
        time_left.note(cell, seconds=0.5, now=300 + index / 2)
    assert time_left.seconds(now=350) == pytest.approx(50)


def test_a_ports_first_cells_ending_at_once_do_not_hide_the_time_left():
    time_left, (first, second) = expecting(("a", "effect/keys", 100), ("b", "effect/keys", 105))
    for index, cell in enumerate(first, 1):
        time_left.note(cell, seconds=1, now=index)
    for cell in second[:5]:
        time_left.note(cell, seconds=0.01, now=100)
    assert 80 < time_left.seconds(now=100) < 100


def test_a_terminal_is_told_of_a_new_fault_once_and_before_the_run_ends(conform, fixture_port):
    ours, theirs = pty.openpty()
    words = ("--scenario", "example/borrowed", "--repeat", "11", "--jobs", "1")
    process = conform.start("run", fixture_port("alters-text"), *words, stderr=theirs)
    os.close(theirs)
    shown = b""
    with (
        os.fdopen(ours, "rb", buffering=0) as terminal,
        pytest.raises(OSError),
    ):  # so a terminal ends
        while True:
            shown += terminal.read(4096)
    process.communicate()
    before_second_cell, _, rest = shown.decode().partition("2 of 11 cells done")
    assert re.search(r"New in fixture, example/borrowed: .*text", before_second_cell)
    assert "New in" not in rest
    assert "10 of 11 cells done, under a minute left" in rest
    assert process.returncode == 1
