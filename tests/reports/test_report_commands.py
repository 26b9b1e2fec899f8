"""Printed commands and bug reports work, and no text escapes from them or from Markdown."""

import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace
from run_json import as_run

from harness.model.recording import load_recording
from harness.report.bug import bug_report
from harness.report.faults import faults_by_word, led_by
from harness.report.markdown import replay_table
from harness.report.quoting import code, command_line, fenced, one_line, plain, table
from harness.report.reproduce import reproduction
from harness.report.rerun import rerun_of

pytestmark = pytest.mark.long

REPORTS = ("index.html", "junit.xml", "summary.md")
STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f\u202e\ufffd]")
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
AWKWARD = st.lists(st.sampled_from([*"`|\\<>[]()*_&#!$~'\" \n\t\x1bé", "a", "\udcff"])).map("".join)


def tokens_of(text):
    blocks = MARKDOWN.parse(text)
    return [*blocks, *(child for block in blocks for child in block.children or [])]


def report_on(finished, port, clause, scenario=""):
    for fault in faults_by_word(as_run(finished.run)).values():
        for example in fault.examples:
            is_wanted = (example.port, example.clause) == (port, clause)
            if is_wanted and scenario in example.scenario:
                return report_of(finished, led_by(fault, example))
    raise AssertionError(f"{port} does not break {clause}")


def report_of(finished, fault):
    recording = load_recording(finished.folder / fault.cells[0].recording)
    return bug_report(as_run(finished.run), fault, recording)


def shell(folder, *words):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "GITHUB_STEP_SUMMARY": ""}
    done = subprocess.run(["bash", *words], cwd=folder, env=env, capture_output=True, timeout=600)
    return done.returncode, done.stdout.decode(errors="replace")


def reproduce(report, folder, *server):
    (script,) = (each.content for each in tokens_of(report) if each.info == "bash")
    (folder / "repro.sh").write_text(script)
    status, output = shell(folder, "repro.sh", *server)
    assert status == 0
    return output


def test_a_printed_rerun_command_shows_the_fault(mixed, conform, tmp_path):
    cell = next(c["id"] for c in mixed.run["cells"] if re.match("hostile.*crowd", c["id"]))
    explained = conform("explain", cell, "--run", mixed.folder).stdout
    command = re.search(r"(?m)^  rerun +(.*)$", explained)[1]
    assert "`here`" in command  # the scenario's folder has a name that needs quoting
    status, output = shell(tmp_path, "-c", command)
    assert status == 1
    assert "hostile@1: New faults" in output


def test_a_reproduction_shows_the_fault_and_that_a_mended_server_lacks_it(mixed, tmp_path):
    report = report_on(mixed, "liar", "capture.text")
    server = mixed.recording("example/borrowed").servers[0].command
    output = reproduce(report, tmp_path, *server)
    reply, state = output.split("-- tmux before")[1].split("-- tmux after")
    assert re.search(r"(?m)^<- .*checks failed", reply)
    assert "%0 | 2026-01-01 checks finished" in state
    output = reproduce(report, tmp_path, "env", "-u", "REFERENCE_FAULT", *server)
    assert re.search(r"(?m)^<- .*checks finished", output)
    assert "checks failed" not in output


def test_a_reproduction_of_a_leak_shows_the_process_and_leaves_none(
    conform, fixture_port, tmp_path
):
    port = fixture_port("leaves-a-waiter")
    finished = conform("run", port, "--scenario", "lifecycle/cancel-wait")
    server = finished.recording("lifecycle/cancel-wait").servers[0].command
    output = reproduce(report_on(finished, "fixture", "lifecycle.release"), tmp_path, *server)
    assert "wait-for never" in output.split("-- still running")[1]
    room = re.search(r"/tmp/repro\.\w+", output)[0]
    assert not Path(room).exists()
    assert shell(tmp_path, "-c", f"exec pgrep -f {room}") == (1, "")


def test_a_reproduction_sends_sigterm_where_the_scenario_did(conform):
    finished = conform("run", "reference", "--scenario", "lifecycle/sigterm-channel")
    recording = finished.recording("lifecycle/sigterm-channel")
    (conform.folder / "repro.sh").write_text(reproduction(recording, None))
    _, output = shell(conform.folder, "repro.sh", *recording.servers[0].command)
    assert "The server exited" in output.partition("-- SIGTERM")[2]


def test_a_hostile_servers_bug_report_is_text_and_its_script_runs_none_of_it(mixed, tmp_path):
    cell = next(c for c in mixed.run["cells"] if re.match("hostile.*crowd", c["id"]))
    recording = load_recording(mixed.folder / cell["recording"])
    report = report_on(mixed, "hostile", "capture.text", "crowd")
    assert len(report) < 65_536
    assert not STEERING.search(report)
    tokens = tokens_of(report)
    assert not [each for each in tokens if each.type.startswith(("html", "image"))]
    assert all(t.attrs["href"].startswith("https://") for t in tokens if t.type == "link_open")
    output = reproduce(report, tmp_path, *recording.servers[0].command)
    assert "$(touch owned)" in output.split("-- tmux after")[1]
    assert "\x1b" not in output


def test_the_rerun_of_a_known_failure_or_of_one_on_a_used_server_shows_it(conform, fixture_port):
    port = fixture_port("wrong-after-first-use")
    scenarios = [
        "--scenario",
        "listing/odd-directory-tab",
        "--scenario",
        "listing/odd-directory-newline",
    ]
    finished = conform("run", port, *scenarios, "--jobs", "1")
    fault = next(iter(faults_by_word(as_run(finished.run)).values()))
    words = rerun_of(fault.cells[0], fault.result)
    assert conform(*words[1:]).clauses("fail") == {"listing.complete"}
    assert rerun_of(fault.cells[0], replace(fault.result, outcome="known"))[-1] == "--no-baseline"


@given(st.lists(AWKWARD, min_size=1, max_size=3))
def test_a_command_means_its_words(words):
    line = command_line(["printf", r"%s\0", *words])
    printed = subprocess.run(["bash", "-c", line], capture_output=True, check=True).stdout
    assert printed.decode(errors="surrogateescape").split("\0")[:-1] == words
    assert one_line(line) == line


@given(AWKWARD.filter(str.strip))
def test_markdown_keeps_text_as_text(text):
    tokens = tokens_of(table(["a", "b", "c"], [[plain(text), code(text), "end"]]))
    cells = [each.children for each in tokens if each.type == "inline"][3:]
    assert [[each.type for each in cell] for cell in cells] == [["text"], ["code_inline"], ["text"]]
    expected = [one_line(text).strip(), one_line(text), "end"]
    assert [cell[0].content for cell in cells] == expected
    assert [each.type for each in MARKDOWN.parse(fenced(text) + "\n# end")][:2] == [
        "fence",
        "heading_open",
    ]


def test_no_file_and_no_terminal_gets_a_steering_character(mixed, poisoned, conform):
    cell = next(cell for cell in mixed.run["cells"] if cell["port"] == "hostile")
    replay = replay_table(load_recording(mixed.folder / cell["recording"]))
    (badge,) = poisoned.glob("badges/*")
    written = [path.read_text("utf-8") for path in (*map(poisoned.joinpath, REPORTS), badge)]
    diffs = [conform("diff", mixed.folder, poisoned, *how).stdout for how in ([], ["--markdown"])]
    assert "</script>" in ElementTree.fromstring(written[1]).find(".//failure").text
    assert "</script>" in ElementTree.fromstring(written[3]).findtext("{*}title")
    for text in (*written, *diffs, mixed.stdout, replay):
        assert "/script" in text
        assert not STEERING.search(text)
    for text in (written[2], diffs[1], replay):
        assert not [t for t in tokens_of(text) if t.type.startswith(("html", "link", "image"))]
