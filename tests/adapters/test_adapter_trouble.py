"""Trouble with an adapter or an install is never the port's failure, and never a pass."""

import json

import pytest

from harness.adapters.ports import find_port, load_port, port_names, surface_for
from harness.contract.operations import FIRST_OPERATIONS
from harness.model.adapter import MappedCall
from harness.model.recording import load_recording
from harness.support.errors import InvalidFile, UsageError

pytestmark = pytest.mark.long

EXAMPLE = ("--scenario", "example/checks", "--jobs", "1")


def edited(folder, *pairs):
    path = folder / "surfaces/1.toml"
    text = path.read_text()
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new, 1)
    path.write_text(text)
    return folder


def test_drift_is_the_adapters_problem_with_the_nearest_names(conform, fixture_port):
    surface = find_port("reference").surfaces[-1].operations
    tool = surface["kill_pane"].calls[0].tool
    renamed = (f'tool = "{tool}"', f'tool = "{tool}s"')
    finished = conform(
        "run", edited(fixture_port(), renamed, ("direction =", "directon =")), *EXAMPLE
    )
    assert finished.status == 3
    assert finished.clauses("fail", "warn", "error") == {"adapter.tools"}
    assert f"has no tool '{tool}s'. Did you mean '{tool}'" in finished.stdout
    assert "has no argument 'directon'. Did you mean 'direction'" in finished.stdout
    assert "split.effect" in finished.clauses("blocked")


def test_drift_is_told_before_any_cell_even_of_operations_that_none_uses(conform, fixture_port):
    folder = edited(fixture_port(), ("direction =", "directon ="), ('"$.text"', '"$.txt"'))
    finished = conform("run", folder, "--scenario", "effect/keys", "--repeat", "5", "--jobs", "1")
    before_any_cell = finished.stderr.partition("cells done")[0]
    assert "split: split has no argument 'directon'" in before_any_cell
    assert "outputSchema has no 'txt' for $.txt. Did you mean 'text'" in before_any_cell
    assert finished.status == 0


@pytest.mark.parametrize(
    ("old", "new", "scenario", "said"),
    [
        ('"$.text"', '"$.txt"', "example/borrowed", "the outputSchema does not list"),
        ('"$.width"', '"$.width | integer"', "effect/split-below", "cannot read"),
        ('"$.width"', '"$.layout"', "effect/split-below", "without a decoder"),
        ('"$.panes[*]"', '"$.all[*]"', "listing/several", "the outputSchema does not list"),
        ('"$.found"', '"$.seen"', "wait/later-row", "the outputSchema does not list"),
    ],
)
def test_a_reply_that_its_schema_allows_is_never_the_ports_failure(
    conform, fixture_port, old, new, scenario, said
):
    finished = conform("run", edited(fixture_port(), (old, new)), "--scenario", scenario)
    assert (finished.status, finished.clauses("fail", "warn", "error")) == (3, {"adapter.replies"})
    assert said in finished.stdout


def test_a_warm_up_is_sent_and_not_judged(conform, fixture_port):
    def sent(**launch):
        folder = fixture_port(borrows_tmux=True, **launch)
        finished = conform("run", folder, "--scenario", "example/borrowed")
        assert finished.status == 0, finished.stdout
        wire = finished.recording("example/borrowed").servers[0].wire
        calls = [json.loads(line.text) for line in wire if line.part is not None]
        return [call["params"]["name"] for call in calls], calls[0]["id"]

    cold, first_id = sent()
    assert sent(warm_up=["list_panes", "capture"]) == (cold, first_id + 2)


def test_a_server_is_not_reused_after_what_it_remembers(conform, fixture_port):
    def reused(**launch):
        finished = conform(
            "run", fixture_port(**launch), "--scenario", "effect/keys", "--repeat=2", "--jobs=1"
        )
        last = load_recording(finished.folder / finished.run["cells"][-1]["recording"])
        return last.servers[0].reused_after is not None

    assert reused(not_reused_after=["paste"])
    assert not reused(not_reused_after=["send_keys"])


def test_defaults_stand_for_what_a_scenario_leaves_out(conform, fixture_port):
    folder = fixture_port()
    (folder / "surfaces/2.toml").write_text(
        'extends = "1"\nsince = "0.5"\n[operations]\n'
        'new_window.defaults = { name = "unnamed" }\nsplit.defaults = { command = "sh" }\n'
    )
    scenarios = ("literal/window-directory-unicode", "example/checks")
    finished = conform("run", folder, *(f"--scenario={each}" for each in scenarios), "--jobs=1")
    assert [cell["outcome"] for cell in finished.run["cells"]] == ["pass", "pass"]
    rows = finished.recording(scenarios[0]).states[-1].rows
    assert "unnamed" in [row.window_name for row in rows]


@pytest.mark.parametrize(("code", "outcome"), [("refused", "unsupported"), ("other", "fail")])
def test_a_server_may_say_that_the_system_cannot_do_it(conform, fixture_port, code, outcome):
    declared = ("[errors]\n", f'[errors]\nunsupported = "{code}"\n')
    folder = edited(fixture_port("refuses-everything"), declared)
    finished = conform("run", folder, "--scenario", "effect/keys")
    assert [cell["outcome"] for cell in finished.run["cells"]] == [outcome]


def test_a_gap_that_the_server_does_not_have(conform, fixture_port):
    folder = fixture_port()
    (folder / "surfaces/2.toml").write_text(
        'extends = "1"\nsince = "0.5"\n[gaps]\nresize_pane = "it resizes nothing"\n'
    )
    finished = conform("run", folder, "--scenario", "startup/adapter")
    assert (finished.status, finished.clauses("fail", "error")) == (3, {"adapter.gaps"})


def test_ports_that_cannot_be_installed_do_not_stop_the_others(conform, tmp_path):
    (tmp_path / "future").mkdir()
    (tmp_path / "future/port.toml").write_text(
        f'name = "future"\nversion = "1.0.0"\nrepository = "{tmp_path}"\n'
        '[install]\necosystem = "julia"\npackage = "Future"\nexecutable = "future"\n'
        'toolchain = { ">=1" = "1.99.1" }\n[surface]\nextends = "julia/0.1.0"\n'
    )
    finished = conform("run", "cxx", "swift", tmp_path / "future", "reference", *EXAMPLE)
    assert finished.status == 3
    assert {cell["port"]: cell["outcome"] for cell in finished.run["cells"]} == {
        **dict.fromkeys(["cxx", "swift", "future"], "error"),
        "reference": "pass",
    }
    errors = {subject["port"]: subject.get("error", "") for subject in finished.run["subjects"]}
    for port, cause in {"cxx": "--server", "swift": "--server", "future": "1.99.1"}.items():
        assert cause in errors[port]
        assert "Next: " in errors[port]
        assert cause in finished.stdout


@pytest.mark.parametrize("name", port_names())
def test_every_surface_maps_each_operation_or_says_why_not(name):
    everything = set(FIRST_OPERATIONS)
    port = find_port(name)
    assert surface_for(port, port.version) is port.surfaces[-1]
    for surface in port.surfaces:
        assert everything <= surface.operations.keys() | surface.gaps.keys()
        assert "{socket}" in str(surface.launch.args) + str(surface.launch.env)


@pytest.mark.parametrize(
    ("version", "surface"),
    [("0.1.0a6", "0.1.0a6"), ("0.1.0a11", "0.1.0a7"), ("0.1.0a18", "0.1.0a12"), ("9", "0.1.0a22")],
)
def test_a_version_picks_its_surface(version, surface):
    assert surface_for(find_port("py"), version).name == surface


@pytest.mark.parametrize("name", ["ts", "go", "java", "csharp", "cxx", "swift"])
def test_every_release_since_the_shared_catalog_has_its_surface(name):
    assert surface_for(find_port(name), "0.1.0") is find_port(name).surfaces[-1]


def test_only_julias_first_release_needs_the_newest_tmux():
    floors = [surface_for(find_port("julia"), each).minimum_tmux for each in ("0.1.0", "0.1.1")]
    assert floors == ["3.7c", "3.3a"]


def test_a_release_before_every_surface_is_refused():
    with pytest.raises(UsageError, match=r"oldest begins at 0\.1\.0a6"):
        surface_for(find_port("py"), "0.1.0a5")


def inline(tmp_path, surface):
    (tmp_path / "surfaces").mkdir()
    (tmp_path / "port.toml").write_text('name = "mine"\n')
    (tmp_path / "surfaces/1.toml").write_text(surface)
    return load_port(tmp_path).surfaces[-1]


def test_a_key_changes_an_inherited_call_and_a_tool_replaces_it(tmp_path):
    mapped = inline(
        tmp_path,
        'extends = "py/0.1.0a21"\n[operations]\n'
        'split.arguments = { at = "{pane.id}" }\nresize_pane.tool = "grow"\n',
    ).operations
    assert mapped["split"].calls[0].arguments == {"at": "{pane.id}"}
    assert mapped["split"].calls[0].result["pane"] == "$.pane_id"
    assert mapped["resize_pane"].calls == [MappedCall(tool="grow")]


@pytest.mark.parametrize(
    ("surface", "said"),
    [
        ('extends = "catalgo"', "'catalog'"),
        ("[operations.splt]", "'split'"),
        ('[operations.split]\ntool = "s"\narguments = { a = "{pane.idd}" }', "'pane.id'"),
        ('[operations.run]\ntool = "r"\narguments = { a = "{timeout|millis}" }', "'milliseconds'"),
        ('[operations.run]\ntool = "r"\nresult = { outptu = "$.o" }', "'output'"),
        ('[operations.run]\ntool = "r"\nresult = { output = "$.o | line" }', "'lines'"),
        ('[operations.run]\ntool = "r"\nresult = { output = "$.o[" }', "not a JSONPath"),
        ('[operations.run]\ntool = "r"\nresult = { output = "" }', "Start it with $"),
        ('[operations.list_panes]\ntool = "l"', "must map `pane`"),
        ('[launch]\nargs = ["{sokcet}"]', "'socket'"),
        ('[launch]\nwarm_up = ["kill_pane"]', "not an operation that only reads"),
        ('[launch]\nnot_reused_after = ["splt"]', "'split'"),
        ('[operations.split]\ntool = "s"\ndefaults = { comand = "sh" }', "'command'"),
        ('[operations.split]\ntool = "s"\ndefaults = { pane = "%0" }', "unknown key 'pane'"),
        ("format = 2", "newer than this harness"),
    ],
)
def test_a_mistake_in_a_surface_names_the_file_and_the_remedy(tmp_path, surface, said):
    with pytest.raises(InvalidFile) as raised:
        inline(tmp_path, surface)
    assert "1.toml: " in str(raised.value)
    assert said in str(raised.value)
