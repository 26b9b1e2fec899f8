"""junit.xml, summary.md, the badges, and `conform report`."""

import gzip
import json
import re
from xml.etree import ElementTree

import pytest
from run_json import as_run, json_of_ports, name_faults_again

from harness.model.stored import to_json
from harness.report.badge import badges
from harness.report.markdown import matrix_table
from harness.report.page.outline import Outline

pytestmark = pytest.mark.long

REPORTS = ("index.html", "junit.xml", "summary.md", "badges/liar.svg")


def test_junit_has_a_case_for_each_cell_and_passes_only_what_passed(mixed):
    root = ElementTree.parse(mixed.folder / "junit.xml").getroot()
    verdicts = {
        (suite.get("name").partition("@")[0], case.get("name").rpartition("/")[2]): [
            each.tag for each in case
        ][:1]
        for suite in root
        for case in suite.iter("testcase")
    }
    assert verdicts == {
        ("sound", "borrowed"): [],
        ("sound", "crowd"): [],
        ("liar", "borrowed"): ["failure"],
        ("liar", "crowd"): [],
        ("hostile", "borrowed"): ["failure"],
        ("hostile", "crowd"): ["failure"],
        ("absent", "install"): ["error"],
    }
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["7", "3", "1"]
    assert "rerun: conform run" in root.find(".//failure").text


def test_junit_keeps_to_what_ci_servers_read(mixed):
    root = ElementTree.parse(mixed.folder / "junit.xml").getroot()
    assert "skipped" not in root.attrib
    for suite in root:
        cases = [float(case.get("time")) for case in suite.iter("testcase")]
        assert float(suite.get("time")) == pytest.approx(sum(cases), abs=0.01)
    # A test's history goes by this, so it must outlast a release and a tmux.
    assert root[0].find("testcase").get("classname") == "sound (not a port)"


STALE_KEYS = ("port", "file", "fault", "scenario", "clause", "failure", "why")


@pytest.mark.parametrize(
    ("change", "tag"),
    [
        ({"interrupted": True}, "error"),
        ({"stale": [dict.fromkeys(STALE_KEYS, "x") | {"scenarios": ["x"]}]}, "failure"),
    ],
)
def test_junit_is_not_green_when_the_run_is_not(edited, conform, change, tag):
    folder = edited("sound", change=lambda run: run.update(change))
    assert conform("report", folder).status == 0
    assert len(ElementTree.parse(folder / "junit.xml").findall(f".//{tag}")) == 1


def test_the_matrix_in_markdown_marks_a_port_that_did_not_run(mixed):
    (row,) = (line for line in matrix_table(as_run(mixed.run)).splitlines() if "absent" in line)
    assert "did not run" in row
    assert "✓" not in row


def test_a_run_with_no_sandbox_says_so(edited, conform):
    folder = edited("sound", change=lambda run: run["subjects"][0].update(isolation="none"))
    conform("report", folder)
    assert "not a port, not isolated" in (folder / "summary.md").read_text()
    assert '<span class="standing">not isolated</span>' in (folder / "index.html").read_text()


def as_release(run, port):
    """No test may show a fixture as a port, so this run is never written anywhere."""
    run = json_of_ports(run, port)
    run["subjects"][0] |= {"is_port": True, "origin": "registry"}
    return run | {"whole": [run["subjects"][0]["id"]]}


def badge_of(run):
    (svg,) = badges(as_run(run)).values()
    root = ElementTree.fromstring(svg)
    return root.findall("{*}text")[1].text, root.findall("{*}g/{*}rect")[1].get("class")


@pytest.mark.parametrize(
    ("of_subject", "of_run", "words"),
    [
        ({}, {}, "passing"),
        ({"origin": "checkout"}, {}, "local build"),
        ({"origin": "package"}, {}, "local build"),
        ({"origin": "server"}, {}, "local build"),
        ({"origin": "recording"}, {}, "from a recording"),
        ({"is_port": False}, {}, "not a port"),
        ({"error": "no such package"}, {}, "did not run"),
        ({}, {"whole": []}, "partial run"),
        ({}, {"interrupted": True}, "incomplete"),
    ],
)
def test_only_a_whole_run_of_a_release_is_passing(mixed, of_subject, of_run, words):
    run = as_release(mixed.run, "sound") | of_run
    run["subjects"][0] |= of_subject
    assert badge_of(run) == (words, "green" if words == "passing" else "grey")


@pytest.mark.parametrize(
    ("outcome", "badge"),
    [
        ("fail", ("1 new fault", "red")),
        ("known", ("1 known fault", "amber")),
        ("warn", ("passing, 1 warning", "green")),
        ("unsupported", ("passing, 1 unsupported", "green")),
        ("error", ("incomplete", "grey")),
        ("blocked", ("incomplete", "grey")),
    ],
)
def test_a_badge_says_what_is_wrong(mixed, outcome, badge):
    run = as_release(mixed.run, "liar")
    for each in (*run["results"], *run["cells"]):
        each["outcome"] = each["outcome"].replace("fail", outcome)
        if outcome in ("unsupported", "blocked"):
            each.pop("findings", None)
    name_faults_again(run)
    assert badge_of(run) == badge


def test_a_run_is_whole_only_with_every_scenario_on_every_revision(mixed, conform, fixture_port):
    assert mixed.run["whole"] == []
    port = fixture_port()
    surface = port / "surfaces/1.toml"
    surface.write_text('minimum_tmux = "99.0"\n' + surface.read_text())  # so that nothing is played
    everything = conform("run", port, "--jobs", "1").run
    assert everything["whole"] == [everything["subjects"][0]["id"]]
    assert badge_of(as_release(everything, "fixture")) == ("incomplete", "grey")
    assert conform("run", port, "--jobs", "1", "--protocol", "2025-11-25").run["whole"] == []


def test_report_writes_the_same_files_again_with_nothing_on_the_path(mixed, edited, conform):
    folder = edited()
    for name in REPORTS:
        (folder / name).unlink()
    assert conform("report", folder, env={"PATH": ""}).status == 0
    for name in REPORTS:
        assert (folder / name).read_bytes() == (mixed.folder / name).read_bytes(), name


def test_report_on_one_port_goes_elsewhere(mixed, conform):
    refused = conform("report", mixed.folder, "--port", "liar")
    assert (refused.status, "Add --out" in refused.stderr) == (2, True)
    assert (
        "Did you mean 'liar'"
        in conform("report", mixed.folder, "--port", "lair", "--out", "a").stderr
    )
    out = conform("report", mixed.folder, "--port", "liar", "--out", "one").folder
    assert [path.name for path in out.glob("badges/*")] == ["liar.svg"]
    assert "%0 cat" in (out / "index.html").read_text()


def test_the_job_summary_is_appended_to_within_its_limit(mixed, edited, conform, tmp_path):
    path, folder = tmp_path / "job.md", edited()
    whole = (mixed.folder / "summary.md").read_text()
    for room in (len(whole) * 2, len(whole) // 2, 10):
        before = "#" * (2**20 - room)
        path.write_text(before)
        assert conform("report", folder, env={"GITHUB_STEP_SUMMARY": str(path)}).status == 0
        assert path.stat().st_size <= 2**20
        added = path.read_text().removeprefix(before).strip()
        assert (added == whole.strip()) == (room > len(whole))
        assert added.endswith("index.html has it.") == (10 < room < len(whole))
    lost = conform("report", folder, env={"GITHUB_STEP_SUMMARY": str(tmp_path / "no/file")})
    assert (lost.status, "job summary cannot be written" in lost.stderr) == (0, True)


def test_a_lost_or_damaged_recording_costs_only_its_drawings(mixed, edited, conform, tmp_path):
    def point_outside(run):
        run["cells"][0]["recording"] = "../outside.json"

    folder = edited(change=point_outside)
    (tmp_path / "outside.json").write_text(json.dumps(to_json(mixed.recording("example/borrowed"))))
    missing, cut, wrong, *_ = (folder / c["recording"] for c in mixed.run["cells"][1:4])
    missing.unlink()
    cut.write_bytes(cut.read_bytes()[:200])
    wrong.write_bytes(gzip.compress(b'{"steps": 7}'))
    finished = conform("report", folder)
    assert (finished.status, "The page marks each recording" in finished.stderr) == (0, True)
    page = (folder / "index.html").read_text()
    assert len(set(re.findall(r"recording (\S+) is missing or damaged", page))) == 4
    assert all(f'id="{name}"' in page for name in Outline(as_run(mixed.run)).faults)
    assert "missing or damaged" not in (mixed.folder / "index.html").read_text()


@pytest.mark.parametrize(
    ("change", "place"),
    [
        (lambda run: run["cells"].pop(0), "results[0]"),
        (lambda run: run["subjects"].pop(0), "cells[0]"),
        (lambda run: run["clauses"].clear(), "results[0]"),
        (lambda run: run["cells"][1].update(outcome="<b>"), "cells[1].outcome"),
    ],
)
def test_a_damaged_run_is_refused_and_its_reports_stay(mixed, edited, conform, change, place):
    folder = edited(change=change)
    finished = conform("report", folder)
    assert finished.status == 2
    assert f"run.json: {place}: " in finished.stderr
    assert (folder / "index.html").read_bytes() == (mixed.folder / "index.html").read_bytes()
