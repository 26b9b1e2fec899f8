"""Trouble with an adapter or an install is never the port's failure, and never a pass."""

import pytest

from harness.adapters.ports import find_port, load_port, port_names, surface_for
from harness.support.errors import InvalidFile, UsageError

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
    surface = find_port("reference").surfaces[-1]["operations"]
    tool = surface["kill_pane"]["calls"][0]["tool"]
    renamed = (f'tool = "{tool}"', f'tool = "{tool}s"')
    finished = conform(
        "run", edited(fixture_port(), renamed, ("direction =", "directon =")), *EXAMPLE
    )
    assert finished.status == 3
    assert finished.clauses("fail", "warn", "error") == {"adapter.tools"}
    assert f"has no tool '{tool}s'. Did you mean '{tool}'" in finished.stdout
    assert "has no argument 'directon'. Did you mean 'direction'" in finished.stdout
    assert "split.effect" in finished.clauses("blocked")


def test_a_gap_that_the_server_does_not_have(conform, fixture_port):
    folder = fixture_port()
    (folder / "surfaces/2.toml").write_text(
        'extends = "1"\nsince = "0.5"\n[gaps]\nresize_pane = "it resizes nothing"\n'
    )
    finished = conform("run", folder, *EXAMPLE)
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
    everything = set(find_port("reference").surfaces[-1]["operations"])
    port = find_port(name)
    assert surface_for(port, port.version) is port.surfaces[-1]
    for surface in port.surfaces:
        assert everything <= surface["operations"].keys() | surface["gaps"].keys()
        assert "{socket}" in str(surface["launch"].get("args")) + str(surface["launch"].get("env"))


@pytest.mark.parametrize(
    ("version", "surface"),
    [("0.1.0a6", "0.1.0a6"), ("0.1.0a11", "0.1.0a7"), ("0.1.0a18", "0.1.0a12"), ("9", "0.1.0a21")],
)
def test_a_version_picks_its_surface(version, surface):
    assert surface_for(find_port("py"), version)["name"] == surface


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
    )["operations"]
    assert mapped["split"]["calls"][0]["arguments"] == {"at": "{pane.id}"}
    assert mapped["split"]["calls"][0]["result"]["pane"] == "$.pane_id"
    assert mapped["resize_pane"]["calls"] == [{"tool": "grow"}]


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
        ("format = 2", "newer than this harness"),
    ],
)
def test_a_mistake_in_a_surface_names_the_file_and_the_remedy(tmp_path, surface, said):
    with pytest.raises(InvalidFile) as raised:
        inline(tmp_path, surface)
    assert "1.toml: " in str(raised.value)
    assert said in str(raised.value)
