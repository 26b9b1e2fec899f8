"""Each key of the smaller files has a row in the manual, and an example that loads."""

import dataclasses
import re
import shutil
import textwrap
import tomllib
from pathlib import Path

import pytest

from harness.adapters.ports import load_port
from harness.contract.operations import amended
from harness.explore.tables import UserChange, changes
from harness.mutants.habits import _GROUP_SCHEMA, _HABIT_SCHEMA, REFERENCE, Habit, habits_named
from harness.support.files import read_toml
from harness.support.paths import CONTRACTS
from harness.support.schemas import own_schema, validate_part
from harness.transcripts.record.rules import load_rules

DOCS = Path(__file__).parents[2] / "docs"


def section(page, heading):
    """The text under a heading, up to the next one of its level."""
    text = (DOCS / f"{page}.md").read_text()
    return text.partition(f"# {heading}\n")[2].partition("\n## ")[0]


INSTALL = section("installing", "The `[install]` table of port.toml")
STAND_INS = section("recording", "Stand-ins")
EXPLORING = section("explore", "Adding changes and cases")
TMUX_TABLES = section("tmux-tables", "tmux's own tables")
HABITS = section("extending", "Add a fair habit")


def examples_in(text):
    return [textwrap.dedent(each) for each in re.findall(r"```toml\n(.*?)```", text, re.S)]


def files_in(text):
    return [tomllib.loads(example) for example in examples_in(text)]


def tables_under(key, tables):
    """The tables that these hold under the key, such as each `[rules.NAME]` of some files."""
    return [inner for table in tables for inner in table.get(key, {}).values()]


def cases_in(files):
    return [case for cases in tables_under("cases", files) for case in cases.values()]


def rows_in(files):
    return [row for file in files for rows in file.values() for row in rows]


def keys_of(tables):
    return {key for table in tables for key in table}


def keys_with_a_row(text):
    """For each table of keys in the text, the keys whose row has a type and a default."""
    found = []
    for table in re.findall(r"^\| Key \| Type \| Default .*\n.*\n((?:\|.*\n)+)", text, re.M):
        found.append(set(re.findall(r"^\| `(\w+)` \| [^|]+ \| [^|]+ \| ", table, re.M)))
    return found


@pytest.mark.parametrize("example", examples_in(INSTALL), ids=lambda each: each.split('"')[1])
def test_each_example_of_install_loads(example, tmp_path):
    shutil.copytree(REFERENCE / "surfaces", tmp_path / "surfaces")
    (tmp_path / "port.toml").write_text(f'format = 1\nname = "mine"\n{example}')
    assert load_port(tmp_path).install == tomllib.loads(example)["install"]


def test_each_key_of_install_has_a_row_and_an_example():
    keys = set(own_schema("install")["properties"])
    assert keys_with_a_row(INSTALL) == [keys]
    assert keys_of(file["install"] for file in files_in(INSTALL)) == keys


def test_each_example_of_stand_ins_loads(tmp_path):
    for example in examples_in(STAND_INS):
        (tmp_path / "stand-ins.toml").write_text(example)
        loaded = {rule.name: rule for rule in load_rules(tmp_path).rules}
        for name, entry in tomllib.loads(example)["rules"].items():
            assert loaded[name].says == entry["says"]


def test_each_key_of_stand_ins_has_a_row_and_an_example():
    schema = own_schema("stand-ins")
    of_a_file = set(schema["properties"])
    of_a_rule = set(schema["$defs"]["rule"]["properties"])
    assert keys_with_a_row(STAND_INS) == [of_a_file, of_a_rule]
    assert keys_of(files_in(STAND_INS)) == of_a_file
    assert keys_of(tables_under("rules", files_in(STAND_INS))) == of_a_rule


def test_each_example_of_exploring_loads_and_is_in_the_contract():
    path = CONTRACTS / "exploring.toml"
    for file in files_in(EXPLORING):
        assert file.keys() <= {"changes", "cases"}
        for name, entry in file.get("changes", {}).items():
            assert UserChange(name, **entry) == changes()[name]
        for operation, cases in file.get("cases", {}).items():
            for name, case in cases.items():
                assert amended(operation, [case], path).name == operation
                assert case == read_toml(path)["cases"][operation][name]


def test_each_key_of_exploring_has_a_row_and_an_example():
    of_a_change = {field.name for field in dataclasses.fields(UserChange)} - {"name"}
    # A case has no schema, so its keys are those that the contract uses.
    of_a_case = keys_of(cases_in([read_toml(CONTRACTS / "exploring.toml")]))
    assert keys_with_a_row(EXPLORING) == [of_a_change, of_a_case]
    assert keys_of(tables_under("changes", files_in(EXPLORING))) == of_a_change
    assert keys_of(cases_in(files_in(EXPLORING))) == of_a_case


def test_each_example_of_tmux_tables_is_in_the_contract():
    """The product does not read this file. test_tmux_tables.py checks each of its rows."""
    contract = read_toml(CONTRACTS / "tmux-tables.toml")
    for file in files_in(TMUX_TABLES):
        for table, rows in file.items():
            assert [row for row in rows if row not in contract[table]] == []


def test_each_key_of_tmux_tables_has_a_row_and_an_example():
    contract = read_toml(CONTRACTS / "tmux-tables.toml")
    keys = keys_of(rows_in([contract]))
    assert keys_with_a_row(TMUX_TABLES) == [keys]
    assert keys_of(rows_in(files_in(TMUX_TABLES))) == keys
    assert keys_of(files_in(TMUX_TABLES)) == contract.keys()


def test_each_example_habit_loads_and_is_one_of_the_reference_servers():
    for file in files_in(HABITS):
        # An example may leave out the top of its group's file.
        validate_part({"also_plays": ["example/*"]} | file, _GROUP_SCHEMA, DOCS / "extending.md")
        for name, entry in file["habits"].items():
            stated = {"surface": {}, "revision": None, "takes": None} | entry
            assert habits_named([name]) == [Habit(name, **stated)]


def test_each_key_of_habits_has_a_row_and_an_example():
    of_a_habit = set(_HABIT_SCHEMA["properties"])
    of_a_group = set(_GROUP_SCHEMA["properties"])
    assert keys_with_a_row(HABITS) == [of_a_habit, of_a_group]
    assert keys_of(tables_under("habits", files_in(HABITS))) == of_a_habit
    assert keys_of(files_in(HABITS)) == of_a_group
