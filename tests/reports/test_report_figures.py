"""The figures on the page, worked out again from run.json with none of the page's code."""

import re
from collections import Counter

import pytest
from page_reading import go, row_of

JUDGED = ("pass", "warn", "fail", "known")


@pytest.fixture
def page(mixed, visit):
    return visit(mixed.folder / "index.html")


def outcomes_of(run, port):
    return {cell["scenario"]: cell["outcome"] for cell in run["cells"] if cell["port"] == port}


def numbers_in(element):
    return [int(each) for each in re.findall(r"\d+", element.inner_text())]


@pytest.mark.parametrize("port", ["sound", "liar", "hostile"])
def test_a_ports_row_page_and_coverage(mixed, page, port):
    outcomes = list(outcomes_of(mixed.run, port).values())
    judged = sum(outcome in JUDGED for outcome in outcomes)
    faults = [fault for fault in mixed.run["faults"] if fault["port"] == port]
    tools = mixed.run["coverage"][f"{port}@1/tmux-3.6a"]["tools"].values()
    of_tools = [sum(tool["status"] == "judged" for tool in tools), len(tools)]
    reaches = [reach for tool in tools for reach in tool["arguments"].values()]

    row = row_of(page, port)
    assert numbers_in(row.locator(".share")) == [judged]
    assert numbers_in(row.locator(".tools")) == of_tools
    assert [numbers_in(cell) for cell in row.locator(".n").all()] == [[len(faults)], [0], [0]]
    view = go(page, f"p-{port}-1")
    assert numbers_in(view.locator(".lead").first)[:2] == [outcomes.count("pass"), judged]
    assert view.locator(".worklist li[data-harm]").count() == len(faults)
    lead = go(page, f"c-{port}-1").locator(".lead")
    assert numbers_in(lead) == [*of_tools, reaches.count("judged"), len(reaches)]


def test_what_was_compared_is_one_count_in_every_view(mixed, page):
    verdicts = Counter(c["scenario"] for c in mixed.run["cells"] if c["outcome"] in JUDGED)
    compared = sum(number > 1 for number in verdicts.values())
    go(page, "matrix").get_by_label("Where ports disagree").check()
    assert numbers_in(page.locator(".if-disagree"))[0] == compared
    assert numbers_in(go(page, "shared").locator(".lead")) == [compared]
    assert f"compared on {compared} scenarios" in go(page, "v-liar-and-sound").inner_text()


def test_the_totals(mixed, page):
    totals = page.locator(".totals").inner_text()
    assert f"Of {len(mixed.run['cells'])} cells" in totals
    passed = sum(cell["outcome"] == "pass" for cell in mixed.run["cells"])
    assert f"{passed} passed" in totals
