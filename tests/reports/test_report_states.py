"""What a reader sees of each state that a port can be in, and of the runs before this one."""

import pytest
from page_reading import PHONE, go, row_of, shown, words_of
from varied_ports import CATALOG, HUNG, SEMICOLON


@pytest.fixture
def page(nights, visit):
    return visit(nights[-1] / "index.html")


def in_the_matrix(page, port, scenario):
    row = go(page, "matrix").locator(f".scenarios tr:has(th:text-is('{scenario}'))")
    return row.locator(f"[aria-label^='{port}: ']")


def test_a_warning_does_not_look_like_a_failure(page):
    assert "1 new fault, 1 warning" in shown(page).locator("h1").inner_text()
    assert row_of(page, "warned").locator(".new .o.warn").inner_text() == "1"
    assert row_of(page, "new").locator(".new .o.fail").inner_text() == "1"
    assert "a warning" in go(page, "p-warned-1").locator(".findings li").inner_text()
    assert in_the_matrix(page, "warned", CATALOG).inner_text() == "▲"
    finding = go(page, "f-warned-mcp-tool-names")
    assert finding.locator("h1").inner_text().startswith("▲ warn The name `odd name`")
    assert "it should hold" in finding.locator("blockquote").inner_text()


def test_a_blocked_scenario_is_no_pass_and_says_what_blocked_it(page):
    assert "1 with no verdict" in row_of(page, "blocked").inner_text()
    port = go(page, "p-blocked-1")
    assert "1 stopped at an earlier step" in port.locator(".lead").inner_text()
    assert "None was seen, but 1 scenario had no verdict." in port.inner_text()
    port.get_by_text("What blocked checks").click()
    assert f"{HUNG} {SEMICOLON}" in port.inner_text()
    assert in_the_matrix(page, "blocked", SEMICOLON).inner_text() == "⊘"
    assert go(page, "s-blocked-1").locator(".cells .o").first.inner_text() == "⊘ blocked"


def test_an_error_comes_first_says_what_to_do_and_is_no_fault_of_the_port(page):
    assert "Some cells have no verdict." in shown(page).locator("h1").inner_text()
    assert row_of(page, "erring").locator(".n").all_inner_texts() == ["0", "0", "0"]
    assert "1 with no verdict" in row_of(page, "erring").inner_text()
    first = shown(page).locator(".findings li").first
    assert first.locator(".o").inner_text() == "? error"
    first.get_by_text("the server has no tool 'type_text'").click()
    finding = shown(page, ".finding")
    assert "type_text seems to be called send_text now." in finding.inner_text()
    assert finding.locator(".bug-report").count() == 0
    assert go(page, "p-erring-1").locator("h2").first.inner_text() == "Errors 1"
    assert in_the_matrix(page, "erring", SEMICOLON).inner_text() == "?"


def test_a_fixed_fault_is_counted_and_named(page):
    row_of(page, "fixed").locator(".o.fixed").click()
    port = shown(page, "#p-fixed-1")
    assert port.locator(".here").inner_text() == "Mended 1 in full"
    assert words_of(port.locator(".findings li div")) == "final-semicolon A final ; is dropped."
    assert port.get_by_text("None.", exact=True).is_visible()


def test_a_port_with_no_baseline_is_marked_and_does_not_make_the_run_red(page):
    assert "Not yet triaged: untriaged@1 (1 fault)." in shown(page).locator("h1").inner_text()
    assert page.locator(".red").inner_text() == "The run is red because of new 1."
    marked = page.locator(".board").locator("tr:has-text('not yet triaged') b")
    assert marked.all_inner_texts() == ["untriaged"]
    assert "Nobody has confirmed the faults of untriaged." in page.locator(".answers").inner_text()
    notice = go(page, "p-untriaged-1").locator(".notice").inner_text()
    assert "every fault is new. conform baseline untriaged accepts them" in notice


def test_a_port_that_did_not_run_claims_nothing_in_any_view(page):
    assert "absent did not run" in page.locator(".answers").inner_text()
    port = go(page, "p-absent-1")
    assert port.locator("h1").inner_text() == "absent 1 Did not run"
    for claim in ("replay", "Isolation", "passed"):
        assert claim not in port.inner_text()
    port.locator(".findings .title").click()
    assert "Build the server from its source" in shown(page, ".finding").inner_text()
    assert "its coverage is not known" in go(page, "c-absent-1").inner_text()
    assert "absent" not in go(page, "compare").inner_text()
    assert go(page, "shared").locator("thead th").last.inner_text() == "absent\nnot run"
    assert "It ran live in none" in go(page, "history").locator(".trends > li").last.inner_text()


def test_a_fault_of_three_ports_is_one_row_that_leads_to_each_and_shows_who_is_free(page):
    view = go(page, "shared")
    row = view.locator("tbody tr").first
    assert row.locator("th").inner_text().startswith("A final ; ends the tmux command")
    ports = view.locator("thead a").all_inner_texts()
    states = dict(zip(ports, row.locator("td").all_inner_texts(), strict=True))
    having = sorted(port for port in ports if states[port] == "has it")
    assert having == ["known", "new", "untriaged"]
    assert (states["fixed"], states["warned"]) == ("free", "not tried")
    for port in having:
        go(page, "shared")
        row.locator("td").nth(ports.index(port)).get_by_text("has it").click()
        finding = shown(page, f"#f-{port}-final-semicolon")
        assert finding.locator(".actual pre").inner_text() == '"select 1"'
    both = go(page, "v-known-and-new")
    assert both.locator("h2").all_inner_texts() == ["Faults of both"]


def test_history_says_what_came_what_stayed_and_what_went(page):
    assert go(page, "p-new-1").locator(".since").inner_text() == "first seen in this run"
    assert go(page, "p-known-1").locator(".since").inner_text() == "since 2026-03-02, in 1"
    since = go(page, "p-warned-1").locator(".since").inner_text()
    assert since == "since 2026-03-01, in 1, or earlier"

    page.get_by_role("link", name="History").click()
    fixed = shown(page, "#history").locator(".trends > li:has(b:text-is('fixed'))")
    fixed.get_by_text("1 fault of earlier runs, now gone").click()
    assert "seen from 2026-03-02, and gone on 2026-03-03" in fixed.inner_text()
    # The first run was partial and missed the fault. That is no rise, in the line or in words.
    faults = fixed.locator(".plot").first
    assert faults.locator("figcaption b").inner_text() == "1 → 0"
    partial, before, after = faults.locator("circle").all()
    assert partial.get_attribute("class") == "hollow"
    assert before.bounding_box()["y"] < after.bounding_box()["y"]
    assert len(faults.locator("polyline").get_attribute("points").split()) == 2


def test_coverage_is_in_the_navigation_and_leads_to_each_ports_own(page):
    page.locator("nav").get_by_role("link", name="Coverage").click()
    shown(page, "#coverage").get_by_role("link", name="warned 1").click()
    assert "The port lacks it: 1 scenario." in shown(page, "#c-warned-1").inner_text()
    assert page.locator("nav [aria-current]").inner_text() == "Coverage"


def test_no_state_makes_a_phone_scroll_sideways(nights, visit):
    page = visit(nights[-1] / "index.html", **PHONE)
    for name in ("overview", "coverage", "shared", "history", "p-erring-1", "p-fixed-1"):
        go(page, name)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
