"""Transcripts of the docs site: the real ones where they are at hand, and one of our own."""

import json
import os
from pathlib import Path

import pytest

LOG = "2026-01-01 checks started\n2026-01-01 checks finished\n"


@pytest.fixture(scope="session")
def site_folder():
    folder = os.environ.get("CONFORM_TEST_RECORDINGS")
    if not folder:
        pytest.fail("set CONFORM_TEST_RECORDINGS to a folder of the docs site's transcripts")
    return Path(folder)


def state(*widths):
    """The session `checks` with panes of these widths side by side; with none, no tmux."""
    if not widths:
        return {"sessions": [], "windows": [], "panes": []}
    window = {"session": "$4", "id": "@5", "index": 0, "name": "sh", "active": True}
    shared = {"window": "@5", "command": "sh", "top": 0, "height": 30}
    panes = [
        {**shared, "id": f"%{6 + n}", "left": sum(widths[:n]) + n, "width": width, "active": not n}
        for n, width in enumerate(widths)
    ]
    return {
        "sessions": [{"id": "$4", "name": "checks"}],
        "windows": [{**window, "layout": f"{len(widths)} panes"}],
        "panes": panes,
    }


def step(tool, arguments, result, after):
    return {
        "tool": tool,
        "arguments": arguments,
        "isError": False,
        "content": [{"type": "text", "text": json.dumps(result)}],
        "structuredContent": result,
        "tmux": after,
        "caption": f"Étape « {tool} »",
    }


@pytest.fixture
def transcript():
    """A made-up one, in the vocabulary of the Rust port's surface."""
    one, two = state(101), state(50, 50)

    def pane(id, active):
        return {"id": id, "window_id": "@5", "active": active, "command": "sh"}

    def run(id, command, output):
        result = {"pane": id, "outcome": "completed", "exit_status": 0, "output": output}
        return step("run_shell_command", {"pane": id, "command": command}, result, two)

    session = {"id": "$4", "name": "checks", "windows": 1}
    variables = {"names": ["window_layout"], "pane": "%6"}
    return {
        "generated": "scripts/gen-mcp-transcript.mjs",
        "repo": "libtmux/libtmux-rs",
        "revision": "ab" * 20,
        "sandbox": {"tmux": "tmux 3.7c", "expected": ["2 passed", "checks finished"]},
        "serverInfo": {"name": "some-sdk", "version": "9.9.9"},
        "tmuxBefore": state(),
        "steps": [
            step("create_session", {"name": "checks"}, session, one),
            step("list_panes", {}, {"panes": [pane("%6", True)]}, one),
            step("split_window", {"pane": "%6", "direction": "right"}, pane("%7", False), two),
            step("get_tmux_variables", variables, {"values": {"window_layout": "2 panes"}}, two),
            run("%6", "pytest -q", "2 passed in 1s\n"),
            run("%7", "cat checks.log", LOG),
            step("kill_session", {"session": "checks"}, {"id": "$4"}, state()),
        ],
    }
