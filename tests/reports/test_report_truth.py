"""What the page and a bug report say is true, has its unit, and is there on a phone too."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace
from page_reading import PHONE, go, row_of, shown
from run_json import as_run, json_of_ports

from harness.contract.generated import DEFAULT_AREAS
from harness.report.bug import bug_report
from harness.report.faults import faults_by_word
from harness.report.outcomes import score
from harness.report.page import page, words
from harness.report.page.outline import Outline
from harness.report.quoting import prose
from harness.report.ranking import ranking_of
from harness.report.releases import releases_of
from harness.report.replay import frames_of
from harness.report.summary import verdict_of
from harness.support.paths import CONTRACTS, PACKAGE
from harness.support.progress import silent


@pytest.fixture
def whole(mixed):
    """`sound` and `liar`, as if their two scenarios were the whole contract."""
    run = json_of_ports(mixed.run, "sound", "liar")
    run["whole"] = [each["id"] for each in run["subjects"]]
    for subject in run["subjects"]:
        subject["is_port"] = True
    for cell in run["cells"]:
        cell.pop("own_scenario", None)
    return run


def hows(run):
    return {each.port: each.how for each in releases_of(as_run(run))}


def answers(run):
    return dict(ranking_of(releases_of(as_run(run))).answers)


def test_a_port_that_lacks_scenarios_which_another_ran_is_not_in_full(whole):
    assert hows(whole) == {"sound": "Live, in full", "liar": "Live, in full"}
    for key in ("cells", "results"):
        whole[key] = [e for e in whole[key] if (e["port"], e["scenario"]) != ("liar", "own/crowd")]
    assert hows(whole) == {"sound": "Live, in full", "liar": "Live, 1 scenario not run"}
    assert "liar was not run on 1 scenario." in answers(whole)["How sure"]
    assert "in full" not in answers(whole)["Best shape"]
    for cell in whole["cells"]:
        cell["own_scenario"] = cell["scenario"] == "own/crowd"
    assert hows(whole)["liar"] == "Live, in full"


def test_a_live_run_that_is_judged_again_is_neither_in_full_nor_a_recording(whole, mixed):
    for subject in whole["subjects"]:
        subject |= {"origin": "recording", "recorded_origin": subject["origin"]}
    assert set(hows(whole).values()) == {"Live, judged again"}
    (fault,) = faults_by_word(as_run(whole)).values()
    assert "judged again" not in bug_report(as_run(whole), fault, None)
    assert "From a recording" not in page(as_run(whole), mixed.folder, silent)


def test_how_sure_gives_each_ports_own_coverage_and_names_what_was_not_judged(whole):
    judged = {"status": "judged", "arguments": {"a": "judged"}}
    never = {"status": "never", "arguments": {"a": "never"}, "reason": "it needs tmux 3.7"}
    for name, coverage in whole["coverage"].items():
        coverage["tools"] = {"keys": judged, "run": never if "liar" in name else judged}
    assert answers(whole)["How sure"].startswith(
        "For sound, 2 of 2 tools and 2 of 2 arguments were judged. For liar, 1 of 2 tools and "
        "1 of 2 arguments were judged, but not run (it needs tmux 3.7)."
    )


def test_the_page_has_one_word_for_a_fault_and_a_unit_for_each_count(whole):
    for subject in whole["subjects"]:
        del subject["accept_with"]
    assert verdict_of(as_run(whole)) == "Failed: 1 new fault."
    for each in (*whole["cells"], *whole["results"], *whole["faults"]):
        each["outcome"] = each["outcome"].replace("fail", "known")
    assert verdict_of(as_run(whole)) == "Nothing new failed: 1 known fault."
    assert (
        dict(words.totals_of(as_run(whole)))["Cells"]
        == "Of 4 cells, 1 showed a known fault, 3 passed."
    )
    liar = next(each for each in releases_of(as_run(whole)) if each.port == "liar")
    assert liar.shares == {"known": 1, "sound": 1}


@pytest.mark.parametrize(
    ("outcomes", "told"),
    [
        (["pass", "in part", "unsupported"], ("partial", "◐", 2, 2)),
        (["pass", "known", "known"], ("known", "◆", 1, 3)),
        (["pass", "unsupported"], ("pass", "✓", 1, 1)),
        (["unsupported"], ("unsupported", "–", 0, 0)),
    ],
)
def test_an_area_has_its_worst_sign_and_always_counts_passes(mixed, outcomes, told):
    cell = as_run(mixed.run).cells[0]
    cells = [
        replace(cell, outcome=each.replace("in part", "pass"), gaps=int(each == "in part"))
        for each in outcomes
    ]
    assert words.area_score(cells) == told
    assert score(cells).text[0] == told[1]


def test_every_area_and_convention_is_explained():
    areas = {each.name for each in (CONTRACTS / "scenarios").iterdir()}
    assert areas | set(DEFAULT_AREAS) <= words.AREAS.keys()
    schema = json.loads((CONTRACTS / "schemas/surface.json").read_text())
    variants = re.findall(r"(?m)^variants\.(\w+)", (CONTRACTS / "operations.toml").read_text())
    declared = {*schema["properties"]["conventions"]["properties"], *variants}
    assert declared <= words.CONVENTIONS.keys()


def test_backticks_become_code_and_the_rest_stays_text():
    assert words.with_code("<b> `<i>` `") == "&lt;b&gt; <code>&lt;i&gt;</code> `"


def test_a_reason_reads_the_same_raw_as_rendered():
    assert prose(r"A final \; is a ; to `tmux -L`'s parser (#1).") == (
        r"A final `\;` is a ; to `tmux -L`'s parser (`#1`)."
    )


@given(st.lists(st.sampled_from([*"`\\<>[]()*_&!;. \na", "'s", "[a](b)", "<b>"])).map("".join))
def test_a_reason_is_only_ever_text_and_code(text):
    (line,) = MarkdownIt("commonmark").parseInline(prose(text))
    assert {each.type for each in line.children} <= {"text", "code_inline"}


@pytest.mark.parametrize(
    ("stderr", "answered", "kept"),
    [("INFO ping", True, False), ("ValueError: x", True, False), ("INFO ping", False, True)],
)
def test_a_bug_report_has_stderr_only_where_it_may_matter(whole, stderr, answered, kept):
    for cell in whole["cells"]:
        cell["stderr"] = stderr
    (result,) = (e for e in whole["results"] if e["outcome"] == "fail")
    if not answered:
        del result["findings"][0]["reply"]
    (fault,) = faults_by_word(as_run(whole)).values()
    assert (stderr in bug_report(as_run(whole), fault, None)) == kept


def test_the_page_lists_all_that_a_bug_report_says_it_does(whole, mixed):
    others = [f"Symptom {number}." for number in range(25)]
    (result,) = (e for e in whole["results"] if e["outcome"] == "fail")
    finding = result["findings"][0]
    result["findings"] += [finding | {"summary": each, "aspect": each} for each in others]
    text = page(as_run(whole), mixed.folder, silent)
    assert [each for each in others if f">{each}</a>" not in text] == []
    (fault,) = faults_by_word(as_run(whole)).values()
    assert "and 15 more, which the `index.html`" in bug_report(as_run(whole), fault, None)


def test_a_tool_that_is_called_by_its_own_name_has_a_title(conform, tmp_path):
    scenario = (PACKAGE / "reference/scenarios/by-name.toml").read_text()
    path = tmp_path / "named.toml"
    path.write_text(scenario.replace('"$.value" = "green"', '"$.value" = "red"'))
    done = conform("run", "reference", "--scenario", path)
    (result,) = done.having("fail")
    recording = done.recording(result["scenario"])
    assert "set_option, called by its own name" in [each.title for each in frames_of(recording)]
    report = bug_report(as_run(done.run), *faults_by_word(as_run(done.run)).values(), recording)
    assert report.startswith('### `set_option answered "green" at $.value, not "red"`')


@pytest.mark.browser
def test_a_phone_loses_no_count_label_or_warning(mixed, visit):
    tab = visit(mixed.folder / "index.html", **PHONE)
    assert "0 faults says little" in shown(tab, "#overview").inner_text()
    assert "only 2 scenarios judged" in row_of(tab, "sound").inner_text()
    tab.evaluate("document.getElementById('matrix').classList.add('crowded')")
    assert "0/1" in go(tab, "matrix").locator(".areas").inner_text()
    go(tab, "parity").locator(".index").get_by_text("split", exact=True).click()
    parity = shown(tab, "#parity:has(.operation .here)")
    names = parity.locator(".index a").all_inner_texts()
    assert names == sorted(names)
    cell = parity.get_by_role("table", name="split", exact=True).locator("td").nth(1)
    assert cell.evaluate("each => getComputedStyle(each, '::before').content") == '"Arguments"'
    assert "--history" in go(tab, "history").inner_text()
    name = next(name for name in Outline(as_run(mixed.run)).faults if name.startswith("f-liar-"))
    finding = go(tab, name)
    assert finding.locator(".scenes .wide").count() > 0
    lines = finding.locator(".rerun kbd").evaluate_all(
        "all => all.map((each) => each.getClientRects().length)"
    )
    assert set(lines) == {1}
