"""The page that joins live runs of the Python and Rust ports with the docs site's recordings."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from page_reading import PHONE, go, row_of, shown
from run_json import name_faults_again

from harness.support.paths import PACKAGE, cache_dir

pytestmark = [pytest.mark.browser, pytest.mark.outside, pytest.mark.releases, pytest.mark.slow]

SCENARIOS = (
    "effect/dead-pane-keys",
    "lifecycle/sigterm-channel",
    "listing/odd-directory-newline",
    "literal/keys-long",
    "literal/name-escaped-semicolon",
    "literal/name-style",
    "literal/rename-session-semicolon",
    "run/long-output-screen",
)
RECORDED = ("csharp", "cxx", "go", "java", "julia", "ruby", "swift", "ts")
CLIPBOARD = {"permissions": ["clipboard-read", "clipboard-write"]}
LAPTOP = {"viewport": {"width": 1280, "height": 720}}
WIDE = {"viewport": {"width": 1920, "height": 1080}}


@pytest.fixture(scope="session")
def live(conform_once):
    scenarios = [f"--scenario={name}" for name in SCENARIOS]
    finished = conform_once("run", "py", "rs", *scenarios, "--no-baseline", "--jobs", "1")
    assert finished.status == 1, finished.stderr
    return finished


@pytest.fixture(scope="session")
def joined(live, conform_once, site_folder):
    files = [site_folder / f"{port}.json" for port in RECORDED]
    finished = conform_once("judge", "--no-baseline", live.folder, *files)
    assert finished.status == 1, finished.stderr
    return finished


@pytest.fixture(scope="session")
def next_night(joined, conform_once, tmp_path_factory):
    """The joined run as if it were whole; and, a night later, with one of py's faults mended."""
    first = tmp_path_factory.mktemp("first")
    second = shutil.copytree(joined.folder, tmp_path_factory.mktemp("second") / "run")
    run = joined.run
    run["whole"] = [each["id"] for each in run["subjects"] if "recorded_origin" in each]
    (first / "run.json").write_text(json.dumps(run | {"started": "2026-03-01T04:17:00+00:00"}))
    for each in (*run["cells"], *run["results"]):
        if (each["port"], each["scenario"]) == ("py", "effect/dead-pane-keys"):
            each["outcome"] = "pass"
            each.pop("findings", None)
    fix = {"port": "py", "file": "known.toml", "scenario": "effect/dead-pane-keys"}
    fix |= {"fault": "deaf-pane", "scenarios": [fix["scenario"]]}
    name_faults_again(run)
    run["fixed"] = [fix | {"clause": "call.refused", "failure": "x", "why": "Keys to a dead pane"}]
    (second / "run.json").write_text(json.dumps(run | {"started": "2026-03-02T04:17:00+00:00"}))
    assert conform_once("report", second, "--history", first).status == 0
    return second / "index.html"


@pytest.fixture
def page(joined, visit):
    return visit(joined.folder / "index.html", **CLIPBOARD, **LAPTOP)


def port_view(page, port):
    go(page, "overview")
    row_of(page, port).locator("th a").click()
    return shown(page, f"[id^=p-{port}]")


def finding(page, port, name):
    port_view(page, port).locator(f".findings .title[href='#f-{port}-{name}']").click()
    return shown(page, ".finding")


def copied_report(page, view):
    view.get_by_role("button", name="Copy a bug report").click()
    view.get_by_text("Copied").wait_for()
    return page.evaluate("navigator.clipboard.readText()")


def test_the_first_screen_says_how_each_port_was_judged_and_calls_none_best(page):
    overview = shown(page, "#overview")
    assert "This run cannot say" in overview.locator(".answers").inner_text()
    assert overview.locator(".board :is(.whole, .pass, .is-sound)").count() == 0
    for port in RECORDED:
        assert "From a recording" in row_of(page, port).inner_text()
    py = row_of(page, "py")
    assert "Live, in part" in py.inner_text()
    assert re.fullmatch(r"[1-9]\d* of \d\d", py.locator(".tools").inner_text())
    assert py.locator(".n").all_inner_texts() == ["0", "6", "0"]


def test_whole_runs_are_ranked_with_the_reason_and_the_doubts(next_night, visit):
    page = visit(next_night, **LAPTOP)
    best, why, sure = page.locator(".answers dd").all_inner_texts()
    assert best.startswith("rs, of the 2 ports")
    assert re.search(r"rs passes \d and has 2 faults.* py passes \d and has \d faults", why)
    assert "8 ports had only a recording of one scenario" in sure
    assert page.locator(".board tr:has(.is-sound) b").all_inner_texts() == ["rs", "py"]
    last = page.locator(".board tbody tr").nth(9).bounding_box()
    assert last["y"] + last["height"] <= 720


def test_with_the_baseline_off_it_says_so_and_still_gives_each_reason(page):
    headline = shown(page, "#overview").locator("h1").inner_text()
    assert "The baseline was switched off" in headline
    assert "new failure" not in headline
    rows = port_view(page, "py").locator(".findings > li")
    assert rows.filter(has=page.locator(".cause")).count() == rows.count() == 6
    assert "libtmux does not escape it." in rows.filter(has_text="final-semicolon").inner_text()


def test_findings_with_one_cause_are_one_row_with_the_simplest_first(page):
    view = finding(page, "py", "final-semicolon")
    assert view.locator(".actual pre").inner_text() == '"a"'
    assert "rename_session" in view.locator(".request").inner_text()
    view.locator("a[href^='#f-py-final-semicolon-']").first.evaluate("link => link.click()")
    other = shown(page, ".finding[id^='f-py-final-semicolon-']")
    assert "create_session" in other.locator(".request").inner_text()
    assert "name-escaped-semicolon" in copied_report(page, other)


def test_titles_are_for_a_person(page):
    titles = page.locator(".finding h1, .findings .title, .found a, .why").all_text_contents()
    assert [each for each in titles if re.search(r"<n>|more\]|[%@$]N\b|zqNk", each)] == []
    assert any('"seq 1 100"' in each for each in titles)


def test_a_long_value_has_one_true_count(page):
    view = finding(page, "py", "command-too-long")
    for panel in (".expected", ".request"):
        assert re.findall(r"\[([\d,]+) (\w+)", view.locator(panel).inner_text()) == [
            ("17,000", "characters")
        ]


def test_stderr_and_the_rules_reason_are_given(page):
    view = finding(page, "py", "listing-separators")
    view.locator("summary").filter(has_text="stderr").click()
    assert "ValueError" in view.locator(".stderr").inner_text()
    assert "wrote nothing" not in view.inner_text()
    rule = view.locator("blockquote")
    assert "convention among the ports" in rule.inner_text()
    assert len(rule.locator(".reason").inner_text()) > 20
    assert rule.locator("a").count() == 0


def test_a_fault_leads_to_a_bug_report_that_is_whole(page):
    view = finding(page, "rs", "doubled-style")
    assert view.locator(".plain pre").inner_text() == "tmux new-session -d -s 'a#[b]'"
    assert '-s "a##[b]"' in view.locator(".trace pre").inner_text()
    assert view.locator(".diagram").count() == 1
    assert view.locator(".rerun pre").inner_text().startswith("conform run rs ")
    tracker = view.get_by_role("link", name="the port's tracker").get_attribute("href")
    assert tracker == "https://github.com/libtmux/libtmux-rs/issues"
    report = copied_report(page, view)
    for words in ("rs 0.1.2", "Every `#` is doubled", "Request:", "Reply:", '+ $1 "a##[b]"'):
        assert words in re.sub(r"\$\d+", "$1", report)
    for words in ("The tmux commands that the server ran", "conform run rs ", "#!/usr/bin/env"):
        assert words in report
    unanswered = finding(page, "rs", "client-outlives-sigterm")
    assert "Reply: none came." in copied_report(page, unanswered)


def test_no_report_holds_a_path_of_this_machine(live, joined, site_folder):
    private = [Path.home(), cache_dir(), PACKAGE.parent, sys.prefix, site_folder]
    private += [live.folder.parents[1], joined.folder.parents[1]]
    for folder in (live.folder, joined.folder):
        for name in ("index.html", "summary.md", "junit.xml"):
            text = (folder / name).read_text()
            assert [path for path in private if f"{path}/" in text] == [], name
            assert "conform judge" not in text


def test_a_run_that_is_judged_again_or_merged_says_what_the_live_one_says(
    live, joined, conform, visit
):
    def told(folder):
        page = visit(folder / "index.html")
        views = page.locator(".finding").all_text_contents()
        facts = port_view(page, "rs").locator(".facts").inner_text()
        return [re.sub(r", judged again", "", each) for each in (facts, *views)]

    original = told(live.folder)
    for words in ("cargo", "Isolation", "github.com/libtmux/libtmux-rs"):
        assert words in original[0]
    assert told(joined.folder) == original
    merged = conform("merge", live.folder).folder
    for name in ("index.html", "summary.md", "junit.xml"):
        assert (merged / name).read_text() == (live.folder / name).read_text(), name


def test_a_recording_keeps_its_commit_and_is_replayed_truly(page):
    facts = port_view(page, "julia").locator(".facts").inner_text()
    assert re.search(r"Commit\s+c19e4a164\n", facts)
    assert "github.com/libtmux/libtmux-julia" in facts

    def replay(port):
        return page.locator(".replay").filter(has=page.locator(f"a[href^='#p-{port}-']"))

    assert "other window" not in replay("java").text_content()
    assert replay("julia").locator(".rerun pre").text_content().startswith("conform run julia@c19")
    steps = replay("ruby").locator(".steps > li:has(.server) h2").all_text_contents()
    assert len(steps) > 5
    assert not any("The harness sets the scene" in title for title in steps)


def test_what_was_judged_in_part_has_no_plain_tick(page):
    matrix = go(page, "matrix")
    assert "◐ in part" in matrix.locator(".legend").inner_text()
    signs = matrix.locator("tr:has(th:text-matches('^example')) .o").all_inner_texts()
    assert len(signs) == 2 * len(RECORDED)
    assert {sign[0] for sign in signs} == {"◐"}
    for view in page.locator(".view:has(.crumbs a[href^='#p-java'])").all():
        assert view.locator(":is(h1, .cells) .o.pass").count() == 0


@pytest.mark.parametrize("options", [LAPTOP, WIDE, PHONE], ids=["1280", "1920", "phone"])
def test_all_ten_ports_are_in_view_and_the_heads_stay(next_night, visit, options):
    page, width = visit(next_night, **options), options["viewport"]["width"]
    edges = "all => all.map((each) => each.getBoundingClientRect().right)"
    assert max(page.eval_on_selector_all(".board :is(th, td)", edges)) <= width
    others = ("shared", "history", "parity", "c-py-0_1_0a22") if options is PHONE else ()
    for name in (*others, "matrix"):
        go(page, name)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    heads = page.locator(".scenarios thead th")
    assert heads.count() == 11
    assert max(page.eval_on_selector_all(".scenarios thead th", edges)) <= width
    page.set_viewport_size({"width": width, "height": 250})
    page.locator(".scenarios tbody tr").last.scroll_into_view_if_needed()
    assert page.locator(".scenarios").bounding_box()["y"] < 0
    assert heads.last.bounding_box()["y"] == pytest.approx(0, abs=1)


def test_comparisons_say_how_much_was_compared(page):
    go(page, "matrix").get_by_label("Where ports disagree").check()
    in_matrix = re.match(r"(\d+) of 10", page.locator(".if-disagree").inner_text())[1]
    view = go(page, "shared")
    assert f"{in_matrix} scenarios could be compared" in view.locator(".lead").inner_text()
    ports = view.locator("thead a").all_inner_texts()
    row = view.locator("#shared--doubled-style td").all_inner_texts()
    states = dict(zip(ports, row, strict=True))
    assert (states["rs"], states["go"]) == ("has it", "not tried")


def test_parity_has_values_a_key_and_marks_on_what_never_ran(joined, page):
    go(page, "parity").locator(".index").get_by_text("split", exact=True).click()
    view = shown(page, "#parity:has(.operation .here)")
    assert "never seen to work" in view.locator(".notation").inner_text()
    assert "|sides}" not in view.text_content()
    split = view.get_by_role("table", name="split", exact=True).inner_text()
    assert 'right → "horizontal"' in split
    mappings = [
        m for each in joined.run["subjects"] for m in each["surface"]["operations"].values()
    ]
    unverified = sum(bool(each.get("unverified")) for each in mappings)
    marks = view.locator(".parity .standing").all_text_contents()
    assert marks.count("unverified") == unverified > 0
    assert "not run" in marks


def test_coverage_goes_tool_by_tool_and_argument_by_argument(joined, page):
    row_of(page, "py").locator(".tools a").click()
    rows = shown(page, ".coverage").locator(".tool-list > li")
    (tools,) = (each["tools"] for name, each in joined.run["coverage"].items() if "py@" in name)
    assert rows.count() == len(tools)
    rename = rows.filter(has=page.get_by_text("rename_session", exact=True))
    assert "◐ new_name" in rename.inner_text()  # this run gave it only one value
    assert "new_name: every judged call gave it the same value" in rename.inner_text()
    assert "○ socket_name" in rename.inner_text()
    assert tools["rename_session"]["reasons"]["socket_name"] in rename.inner_text()
    never = rows.filter(has=page.get_by_text("swap_pane", exact=True)).inner_text()
    assert "never called" in never
    assert tools["swap_pane"]["reason"] in never


def test_each_port_of_the_catalog_is_set_against_the_others(page):
    view = go(page, "compare")
    ports = {heading.split()[0] for heading in view.locator("h2").all_inner_texts()}
    assert ports == {"rs", "go", "ts", "java", "cxx", "swift", "csharp"}
    assert "kill_session: it takes session_id, and most others take session" in view.inner_text()


def test_history_and_fixes(next_night, visit):
    page = visit(next_night)
    assert row_of(page, "py").locator(".n").all_inner_texts() == ["0", "5", "1"]
    view = port_view(page, "py")
    assert "Keys to a dead pane" in view.locator("li:has(.o.fixed)").inner_text()
    assert set(view.locator(".since").all_inner_texts()) == {
        "since 2026-03-01, in 0.1.0a22, or earlier"
    }
    assert "gone on 2026-03-02" in view.locator(".gone").text_content()
    page.get_by_role("link", name="History").click()
    faults, tools = shown(page, "#history").locator("li:has(b:text-is('py')) .plot").all()
    assert "6 → 5" in faults.inner_text()
    before, after = (dot.bounding_box()["y"] for dot in faults.locator("circle").all())
    assert before < after
    assert "Tools judged" in tools.inner_text()


def test_back_returns_the_focus_to_the_link(page):
    link = port_view(page, "py").locator(".findings .title").last
    link.focus()
    top = page.evaluate("scrollY")
    page.keyboard.press("Enter")
    shown(page, ".finding")
    page.go_back()
    shown(page, ".port")
    assert link.evaluate("each => each === document.activeElement")
    assert page.evaluate("scrollY") == top > 0
