"""`conform diagram`, and the renderer beneath it."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from harness import diagrams
from harness.diagrams.overlaps import overlaps_in
from harness.diagrams.pikchr import MOST_TOKENS, PikchrError, quoted, render
from harness.diagrams.sequence import source_of_cell
from harness.install.tools import provide_fossil
from harness.model.keys import StoredCase
from harness.model.recording import Trace
from harness.model.results import Evidence
from harness.model.stored import from_json
from harness.report.quoting import one_line
from harness.support.errors import ConformError
from harness.support.progress import silent

RELEASED = Path(__file__).parents[1] / "fixtures/released/56170a8/run"
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def fossil():
    return provide_fossil(silent)


def words_in(svg):
    texts = ElementTree.fromstring(svg).iter(f"{SVG}text")
    return " ".join(text.text or "" for text in texts).replace("\xa0", " ")


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("example/checks", ["split-window", "pane %1 appeared", "2 passed"]),
        ("example/borrowed", ["capture-pane", "2026-01-01 checks finished"]),
    ],
)
def test_an_example_is_drawn_with_no_overlap(command, faulty_run, fossil, scenario, words):
    status, source, _ = command("diagram", scenario, "--run", faulty_run.folder)
    drawing = render(fossil, source)
    assert (status, overlaps_in(drawing)) == (0, [])
    assert [each for each in words if each not in words_in(drawing.svg)] == []


def test_a_finding_shows_where_the_twin_disagreed_and_its_text_stays_text(command, faulty_run):
    assert command("diagram", "--run", faulty_run.folder, "--out", "f.svg")[0] == 0
    svg = Path("f.svg").read_text()
    assert '"a##[b]<i>&" in tmux, and "a#[b]<i>&" in the twin' in words_in(svg)
    assert 'A title with <b>"&amp;\\ in it' in words_in(svg)
    tags = {element.tag.removeprefix(SVG) for element in ElementTree.fromstring(svg).iter()}
    assert tags <= {"svg", "title", "style", "rect", "path", "polygon", "text"}


def test_a_long_scenario_keeps_its_finding_and_stays_within_what_fossil_draws(faulty_run, fossil):
    recording = faulty_run.recording("example/checks")
    busy = Trace([f"set-buffer {number} {'word ' * 30}" for number in range(9)])
    recording.steps = [replace(step, trace=busy) for step in recording.steps] * 6
    last = Evidence(
        "It went wrong at the end", "altered", StoredCase(), step=len(recording.steps) - 1
    )
    drawn = words_in(render(fossil, source_of_cell(recording, [last])).svg)
    assert "It went wrong at the end" in drawn
    assert "Not drawn" in drawn


def test_a_released_recording_is_drawn_without_commands(command, fossil):
    status, source, _ = command("diagram", "--run", RELEASED)
    assert (status, overlaps_in(render(fossil, source))) == (0, [])


@pytest.mark.parametrize("name", ["d.pikchr", "d.svg", "d.png"])
def test_only_our_own_file_is_replaced(command, faulty_run, name):
    words = ("diagram", "--run", faulty_run.folder, "--out", name)
    assert [command(*words)[0], command(*words)[0]] == [0, 0]
    start = {"d.pikchr": b"# Drawn", "d.svg": b"<svg", "d.png": b"\x89PNG"}[name]
    assert Path(name).read_bytes().startswith(start)
    Path(name).write_text("mine")
    assert (command(*words)[0], Path(name).read_text()) == (2, "mine")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--out", "d.gif"], "End it in .pikchr"),
        (["example/check"], "Did you mean 'example/checks'"),
        (["f-0000000000"], "no finding"),
    ],
)
def test_wrong_usage_is_explained(command, faulty_run, words, message):
    status, out, error = command("diagram", "--run", faulty_run.folder, *words)
    assert (status, out, message in error) == (2, "", True), error


def test_without_the_extra_only_the_source_is_written(command, faulty_run, monkeypatch):
    monkeypatch.setitem(sys.modules, "resvg_py", None)
    words = ("diagram", "--run", faulty_run.folder, "--out")
    status, _, error = command(*words, "d.svg")
    assert (status, "'.[diagrams]'" in error, Path("d.svg").exists()) == (2, True, False)
    assert command(*words, "d.pikchr")[0] == 0
    assert diagrams.drawer() is None


def test_a_report_does_without_a_fossil_that_cannot_be_fetched(faulty_run, monkeypatch, capsys):
    recording = faulty_run.recording("own/markup")
    evidence = from_json(faulty_run.having("fail")[0]["findings"][0], Evidence)
    assert "in the twin" in words_in(diagrams.drawer()(recording, evidence))

    def refuse(*_):
        raise ConformError("No network.")

    monkeypatch.setattr("harness.install.tools.provide_fossil", refuse)
    draw = diagrams.drawer()
    assert [draw(recording, evidence), draw(recording, evidence)] == [None, None]
    assert capsys.readouterr().err.count("no diagrams") == 1


def test_starting_a_run_imports_nothing_of_the_extra():
    code = "import sys, harness.cli.main, harness.cli.run; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "harness.runs.live" in loaded
    assert [name for name in loaded if name.startswith(("resvg", "harness.diagrams."))] == []


@given(st.text(st.sampled_from("a\\\"&<>;#\n{}$'é漢\0\x1b") | st.characters(), max_size=12))
def test_any_text_is_drawn_as_it_is(fossil, text):
    drawn = words_in(render(fossil, f"box {quoted(f'[{text}]')}").svg)
    assert drawn == one_line(f"[{text}]").replace("\xa0", " ")


def test_the_stated_limit_on_tokens_is_fossils(fossil):
    assert render(fossil, "a = 1\n" * (MOST_TOKENS // 4 - 1) + "box")
    with pytest.raises(PikchrError, match="over 10,000 words and signs"):
        render(fossil, "a = 1\n" * (MOST_TOKENS // 4 + 1) + "box")


def test_a_file_from_windows_draws_the_same(fossil):
    assert render(fossil, '\ufeffbox "a"\r\narrow\r\n') == render(fossil, 'box "a"\narrow\n')


@pytest.mark.parametrize("source", ['box\nbox "<a>" sideways\nbox', "box\nbox\0"])
def test_an_error_names_its_line(fossil, source):
    with pytest.raises(PikchrError, match=r"^Line 2: ") as raised:
        render(fossil, source)
    assert "&lt;" not in raised.value.message


@pytest.mark.parametrize(
    ("source", "overlaps"),
    [
        ('box "a"; arrow "b" above; circle "c"', False),
        ("box; box", False),
        ("A: box wid 2 ht 2; box at A", False),
        ("A: circle; circle at A + (0.4, 0.4)", False),
        ("A: box; box at A + (0.3, 0.2)", True),
        ("A: box; box at A", True),
        ('box "a label that is far wider than its box"', True),
        ('A: text "one"; text "two" at A', True),
        ("A: box; line from 1 left of A to 1 right of A", True),
        ('box; arrow "a label that is far longer than its arrow" above; box', True),
    ],
)
def test_overlaps_are_told_from_neighbours(fossil, source, overlaps):
    assert bool(overlaps_in(render(fossil, source))) == overlaps
