"""A release's known failures beneath the author's own."""

import json
from pathlib import Path

import pytest
from made_up import finding, played

from harness.adapters.ports import find_port
from harness.baseline.editing import EditOptions, revise
from harness.baseline.entries import EntryRow
from harness.baseline.excusing import apply_baseline
from harness.baseline.layers import Baseline
from harness.baseline.places import unknown_reference
from harness.baseline.progress import review
from harness.baseline.writing import revised_text
from harness.cli.main import build_parser
from harness.cli.targets import port_and_version, targets_from
from harness.model.keys import Case
from harness.scheduling.choosing import choose_scenarios
from harness.support.errors import InvalidFile, UsageError

BOTH = ["effect/keys", "literal/keys-help"]
ENTRY = """
format = 2
[faults.lost]
reason = "It is lost."
{more}
shows = [{{ clause = "keys.arrive", kind = "altered", scenarios = {scenarios} }}]
"""


@pytest.fixture
def adapter(tmp_path):
    """An adapter that extends a port at 1.0, whose one known failure has these keys."""

    def make(more="", own=""):
        for name, manifest, known in (
            ("release", 'name = "tiny"\nversion = "1.0"\n[surface]\n', None),
            ("conformance", 'extends = "../release"\n', own),
        ):
            (tmp_path / name).mkdir(exist_ok=True)
            (tmp_path / name / "port.toml").write_text(manifest)
            text = ENTRY.format(scenarios=BOTH, more=more) if known is None else known
            (tmp_path / name / "known.toml").write_text(text)
        return find_port(str(tmp_path / "conformance"))

    return make


def results_of(outcomes):
    results = []
    for scenario, outcome in outcomes.items():
        findings = [finding(case=Case(scenario=scenario, call=1))] if outcome == "fail" else []
        results += played(*findings, scenario=scenario, outcome=outcome, port="tiny", version="1.0")
    return results


def outcomes_under(port, outcomes):
    results = apply_baseline(results_of(outcomes), Baseline.of(port, "1.0"))
    return [each.outcome for each in results if each.clause == "keys.arrive"]


def reviewed(port, outcomes):
    return review(results_of(outcomes), {("tiny", "1.0"): Baseline.of(port, "1.0")}, asked=[])


@pytest.mark.parametrize("version", ["1.0", "1.1", "2.0.dev1", "local"])
def test_a_bump_or_an_unknown_version_keeps_the_releases_entries(adapter, version):
    baseline = Baseline.of(adapter('versions = "==1.0"'), version, is_local=True)
    assert [entry.name for entry in baseline.inherited] == ["lost"]
    assert baseline.own == ()


def test_entries_that_a_version_leaves_out_are_told(adapter):
    own = ENTRY.format(scenarios=BOTH, more='versions = "==1.0"')
    older = Baseline.of(adapter('versions = ">=1.0"', own=own), "0.1", is_local=True)
    assert older.entries == ()
    assert "1 entry of" in older.notes[0]
    assert "known failures of tiny 1.0 are left out" in older.notes[1]


@pytest.mark.parametrize(
    ("outcomes", "mended", "is_fixed"),
    [
        (["pass"], [1], False),
        (["pass", "fail"], [1], False),
        (["pass", "pass"], [2], True),
        (["blocked", "unsupported"], [], False),
    ],
)
def test_a_fault_is_fixed_only_when_every_place_is(adapter, outcomes, mended, is_fixed):
    found = reviewed(adapter(), dict(zip(BOTH, outcomes, strict=False)))
    assert [progress.mended for progress in found.progress] == mended
    assert (len(found.fixed), found.stale) == (is_fixed, [])


def test_a_part_that_was_recorded_as_mended_fails_if_it_returns(adapter):
    port = adapter()
    half = results_of({BOTH[0]: "pass", BOTH[1]: "fail"})
    path = port.folder / "known.toml"
    path.write_text(revised_text(path, revise(port, half, EditOptions()).known))
    assert outcomes_under(port, dict.fromkeys(BOTH, "fail")) == ["fail", "known"]
    # The rest is mended later, in a run that leaves the first part out.
    assert len(reviewed(port, {BOTH[1]: "pass"}).fixed) == 1


@pytest.mark.parametrize(("outcome", "mended", "not_run"), [("pass", 2, 0), ("fail", 0, 1)])
def test_a_recorded_fix_counts_only_until_the_fault_returns(adapter, outcome, mended, not_run):
    port = adapter(own="format = 2\n[fixed.lost]\nall = true\n")
    baselines = {("tiny", "1.0"): Baseline.of(port, "1.0")}
    (progress,) = review(results_of({BOTH[0]: outcome}), baselines, asked=["lost"]).progress
    assert (progress.mended, progress.not_run) == (mended, not_run)


def test_an_entry_for_a_scenario_that_was_not_loaded_is_not_stale():
    assert not unknown_reference(EntryRow("keys.arrive", scenarios=("scenarios/mine",)), [])
    assert "no scenario" in unknown_reference(
        EntryRow("keys.arrive", scenarios=("effect/kes",)), []
    )


def test_a_fix_of_no_clause_is_refused(adapter):
    with pytest.raises(InvalidFile, match=r"(?s)known\.toml.*no such clause.*keys\.arrive"):
        Baseline.of(adapter(own='[[fixed]]\nscenario = "*"\nclause = "keys.arive"\n'), "1.0")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_adapter_saved_on_windows_is_the_same(adapter, encoding):
    port = adapter(own='[[fixed]]\nscenario = "*"\nclause = "keys.arrive"\n')
    for path in port.folder.iterdir():
        path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert find_port(str(port.folder)) == port
    assert outcomes_under(port, {"effect/keys": "fail"}) == ["fail"]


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
