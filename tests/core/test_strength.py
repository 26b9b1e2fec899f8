"""The yardstick itself: its mutants, its interval, and a hunt on the real port."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from bench.strength.operators import apply, mutants_in
from bench.strength.report import interval
from bench.strength.set_aside import reasons_for

ROOT = Path(__file__).parents[2]
SOURCE = """
def clamp(size, pane):
    if size > 0 and pane.is_wide:
        size = size + 1
    return resize(pane.width, to=size, quietly=True)
"""


def test_every_operator_makes_one_small_change():
    changes = {each.id.split(":")[3]: each.after for each in mutants_in("a.py", ast.parse(SOURCE))}
    assert changes == {
        "negate": "not (size > 0 and pane.is_wide)",
        "and-or": "size > 0 or pane.is_wide",
        "invert": "size <= 0",
        "boundary": "size >= 0",
        "add-one": "2",
        "plus-minus": "size - 1",
        "drop-statement": "pass",
        "wrong-field": "pane.is_wide",
        "drop-to": "resize(pane.width, quietly=True)",
        "drop-quietly": "resize(pane.width, to=size)",
        "flip": "False",
    }


def test_each_mutant_gives_other_code_that_compiles():
    mutants = mutants_in("a.py", ast.parse(SOURCE))
    programs = {ast.unparse(ast.parse(SOURCE))}
    for mutant in mutants:
        tree = ast.parse(SOURCE)
        apply([mutant], "a.py", tree)
        programs.add(ast.unparse(ast.parse(ast.unparse(tree))))
    assert len(programs) == len({mutant.id for mutant in mutants}) + 1


def test_the_interval_is_wilsons():
    assert interval(25, 40) == pytest.approx((0.470, 0.758), abs=0.001)
    assert interval(10, 10) == pytest.approx((0.722, 1), abs=0.001)


def test_a_mutant_is_set_aside_by_its_id_or_by_a_glob_and_only_in_its_release():
    source = "\n" * 215 + "def check(x):\n        msg = x\n        raise x\n        x()\n"
    mutants = mutants_in("tools/pane_tools/io.py", ast.parse(source))
    assert {each.line for each in reasons_for(mutants, "0.1.0a22")} == {217, 218}
    assert not reasons_for(mutants, "0.1.0a21")


@pytest.mark.sandbox
@pytest.mark.releases
def test_a_bug_that_a_cell_reaches_is_caught_and_another_survives():
    kills_nothing = "tools/pane_tools/lifecycle.py:65:4:drop-statement"
    elsewhere = "tools/window_tools.py:342:4:drop-statement"
    words = [
        "--mutant",
        kills_nothing,
        "--mutant",
        elsewhere,
        "--scenario",
        "world/plain.kill_pane",
    ]
    command = [sys.executable, "-m", "bench.strength", *words]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert f"caught     {kills_nothing}: kill.effect in world/plain.kill_pane" in done.stdout
    assert f"SURVIVED   {elsewhere} in kill_window; cells that reach it: 0" in done.stdout
    assert "The run catches 1 of the other 2: 50%" in done.stdout
    assert " of 450 branches" in done.stdout
