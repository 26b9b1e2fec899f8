"""The drafter, with no agent and no known surface to lean on."""

import json
import shlex
import time
import tomllib
from pathlib import Path

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from harness.adapt.arguments import proposals
from harness.adapt.borrowing import borrowed_mapping
from harness.adapt.lab import Lab
from harness.adapt.lifetime import holds_its_tmux
from harness.adapt.mappings import flat
from harness.adapt.paths import Sample, find_facts
from harness.adapt.tools import read_tools
from harness.adapters.ports import find_port, load_port
from harness.contract.operations import FIRST_OPERATIONS, operations
from harness.model.ports import DEFAULT_TMUX, Target
from harness.model.stored import to_json
from harness.reference.server.tools import TOOLS
from harness.sandbox.choose import backend_named
from harness.sandbox.session import Sandbox
from harness.support.progress import silent
from harness.support.toml_text import inline

pytestmark = pytest.mark.long


def surface_of(folder):
    return tomllib.loads((Path(folder) / "port.toml").read_text())["surface"]


@pytest.fixture(scope="module")
def drafted(conform_once, unknown_server):
    usage = "Set REFERENCE_SOCKET, and REFERENCE_TOOLS to read or all."
    helps = (
        "__main__.py",
        "import sys\n",
        f"import sys\n'--help' in sys.argv and sys.exit('{usage}')\n",
    )
    words = ["--server", unknown_server(helps), "--without", "all", "--out", "my adapter", "--json"]
    finished = conform_once("adapt", *words)
    assert finished.status == 0, finished.stdout + finished.stderr
    return json.loads(finished.stdout)


def test_it_maps_what_tmux_confirms_and_names_the_rest(drafted):
    assert drafted["status"] == "partial"
    assert set(drafted["unmapped"]) == operations().keys() - set(FIRST_OPERATIONS) | {"paste"}
    assert [problem.split(":")[0] for problem in drafted["problems"]] == ["paste is left out"]
    assert f"maps 23 of {len(operations())} operations" in drafted["note"]
    folder = Path(drafted["adapter"])
    assert sorted(path.name for path in folder.parent.iterdir()) == ["my adapter"]
    run = json.loads((Path(drafted["run"]) / "run.json").read_text())
    assert [cell["outcome"] for cell in run["cells"]] == ["pass"] * 3
    assert all((Path(drafted["run"]) / cell["recording"]).is_file() for cell in run["cells"])
    assert run["cells"][0]["rerun"][2] == str(folder)


def test_a_known_mapping_that_fits_is_borrowed_and_marked_unverified():
    known = [find_port("reference").surfaces[0]]
    listed = {name: tool.definition for name, tool in TOOLS.items()}
    borrowed = borrowed_mapping("set_title", known, listed)
    assert (borrowed["tool"], borrowed["unverified"]) == ("set_title", True)
    listed["set_title"] = listed["kill"]
    assert borrowed_mapping("set_title", known, listed) is None


def test_it_finds_that_a_server_holds_on_to_its_first_tmux(bwrap, unknown_server):
    guard = """
FIRST = []


def tmux(*words, **options):
    try:
        pid = plain_tmux("display-message", "-p", "#{pid}")
    except Exception:
        return plain_tmux(*words, **options)
    FIRST.append(pid)
    return plain_tmux(*words, **options) if pid == FIRST[0] else plain_tmux("another-tmux")


def plain_tmux("""
    for edits, holds in (([], False), ([("tmux.py", "\ndef tmux(", guard)], True)):
        surface = find_port("reference").surfaces[0]
        target = Target(find_port("reference"), server=tuple(shlex.split(unknown_server(*edits))))
        environment = backend_named("bwrap").prepare(target, DEFAULT_TMUX, silent)
        with Sandbox(environment, None) as sandbox:
            lab = Lab(sandbox, surface.launch, time.monotonic() + 120)
            lab.mapped["list_panes"] = flat(surface.operations["list_panes"])
            assert holds_its_tmux(lab) is holds


def test_it_finds_what_the_servers_author_declares(drafted):
    ours = load_port(Path(drafted["adapter"])).surfaces[0]
    theirs = find_port("reference").surfaces[0]
    assert ours.launch.env == theirs.launch.env
    assert len(ours.conventions) >= 8
    assert ours.conventions.items() <= theirs.conventions.items()
    for name in ("run", "list_panes", "wait_for_text"):
        (call,) = ours.operations[name].calls
        (wanted,) = theirs.operations[name].calls
        assert (call.tool, call.rows) == (wanted.tool, wanted.rows)
        # The drafter asks for literal text, where the author leaves that to the scenario.
        assert call.arguments.items() <= (wanted.arguments | {"regex": False}).items()
        assert call.result.items() <= wanted.result.items()


def test_the_adapter_runs_alone_and_passes_scenarios_it_was_not_tried_on(drafted, conform):
    chosen = ("listing/many-panes", "run/status*", "screen/history", "effect/buffer")
    scenarios = [word for each in chosen for word in ("--scenario", each)]
    finished = conform("run", drafted["adapter"], "--jobs", "1", *scenarios)
    assert finished.status == 0, finished.stdout
    assert {cell["outcome"] for cell in finished.run["cells"]} == {"pass"}


@pytest.mark.slow
def test_wrong_answers_are_mapped_as_they_stand(adapt, unknown_server, gaps_but, tmp_path):
    faults = ("wrong-status", "pretends-to-kill", "wrong-pane")
    ignores_directory = ("tools.py", "*start_in(directory), *words", "*words")
    no_socket = ("tmux.py", 'environ["REFERENCE_SOCKET"]', 'getenv("REFERENCE_SOCKET", "/none")')
    server = unknown_server(ignores_directory, no_socket, faults=faults)
    gaps = gaps_but("create_session", "split", "kill_pane", "run")
    begun = tomlkit.dumps({"name": "liar", "surface": {"gaps": gaps}})
    (tmp_path / "port.toml").write_text(begun)
    status, said = adapt("--server", server, "--previous", tmp_path, "--out", "adapter")
    assert (tmp_path / "port.toml").read_text() == begun
    assert (status, said["status"]) == (1, "partial")
    mapped = surface_of(said["adapter"])["operations"]
    assert mapped["run"]["result"]["exit_status"] == "$.exit_status"
    assert mapped["split"]["result"]["pane"] == "$.pane"
    assert mapped["kill_pane"]["tool"] == "kill"
    assert "{directory}" in mapped["create_session"]["arguments"].values()
    doubted = {each.split()[0] for each in said["problems"] if "mapped as it answers" in each}
    assert doubted >= {"run", "split", "kill_pane", "create_session"}
    assert any("fails reply.subject" in each for each in said["problems"])


def test_a_server_unlike_any_port(adapt, python, bwrap):
    server = f"{python} {shlex.quote(str(Path(__file__).with_name('prose_server.py')))}"
    status, said = adapt("--server", server, "--out", "adapter")
    assert status == 0, said
    surface = surface_of(said["adapter"])
    assert surface["launch"] == {
        "args": ["--allow-destroy"],
        "protocol": "2024-11-05",
        "socket_name": "default",
        "borrows_tmux": True,
    }
    mapped = surface["operations"]
    assert mapped.keys() >= {
        "create_session",
        "capture",
        "kill_session",
        "kill_window",
        "kill_pane",
    }
    assert (mapped["list_panes"]["payload"], mapped["list_sessions"]["payload"]) == (
        "lines",
        "embedded",
    )
    assert mapped["list_sessions"]["result"] == {"session": "$.id", "session_name": "$.label"}
    assert mapped["split"]["tables"] == {"sides": {"right": True, "below": False}}
    assert mapped["split"]["result"] == {"pane": "$ | pane_id"}
    assert "send_keys is left out: sendText always presses Enter." in said["problems"]


@pytest.mark.parametrize(
    ("reply", "paths", "doubts"),
    [
        ({"width": 24, "height": 57}, {"width": "$.width", "height": "$.height"}, 2),
        ({"paneId": "%1", "echo": "%7"}, {"pane": "$.paneId"}, 1),
        ({"pane_id": "%1", "new_pane_id": "%7"}, {"pane": "$.new_pane_id"}, 0),
        (
            {"size": "57x24", "count": 57},
            {"width": "$.size | width", "height": "$.size | height"},
            0,
        ),
        ({"source": {"pane_id": "%1"}, "all": ["%1", "%7"]}, {}, 0),
        ({"the pane": {"id": "%7"}}, {"pane": '$["the pane"].id'}, 0),
    ],
)
def test_a_keys_name_outranks_a_value_that_happens_to_be_right(reply, paths, doubts):
    truth = {"pane": "%7", "width": 57, "height": 24}
    found = find_facts([Sample(reply, truth)], "pane", list(truth))
    assert (found.selectors, len(found.doubts)) == (paths, doubts)


def test_a_key_that_may_be_about_the_pane_is_not_taken_for_the_windows():
    truth = {"window": "@1", "window_active": True}
    about_a_window = {"window": "@1", "active": True}
    for reply, fields in (
        (about_a_window, list(truth)),
        ({**about_a_window, "pane": "%1"}, ["window"]),
    ):
        found = find_facts([Sample(reply, truth)], "window", list(truth))
        assert list(found.selectors) == fields


_KEYWORDS = ("type", "properties", "required", "enum", "const", "anyOf", "$ref", "default")
_NAMES = ("target", "pane", "kind", "direction", "lines", "timeout", "text", "name", "#/", "object")
_WORDS = st.sampled_from(_KEYWORDS + _NAMES)
_ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | _WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=4),
)


@given(st.dictionaries(_WORDS, st.dictionaries(_WORDS, _ANY_JSON) | _ANY_JSON), _ANY_JSON)
def test_any_input_schema_gives_proposals_that_can_be_written(properties, required):
    schema = {"properties": properties, "required": required}
    for tool in read_tools({"tool": {"inputSchema": schema}}):
        for name in FIRST_OPERATIONS:
            calls = to_json(proposals(name, tool))
            assert tomllib.loads(f"calls = {inline(calls).as_string()}")["calls"] == calls
