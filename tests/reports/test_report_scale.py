"""The page of ten ports on four tmux versions."""

import pytest
from run_json import as_run, json_of_ports

from bench.page import ten_ports
from harness.report.page import packing, page
from harness.report.page.outline import Outline
from harness.support.progress import silent

pytestmark = pytest.mark.browser


@pytest.mark.slow
def test_ten_thousand_cells_fit_and_every_replay_opens(mixed, visit, tmp_path):
    model = json_of_ports(mixed.run, "liar")
    cells = [(cell, n) for n in range(125) for cell in model["cells"]]
    results = [(result, n) for n in range(125) for result in model["results"]]
    model["cells"] = [
        cell | {"id": f"{cell['id']}-{n}", "scenario": f"{cell['scenario']}-{n}"}
        for cell, n in cells
    ]
    model["results"] = [
        each | {"cell": f"{each['cell']}-{n}", "scenario": f"{each['scenario']}-{n}"}
        for each, n in results
    ]
    run = ten_ports(as_run(model), ("3.3a", "3.4", "3.5a", "3.6a"))
    html = page(run, mixed.folder, silent).encode()
    assert len(run.cells) == 10_000
    assert len(html) <= 10_000_000
    (tmp_path / "index.html").write_bytes(html)

    opened = visit(tmp_path / "index.html")
    packed = opened.locator("#packed i")
    assert opened.locator("#absent i").count() == 0
    for name in (packed.last.get_attribute("id"), packed.first.get_attribute("id")):
        opened.evaluate("name => { location.hash = name }", name)
        opened.locator(f".shown#{name}, .shown:has(#{name})").wait_for()


def test_what_does_not_fit_is_packed_and_then_left_out(mixed, visit, tmp_path, monkeypatch):
    for name in ("PLAIN_BYTES", "_PACK_BYTES"):
        monkeypatch.setattr(packing, name, 1)
    whole = page(as_run(mixed.run), mixed.folder, silent).encode().partition(b"<main>")[2]
    but_two_packs = whole.rsplit(b"<div data-pack", 2)[0]
    monkeypatch.setattr(packing, "MOST_BYTES", len(but_two_packs))
    said = []
    (tmp_path / "index.html").write_text(page(as_run(mixed.run), mixed.folder, said.append))
    assert "has no room for" in said[0]
    first = f"#{next(iter(Outline(as_run(mixed.run)).faults))}"
    scriptless = visit(tmp_path / "index.html", first, java_script_enabled=False)
    assert scriptless.get_by_text("This view needs JavaScript").is_visible()
    opened = visit(tmp_path / "index.html", first)
    opened.locator(".finding.shown .replay-link").click()
    assert "%0 cat" in opened.locator(".replay.shown .here svg").text_content()
    last = opened.locator("#absent i").last.get_attribute("id")
    assert last.startswith(("r-", "f-"))  # a replay, or a further example
    opened.evaluate("name => { location.hash = name }", last)
    opened.get_by_text("It had no room for").wait_for()
