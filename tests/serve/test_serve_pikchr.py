"""preview_pikchr and generate_pikchr, with a scripted agent over the real protocol."""

import base64
import json
from pathlib import Path

import pytest
from scripting import Agent

BROKEN = 'box "client"\narrow to nowhere\n'
CLEAN = 'A: box "client"\narrow\nB: box "server"\n'
OVERLAPPING = CLEAN + "box at 0.3 below A\n"
WORSE = OVERLAPPING + "box at 0.3 below B\n"


@pytest.fixture(scope="module")
def served(tmp_path_factory, shared_raw):
    """One server for all. Its agent reads the script anew in each turn."""
    folder = tmp_path_factory.mktemp("pikchr")
    (folder / "tmp").mkdir()
    agent = Agent(folder / "agent", [])
    client = shared_raw(folder, "--agent", agent.command, env={"TMPDIR": str(folder / "tmp")})
    return client, agent, folder


@pytest.fixture
def client(served):
    return served[0]


@pytest.fixture
def script(served):
    def write(*turns):
        agent = served[1]
        script = {"turns": turns, "resumes": True, "file": "diagram.pikchr"}
        agent.script.write_text(json.dumps(script))
        agent.script.with_suffix(".log").write_text("")
        return agent

    return write


def png_of(result):
    (image,) = [block for block in result["content"] if block["type"] == "image"]
    data = base64.b64decode(image["data"])
    assert (image["mimeType"], data[:8]) == ("image/png", b"\x89PNG\r\n\x1a\n")
    return data


def test_a_preview_is_a_png_at_the_scale_asked_for(client):
    usual = client.call("preview_pikchr", source=CLEAN)
    double = client.call("preview_pikchr", source=CLEAN, scale=2)
    facts = usual["structuredContent"]
    assert facts["overlaps"] == []
    assert int.from_bytes(png_of(usual)[16:20]) == facts["width"] > 200
    assert int.from_bytes(png_of(double)[16:20]) == 2 * facts["width"]


def test_a_preview_names_what_overlaps_and_still_draws(client):
    result = client.call("preview_pikchr", source=OVERLAPPING)
    assert png_of(result) and not result["isError"]
    assert any('the shape "client"' in each for each in result["structuredContent"]["overlaps"])


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("preview_pikchr", {"source": BROKEN}, "Line 2"),
        ("preview_pikchr", {"source": ""}, "draws nothing"),
        ("preview_pikchr", {"source": "box\n" * 16_001}, "the limit is 64,000"),
        ("preview_pikchr", {"source": "box wid 40 ht 40"}, "16,000,000"),
        ("preview_pikchr", {"source": CLEAN, "scale": 0}, "scale"),
        ("generate_pikchr", {"description": " "}, "description is empty"),
        ("generate_pikchr", {"description": "x" * 8001}, "8000"),
        ("generate_pikchr", {"description": "x", "previous_pikchr": "box\n" * 16_001}, "64,000"),
    ],
    ids=lambda each: str(each)[:40],
)
def test_bad_input_is_a_tool_error(client, tool, arguments, words):
    result = client.call(tool, **arguments)
    assert (result["isError"], words in result["content"][0]["text"]) == (True, True), result


def test_broken_then_overlapping_then_clean_converges(client, script):
    agent = script({"write": BROKEN}, {"write": OVERLAPPING}, {"say": CLEAN})
    result = client.call("generate_pikchr", description="A client calls a server.")
    facts = result["structuredContent"]
    assert (facts["source"], facts["attempts"], facts["note"]) == (CLEAN, 3, "")
    assert facts["overlaps"] == []
    assert png_of(result) == png_of(client.call("preview_pikchr", source=CLEAN))
    first, second, third = (each["text"] for each in agent.heard("prompt"))
    assert "A client calls a server." in first and "Validation found" not in first
    assert "Line 2" in second
    assert 'overlaps the shape "client"' in third
    assert agent.order()[-1] == "delete"
    assert not Path(agent.heard("new")[0]["cwd"]).exists()


def test_always_overlapping_returns_the_best_with_a_note(client, script):
    script({"say": WORSE}, {"say": OVERLAPPING}, {"say": WORSE})
    result = client.call("generate_pikchr", description="Two boxes.")
    facts = result["structuredContent"]
    assert (result["isError"], facts["source"], facts["attempts"]) == (False, OVERLAPPING, 3)
    assert facts["overlaps"] and "best of 3 attempts" in facts["note"]


def test_never_valid_is_an_error_even_with_a_sound_previous_drawing(client, script):
    agent = script({"say": BROKEN})
    result = client.call("generate_pikchr", description="Add tmux.", previous_pikchr=CLEAN)
    assert result["isError"]
    assert "No drawing came of 5 attempts. The last one: Line 2" in result["content"][0]["text"]
    assert len(agent.heard("prompt")) == 5


def test_a_revision_starts_from_the_previous_source_and_must_change_it(client, script):
    revised = CLEAN + 'arrow\nbox "tmux"\n'
    read = ["fs/read_text_file", {"path": "diagram.pikchr"}]
    agent = script({"ask": [read]}, {"write": revised})
    result = client.call("generate_pikchr", description="Add tmux.", previous_pikchr=CLEAN)
    assert result["structuredContent"]["source"] == revised
    assert agent.heard("answered")[0]["answer"]["result"]["content"] == CLEAN
    first, second = (each["text"] for each in agent.heard("prompt"))
    assert CLEAN in first and "keep the rest" in first
    assert "the change is not made" in second


def test_an_abandoned_call_leaves_no_process_and_no_file(served, script, descendants, eventually):
    client, _, folder = served
    script({"hang": True})
    client.begin(1, "generate_pikchr", description="Two boxes.")
    eventually(lambda: "sleep 86401 " in descendants(client.process.pid).values())
    running = descendants(client.process.pid)
    client.send(method="notifications/cancelled", params={"requestId": 1})
    eventually(lambda: running.keys().isdisjoint(descendants(0)), 30)
    eventually(lambda: not any((folder / "tmp").iterdir()), 30)
    assert png_of(client.call("preview_pikchr", source=CLEAN))
