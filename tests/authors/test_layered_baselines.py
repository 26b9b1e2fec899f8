"""A release's known failures beneath the author's own."""

import json
from pathlib import Path

import pytest
from harness.baseline.matching import stale_entries, unknown_reference

from harness.adapters.ports import find_port
from harness.baseline.editing import revise
from harness.baseline.layers import Baseline, fixed_entries
from harness.cli.main import build_parser
from harness.cli.options import port_and_version, targets_from
from harness.runner.choosing import choose_scenarios
from harness.support.errors import InvalidFile, UsageError

ENTRY = """
[[known]]
scenario = "{scenario}"
clause = "keys.arrive"
failure = "lost"
reason = "It is lost."
{more}
"""


@pytest.fixture
def adapter(tmp_path):
    """An adapter that extends a port at 1.0, whose one known failure has these keys."""

    def make(more="", scenario="effect/keys", own=""):
        for name, manifest, known in (
            ("release", 'name = "tiny"\nversion = "1.0"\n[surface]\n', None),
            ("conformance", 'extends = "../release"\n', own),
        ):
            (tmp_path / name).mkdir(exist_ok=True)
            (tmp_path / name / "port.toml").write_text(manifest)
            text = ENTRY.format(scenario=scenario, more=more) if known is None else known
            (tmp_path / name / "known.toml").write_text(text)
        return find_port(str(tmp_path / "conformance"))

    return make


def result(scenario, outcome):
    findings = [{"summary": "lost"}] if outcome == "known" else []
    cell = {"port": "tiny", "version": "1.0", "tmux": "3.6a", "protocol": "2025-11-25"}
    judged = {"clause": "keys.arrive", "outcome": outcome, "findings": findings}
    return {**cell, "scenario": scenario, **judged}


@pytest.mark.parametrize("version", ["1.0", "1.1", "2.0.dev1", "local"])
def test_a_bump_or_an_unknown_version_keeps_the_releases_entries(adapter, version):
    baseline = Baseline.of(adapter('versions = "==1.0"'), version, is_local=True)
    assert [entry["failure"] for entry in baseline.excusing] == ["lost"]
    assert baseline.own == []


def test_entries_that_a_version_leaves_out_are_told(adapter):
    own = ENTRY.format(scenario="effect/keys", more='versions = "==1.0"')
    older = Baseline.of(adapter('versions = ">=1.0"', own=own), "0.1", is_local=True)
    assert older.excusing == []
    assert "1 entry of" in older.notes[0]
    assert "known failures of tiny 1.0 are left out" in older.notes[1]


@pytest.mark.parametrize(
    ("outcomes", "fixed"),
    [
        ({"effect/keys": "pass"}, ["effect/keys"]),
        ({"effect/keys": "pass", "literal/keys-help": "known"}, ["effect/keys"]),
        ({"effect/keys": "pass", "literal/keys-help": "pass"}, ["*"]),
        ({"effect/keys": "blocked"}, []),
        ({"effect/keys": "unsupported"}, []),
        ({"literal/keys-flag": "pass"}, []),
    ],
)
def test_a_pattern_is_fixed_only_where_it_was_seen_and_is_gone(adapter, outcomes, fixed):
    port = adapter('shows_in = ["effect/keys", "literal/keys-help"]', "*")
    results = [result(*each) for each in outcomes.items()]
    found = fixed_entries("tiny", Baseline.of(port, "1.0").inherited, results)
    assert [entry["scenario"] for entry in found] == fixed


@pytest.mark.parametrize(
    ("outcomes", "is_stale"),
    [
        ({"effect/keys": "pass", "literal/keys-help": "pass"}, True),
        ({"effect/keys": "pass"}, False),
        ({"effect/keys": "pass", "literal/keys-help": "blocked"}, False),
        ({"effect/keys": "pass", "literal/keys-help": "pass", "effect/paste": "known"}, False),
    ],
)
def test_an_own_pattern_is_stale_once_gone_from_all_that_showed_it(adapter, outcomes, is_stale):
    port = adapter(
        own=ENTRY.format(scenario="*", more='shows_in = ["effect/keys", "literal/keys-help"]')
    )
    own, results = Baseline.of(port, "1.0").own, [result(*each) for each in outcomes.items()]
    assert bool(list(stale_entries(port, own, own, results))) == is_stale
    assert bool(revise(port, results).removed) == is_stale


def test_an_entry_for_a_scenario_that_was_not_loaded_is_not_stale():
    assert unknown_reference({"scenario": "scenarios/mine", "clause": "keys.arrive"}) is None
    assert "no such" in unknown_reference({"scenario": "effect/kes", "clause": "keys.arrive"})


def test_a_fix_of_no_clause_is_refused(adapter):
    with pytest.raises(InvalidFile, match=r"(?s)known\.toml.*no such clause.*keys\.arrive"):
        Baseline.of(adapter(own='[[fixed]]\nscenario = "*"\nclause = "keys.arive"\n'), "1.0")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_adapter_saved_on_windows_is_the_same(adapter, encoding):
    port = adapter(own='[[fixed]]\nscenario = "*"\nclause = "keys.arrive"\n')
    for path in port.folder.iterdir():
        path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert find_port(str(port.folder)) == port
    assert Baseline.of(port, "1.0").excusing == []


def test_an_adapter_inherits_the_install_and_every_surface(tmp_path):
    (tmp_path / "port.toml").write_text('extends = "py"\n[surface]\n')
    own, bundled = find_port(str(tmp_path)), find_port("py")
    assert (own.name, own.install, own.surfaces) == ("py", bundled.install, bundled.surfaces)


@pytest.mark.parametrize("given", [("A", "B"), ("ts=B", "go=A"), ("ts=B", "A")])
def test_each_port_has_its_own_source(tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    for name in "AB":
        (tmp_path / name).mkdir()
    parse = build_parser(["run"]).parse_args
    args = parse(["run", "go", "ts", *(f"--from={each}" for each in given)])
    sources = {target.port.name: target.source.name for target in targets_from(args)}
    assert sources == {"go": "A", "ts": "B"}
    with pytest.raises(UsageError, match="1 time, for 2 named ports"):
        targets_from(parse(["run", "go", "ts", "--from=A"]))


def test_a_missing_or_misplaced_adapter_folder_gets_its_next_step(adapter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="conform init PORT"):
        port_and_version("conformance")
    with pytest.raises(UsageError, match="such as conformance/scenarios"):
        choose_scenarios(["conformance"], [adapter()])


def test_a_checkouts_results_never_go_into_the_releases_file(conform, tmp_path):
    run = json.loads(
        (Path(__file__).parents[1] / "fixtures/released/56170a8/run/run.json").read_text()
    )
    for each in (*run["subjects"], *run["cells"], *run["results"]):
        each["port"] = "py"
    for cell in run["cells"]:
        cell["rerun"] = ["conform", "run", "py"]
    run["subjects"][0]["origin"] = "checkout"
    (tmp_path / "run.json").write_text(json.dumps(run))
    refused = conform("baseline", "--run", ".", "--dry-run")
    assert (refused.status, "conform init py" in refused.stderr) == (2, True)
    assert conform("baseline", "--run", ".", "--baseline", "mine.toml").status == 0
    assert 'clause = "keys.arrive"' in (tmp_path / "mine.toml").read_text()
