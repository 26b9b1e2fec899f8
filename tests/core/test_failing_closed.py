"""Routes to a wrong verdict that only a live run shows. `conform mutants` runs each lazy server."""

import json

import pytest

from harness.mutants import all_mutants
from harness.reference.server import careless, faults, lazy, untidy  # noqa: F401 - these register faults

pytestmark = pytest.mark.long


def test_every_fault_of_the_reference_server_is_run_live():
    elsewhere = {"never-reads", "pathological-pattern", "floods-stderr"}  # in test_wrong_servers
    elsewhere.add("keeps-a-panes-variables")  # there too
    elsewhere |= {"closes-stdout", "leaves-a-fifo", "leaves-unreadable-files"}  # in test_driver
    here = {"fills-its-home", "fills-its-temporary-folder"}
    assert faults.FAULTS.keys() - {each.fault for each in all_mutants()} == elsewhere | here


def test_a_server_that_cannot_list_its_tools_fails(conform, fixture_port):
    done = conform("run", fixture_port("lists-no-tools-without-utf8"), "--scenario", "listing/loc*")
    assert (done.status, done.clauses("fail")) == (1, {"server.lists-tools"})


def test_a_server_without_the_usual_revision_is_incomplete(conform, fixture_port):
    chosen = ("--scenario", "effect/keys", "--scenario", "protocol/opening")
    done = conform("run", fixture_port("speaks-one-old-revision"), *chosen)
    assert done.status == 3
    assert "Set `protocol` under [launch]" in done.stdout
    told = fixture_port("speaks-one-old-revision", protocol="2025-06-18")
    assert conform("run", told, *chosen).status == 0


def test_a_baseline_cannot_make_a_dead_server_pass(conform, fixture_port):
    port = fixture_port()
    run = ("run", port, "--server", "/usr/bin/false", "--scenario", "protocol/o*")
    assert conform(*run, "--scenario", "effect/keys").status == 1
    assert conform("baseline", port).status == 0
    done = conform(*run, "--scenario", "effect/keys")
    assert (done.status, done.clauses("fail")) == (3, set())
    assert "nothing was examined" in done.stdout


def test_a_server_that_refuses_everything_passes_no_literal_cell(conform, fixture_port):
    done = conform("run", fixture_port("refuses-everything"), "--scenario", "literal/re*")
    assert done.status == 1
    assert {cell["outcome"] for cell in done.run["cells"]} == {"fail", "unsupported"}
    refusals = done.run["counts"]["refusals"]
    assert refusals == 8
    for report in ("index.html", "summary.md"):
        assert f"{refusals} allowed refusals" in (done.folder / report).read_text()
    assert f'name="refusals" value="{refusals}"' in (done.folder / "junit.xml").read_text()
    assert f"{refusals} allowed refusals" in done.stdout


def test_a_scenario_about_having_no_tmux_is_unsupported_on_a_borrower(conform, fixture_port):
    names = ("listing/no-tmux", "literal/keys-late-tmux", "restart/create")
    done = conform("run", fixture_port(borrows_tmux=True), *(f"--scenario={n}" for n in names))
    assert [cell["outcome"] for cell in done.run["cells"]] == ["unsupported"] * 3


@pytest.mark.parametrize("fault", ["fills-its-home", "fills-its-temporary-folder"])
def test_a_server_that_fills_a_folder_fails_its_own_cell(conform, fixture_port, bwrap, fault):
    chosen = ("--scenario", "listing/odd-directory-tab", "--scenario", "effect/paste")
    port = fixture_port(fault)
    done = conform("run", port, "reference", *chosen, "--isolation", "bwrap", "--jobs", 1)
    (finding,) = done.having("fail")[0]["findings"]
    assert done.clauses("fail", "error") == {"server.bounded"}
    assert "256 MiB of files" in finding["summary"]
    assert [cell["outcome"] for cell in done.run["cells"]] == ["fail", "pass", "pass", "pass"]


def test_a_witness_that_cannot_read_the_settings_gives_an_error(conform, tmp_path):
    """An alias makes the command with which the witness reads environments fail."""
    alias = ["set-option", "-s", "command-alias[50]", "show-environment=kill-pane -t %99"]
    steps = [["new-session", "-d", "cat"], alias]
    text = "".join(f"[[steps]]\ntmux = {json.dumps(words)}\n" for words in steps)
    (tmp_path / "blind.toml").write_text(
        f'title = "Blind"\ndeep = true\n{text}[[steps]]\nop = "list_panes"\n'
    )
    done = conform("run", "reference", "--scenario", "blind.toml")
    assert done.status == 3
    assert "settings could not be read" in done.stdout


@pytest.mark.parametrize("tmux", ["3.4", "3.6a"])
def test_names_and_directories_are_read_as_tmux_stores_them(conform, tmux):
    chosen = ("--scenario", "literal/*-dollar", "--scenario", "literal/*-style")
    done = conform("run", "reference", *chosen, "--tmux", tmux, "--jobs", 1)
    assert {cell["outcome"] for cell in done.run["cells"]} == {"pass"}
    recording = done.recording("literal/directory-dollar")
    paths = {row.path for row in recording.states[-1].rows}
    assert f"{recording.places['project']}/$HOME" in paths


def test_a_narrow_encoding_does_not_cost_the_verdict(conform, fixture_port):
    chosen = ("--scenario", "literal/keys-unicode")
    env = {"PYTHONIOENCODING": "ascii"}
    done = conform("run", fixture_port("pretends-to-type"), *chosen, env=env)
    assert done.status == 1
    assert "nothing arrived" in done.stdout
