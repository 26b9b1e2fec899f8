"""Existing adapters: checking one, revising one, and never losing one."""

import difflib
import shutil
import tomllib

import pytest
import tomlkit

from harness.adapt.draft import Draft
from harness.adapt.edits import revise_surface
from harness.adapt.folders import copy_adapter
from harness.adapt.mappings import flat
from harness.adapters.ports import load_port
from harness.cli.main import main
from harness.support.paths import PACKAGE, PORTS

pytestmark = [pytest.mark.long, pytest.mark.slow]

NO_HINTS = ("--without", "all")  # loading every port's surfaces takes a while
RENAMES = (
    ("keys.py", "def press_key(", "def press_special_key("),
    ("tools.py", "pane: str, width: int", "pane: str, columns: int"),
    ("tools.py", "str(width)", "str(columns)"),
    ("running.py", '"exit_status"', '"exitCode"'),
    ("tmux.py", '"path": "pane_current_path"', '"cwd": "pane_current_path"'),
    ("waiting.py", "def signal_channel(", "def unrelated("),
    ("waiting.py", "Signal a channel.", "Something else."),
)


@pytest.fixture
def previous(tmp_path):
    folder = tmp_path / "old"
    shutil.copytree(PACKAGE / "reference/surfaces", folder / "surfaces")
    (folder / "port.toml").write_text('# Ours.\nname = "mine"\n')
    return folder


def edit(folder, old, new):
    path = folder / "surfaces/1.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_revision_changes_only_the_lines_that_must_change(adapt, previous, unknown_server):
    edit(previous, 'tool = "press_key"', '# One key.\ntool = "press_key"  # not text')
    edit(previous, 'tool = "signal_channel"', 'tool = "signal_channel"  # wakes waiters')
    path = previous / "surfaces/1.toml"
    before = path.read_text()
    status, said = adapt("--server", unknown_server(*RENAMES), *NO_HINTS, "--out", previous)
    assert (status, said["unmapped"]) == (0, ["signal_channel"])
    changes = difflib.ndiff(before.splitlines(), path.read_text().splitlines())
    assert {line for line in changes if line[0] in "+-" and line[2:]} == {
        '- path = "$.path"',
        '+ path = "$.cwd"',
        '- arguments = { pane = "{pane.id}", width = "{width}" }',
        '+ arguments = { pane = "{pane.id}", columns = "{width}" }',
        '- exit_status = "$.exit_status"',
        '+ exit_status = "$.exitCode"',
        '- tool = "press_key"  # not text',
        '+ tool = "press_special_key"  # not text',
        "- [operations.signal_channel]",
        '- tool = "signal_channel"  # wakes waiters',
        '- arguments = { channel = "{channel}" }',
        "+ # wakes waiters",
    }
    assert (previous / "surfaces/1.toml.bak").read_text() == before
    assert (previous / "port.toml").read_text().startswith('# Ours.\nname = "mine"\n')


def test_an_adapter_that_extends_a_folder_is_revised_in_place(
    adapt, previous, unknown_server, gaps_but, tmp_path
):
    gaps = gaps_but("list_panes", "capture", "press_key", "signal_channel")
    (previous / "surfaces/2.toml").write_text(
        tomlkit.dumps({"extends": "1", "since": "2", "gaps": gaps})
    )
    own = 'extends = "../old/"\nscenarios = "./mine"\n'
    (tmp_path / "own/mine").mkdir(parents=True)
    (tmp_path / "own/port.toml").write_text(own)
    before = contents(previous)
    status, said = adapt(
        "--server", unknown_server(RENAMES[0], *RENAMES[-2:]), *NO_HINTS, "--out", "own"
    )
    assert status == 0, said["problems"]
    revised = (tmp_path / "own/port.toml").read_text()
    assert revised.startswith(own)
    surface = tomllib.loads(revised)["surface"]
    assert surface["operations"]["press_key"]["tool"] == "press_special_key"
    assert list(surface["gaps"]) == ["signal_channel"]
    assert contents(previous) == before
    assert "conform-adapt-" not in (tmp_path / "own/preview/run.json").read_text()


def test_a_copy_elsewhere_still_leads_to_its_base_and_its_checkout(previous, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/port.toml").write_text('extends = "../old"\nsource = ".."\n')
    copy_adapter(tmp_path / "own", tmp_path / "far/away")
    copy = load_port(tmp_path / "far/away")
    assert (copy.base, copy.source) == (previous, tmp_path)


def test_previous_takes_a_bundled_ports_name(monkeypatch, tmp_path):
    jobs = []

    def stop(job, _):
        jobs.append(job)
        raise KeyboardInterrupt

    monkeypatch.setattr("harness.adapt.loop.adapt", stop)
    monkeypatch.setattr("harness.adapt.validate.choose_sandbox", lambda *_: "bwrap")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    main(["adapt", "--server", "true", "--previous", "py", "--out", "new"])
    assert [job.previous for job in jobs] == [PORTS / "py"]


def test_only_what_changed_in_a_base_is_overridden(previous):
    newer = 'extends = "1"\nsince = "2"  # the rewrite\n'
    (previous / "surfaces/2.toml").write_text(newer)
    base = (previous / "surfaces/1.toml").read_text()
    surface = load_port(previous).surfaces[-1]
    mapped = {name: flat(each) for name, each in surface.operations.items()}
    mapped["press_key"]["tool"] = "press"
    mapped["kill_pane"]["arguments"] = {"pane": "{pane.id}"}
    del mapped["paste"]
    revise_surface(previous, Draft(surface.launch, mapped, left_out={"paste": "it is gone"}))
    revised = (previous / "surfaces/2.toml").read_text()
    assert revised.startswith(newer)
    assert tomllib.loads(revised.removeprefix(newer)) == {
        "gaps": {"paste": "it is gone"},
        "operations": {
            "kill_pane": {"arguments": {"pane": "{pane.id}"}},
            "press_key": mapped["press_key"],
        },
    }
    assert (previous / "surfaces/1.toml").read_text() == base


@pytest.mark.parametrize(
    ("old", "new", "exit_status", "status", "problem"),
    [
        ("[launch]", "[launch", 2, "invalid", "not valid TOML"),
        ('tool = "press_key"', 'tool = "press"', 2, "invalid", "no tool 'press'"),
        ('left = "$.left"', 'left = "$.x"', 2, "invalid", "nothing at $.x"),
        ('TOOLS = "all"', 'TOOLS = "most"', 2, "invalid", "it must be all, read or toolsets"),
        ('left = "$.left"', 'left = "$.width"', 1, "partial", "fails reply.facts"),
    ],
)
def test_check_says_what_is_wrong_and_writes_nothing_there(
    adapt, previous, unknown_server, old, new, exit_status, status, problem
):
    edit(previous, old, new)
    before = contents(previous)
    got, said = adapt("--check", previous, "--server", unknown_server(), "--out", "run")
    assert (got, said["status"]) == (exit_status, status)
    assert any(problem in each for each in said["problems"])
    assert contents(previous) == before


def test_an_adapter_that_can_play_no_example_does_not_blame_the_server(
    adapt, previous, unknown_server, gaps_but
):
    newer = {"extends": "1", "since": "2", "gaps": gaps_but("press_key")}
    (previous / "surfaces/2.toml").write_text(tomlkit.dumps(newer))
    status, said = adapt("--check", previous, "--server", unknown_server(), "--out", "run")
    assert (status, said["problems"][0].startswith("Neither example")) == (2, True)


def test_a_server_that_does_not_start_costs_no_adapter(adapt, previous, bwrap):
    before = contents(previous)
    status, said = adapt("--server", "sh -c 'echo no licence >&2'", *NO_HINTS, "--out", previous)
    assert (status, said["status"], said["adapter"]) == (3, "invalid", None)
    assert "no licence" in said["problems"][0]
    assert contents(previous) == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--isolation", "none"], "needs a sandbox"),
        (["--agent", "no-such-agent"], "'no-such-agent' was not found"),
        (["--without", "pyy"], "Did you mean 'py'"),
        (["--previous", "."], "holds no port.toml"),
        (["--previous", PACKAGE / "reference"], "already holds an adapter"),
        (["--check", "old", "--agent", "sh"], "takes no --agent"),
        (["--check", "old"], "--out is the run's folder"),
        (["--server", "./absent"], "was not found"),
    ],
)
def test_wrong_usage_is_explained(conform, previous, bwrap, words, message):
    before = contents(previous)
    finished = conform("adapt", "--server", "true", "--out", "old", *words)
    assert (finished.status, finished.stdout) == (2, "")
    assert message in finished.stderr
    assert contents(previous) == before


def test_auto_never_falls_back_to_no_sandbox(monkeypatch, tmp_path, capsys):
    from harness.sandbox.choose import backend_named
    from harness.support.errors import SandboxError

    for name in ("bwrap", "docker"):
        monkeypatch.setattr(backend_named(name), "unavailable", lambda _: SandboxError("Not here."))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    mark = tmp_path / "ran"
    assert main(["adapt", "--server", f"touch {mark}", "--out", str(tmp_path / "out")]) == 3
    assert "needs a sandbox" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
