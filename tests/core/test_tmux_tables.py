"""contracts/tmux-tables.toml has a row for each option of tmux, and names only what exists."""

import os
import re
import subprocess
import tempfile
from fnmatch import fnmatchcase

import pytest

from harness.adapters.ports import find_port
from harness.contract.scenarios import all_scenarios
from harness.contract.worlds import values, worlds
from harness.model.ports import DEFAULT_TMUX, Target
from harness.sandbox.choose import backend_named
from harness.support.files import read_toml
from harness.support.paths import CONTRACTS
from harness.support.progress import silent

TABLES = read_toml(CONTRACTS / "tmux-tables.toml")
# The keys by which a row of each table says what it is about.
SUBJECTS = {
    "options": {"names"},
    "targets": {"rule"},
    "characters": {"text", "rule"},
    "controls": {"names", "rule"},
}
COVERS = {"worlds", "values", "scenarios"}


def named_under(key):
    names = set()
    for rows in TABLES.values():
        for row in rows:
            names.update(row.get(key, []))
    return names


def options_of_tmux():
    target = Target(find_port("reference"))
    tmux = backend_named("none").prepare(target, DEFAULT_TMUX, silent).tools.tmux
    # With no session, this tmux exits by itself.
    words = ["start-server"]
    for flags in ("-s", "-gH", "-gwH"):
        words += [";", "show-options", flags]
    with tempfile.TemporaryDirectory() as home:  # short, since it holds a socket
        env = {"HOME": home, "TMUX_TMPDIR": home, "PATH": os.defpath, "LANG": "C.UTF-8"}
        printed = subprocess.check_output([tmux, "-f", os.devnull, *words], env=env, timeout=30)
    return set(re.findall(r"^[\w-]+", printed.decode(), re.M))


def rows_for(option):
    found = []
    for row in TABLES["options"]:
        if any(fnmatchcase(option, name) for name in row["names"]):
            found.append(row)
    return found


def test_each_option_of_the_default_tmux_has_one_row():
    options = options_of_tmux()
    assert {"buffer-limit", "base-index", "window-size", "after-new-window"} <= options
    assert [option for option in sorted(options) if len(rows_for(option)) != 1] == []


@pytest.mark.parametrize("table", SUBJECTS)
def test_each_row_is_covered_or_says_why_not(table):
    for row in TABLES[table]:
        assert SUBJECTS[table] <= row.keys(), row
        answers = row.keys() - SUBJECTS[table] - {"note"}
        assert answers, row
        assert answers == {"cannot_matter"} or answers <= COVERS | {"untried"}, row
        assert all(row.values()), row


def test_every_world_value_and_scenario_that_is_named_exists():
    assert named_under("worlds") - worlds().keys() == set()
    assert named_under("values") - values().keys() == set()
    assert named_under("scenarios") - all_scenarios().keys() == set()


def test_each_world_from_the_tables_has_a_row_and_a_trap():
    for name in read_toml(CONTRACTS / "tmux-worlds.toml")["worlds"]:
        assert name in named_under("worlds")
        assert worlds()[name].trap, name
