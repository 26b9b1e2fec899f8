"""The page of ten ports on four tmux versions. `pytest -m slow -s` prints its figures."""

import itertools
import os
import shutil
import time
from collections import defaultdict
from pathlib import Path

import pytest

from harness.model.results import cell_id, subject_id
from harness.report.page import packing, page
from harness.report.summary import findings_of
from harness.runs.load import load_run
from harness.support.progress import silent

PORTS, TMUXES, CELLS = 10, ("3.3a", "3.4", "3.5a", "3.6a"), 250


def multiplied(sources, folder):
    """Each port repeats the cells of one subject of the sources, under new names."""
    models, clauses = [], {}
    for number, source in enumerate(sources):
        run, results = load_run(source), defaultdict(list)
        shutil.copytree(source / "recordings", folder / str(number) / "recordings")
        clauses |= run["clauses"]
        for result in run["results"]:
            results[result["cell"]].append(result)
        for subject in (each for each in run["subjects"] if "error" not in each):
            cells = [c for c in run["cells"] if c["subject"] == subject["id"] and "recording" in c]
            cells = [cell | {"recording": f"{number}/{cell['recording']}"} for cell in cells]
            models.append((subject, cells, results))
    big = run | {"subjects": [], "cells": [], "results": [], "clauses": clauses, "stale": []}
    for number, tmux in itertools.product(range(PORTS), TMUXES):
        subject, cells, results = models[number % len(models)]
        names = {"port": f"copy{number}", "tmux": tmux}
        name = subject_id(names["port"], subject["version"], tmux)
        big["subjects"].append(subject | names | {"id": name, "is_port": False})
        for index in range(CELLS):
            turn, cell = index // len(cells), cells[index % len(cells)]
            key = names | {"scenario": cell["scenario"] + f"-{turn}" * bool(turn)}
            new = cell_id(cell | key)
            big["cells"].append(cell | key | {"id": new, "subject": name})
            big["results"] += [each | key | {"cell": new} for each in results[cell["id"]]]
    return big


@pytest.mark.slow
def test_ten_thousand_cells_fit_and_every_replay_opens(mixed, visit, tmp_path):
    # CONFORM_TEST_RUNS lists the folders of real runs, to measure with those instead.
    given = os.environ.get("CONFORM_TEST_RUNS", "").split()
    run = multiplied(list(map(Path, given)) or [mixed.folder], tmp_path)
    began = time.process_time()
    html = page(run, tmp_path, silent).encode()
    seconds = time.process_time() - began
    assert len(run["cells"]) == 10_000
    assert len(html) <= 10_000_000
    (tmp_path / "index.html").write_bytes(html)

    opened = visit(tmp_path / "index.html")
    load = opened.evaluate("performance.getEntriesByType('navigation')[0].domComplete") / 1000
    opened.evaluate("new Promise(requestAnimationFrame)")
    session = opened.context.new_cdp_session(opened)
    session.send("Performance.enable")
    metrics = session.send("Performance.getMetrics")["metrics"]
    cpu = next(each["value"] for each in metrics if each["name"] == "ProcessTime")
    plain, packed = opened.locator(".replay, .finding").count(), opened.locator("#packed i")
    print(f"\n{len(html):,} bytes, written in {seconds:.1f} s of CPU")
    print(f"opened in {load:.2f} s, with {cpu:.2f} s of the renderer's CPU")
    print(f"{len(findings_of(run))} findings; {plain} plain views, {packed.count()} packed anchors")
    assert opened.locator("#absent i").count() == 0
    for name in (packed.last.get_attribute("id"), packed.first.get_attribute("id")):
        opened.evaluate("name => { location.hash = name }", name)
        opened.locator(f".shown#{name} .crumbs").wait_for()


def test_what_does_not_fit_is_packed_and_then_left_out(mixed, visit, tmp_path, monkeypatch):
    for name in ("PLAIN_BYTES", "_PACK_BYTES"):
        monkeypatch.setattr(packing, name, 1)
    whole = page(mixed.run, mixed.folder, silent).encode().partition(b"<main>")[2]
    but_two_packs = whole.rsplit(b"<div data-pack", 2)[0]
    monkeypatch.setattr(packing, "MOST_BYTES", len(but_two_packs))
    said = []
    (tmp_path / "index.html").write_text(page(mixed.run, mixed.folder, said.append))
    assert "has no room for" in said[0]
    first = f"#{next(iter(findings_of(mixed.run)))}"
    scriptless = visit(tmp_path / "index.html", first, java_script_enabled=False)
    assert scriptless.get_by_text("This view needs JavaScript").is_visible()
    opened = visit(tmp_path / "index.html", first)
    opened.locator(".finding.shown .replay-link").click()
    assert "%0 cat" in opened.locator(".replay.shown .here svg").text_content()
    last = opened.locator("#absent i").last.get_attribute("id")
    assert last.startswith("r-")
    opened.evaluate("name => { location.hash = name }", last)
    opened.get_by_text("It had no room for").wait_for()
