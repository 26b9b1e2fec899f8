"""Wrong usage and invalid files: exit status 2, the place, and the next step."""

import pytest

from harness.adapters.ports import find_port
from harness.baseline.reading import read_known
from harness.cli.main import COMMANDS, build_parser
from harness.contract.scenarios import all_scenarios, select_scenarios
from harness.support.errors import InvalidFile

SCENARIO = 'title = "Café"\n[[steps]]\ntmux = ["new-session", "-d"]\nas = "work"\n[[steps]]\n'


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["run", "pyy"], "Did you mean 'py'"),
        (["run", "py", "--scenario", "example/cheks"], "'example/checks'"),
        (["run", "py", "--senario", "x"], "'--scenario'"),
        (["run", "py", "rs", "--server", "true"], "exactly one port"),
        (["run", "py", "--from", "nowhere"], "no such file"),
        (["run", "py@0.0.1"], "No surface of py covers 0.0.1"),
        (["run", "py", "--jobs", "0"], "1 or more"),
        (["rnu"], "Did you mean 'run'"),
        (["help"], "Did you mean '--help'"),
        (["--verison"], "Did you mean '--version'"),
        (["run", "py", "--scenario", "a.toml", __file__], "a --scenario of its own"),
        (["baseline"], "run.json: no such file"),
    ],
)
def test_wrong_usage(conform, words, said):
    done = conform(*words)
    assert done.status == 2
    assert said in done.stderr


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ('op = "capture"\nargs = { pane = "work" }\nexpcet = {}', "steps[1]: unknown key 'expcet'"),
        ('op = "captuer"', "Did you mean 'capture'"),
        ('op = "capture"', "steps[1].args: 'pane' is a required property"),
        ('op = "capture"\nargs = { pane = "wrok" }', "Did you mean 'work'"),
        ('op = "list_panes"\nserver = "stop"', "a step does one thing"),
        ('tmux = ["kill-pane", "-t", "{{nobody.pane}}"]', "no earlier step is named 'nobody'"),
        ('feed = { pane = "work", text = { repeat = "x", times = "many" } }', "steps[1].feed.text"),
        ('tmux = ["new-window", "{{valu}}"]', "set it in [cases]"),
        ('tmux = "new-window -d"', "Write it as a list"),
        ('op = "list_panes"\nas = 1', "Write it as text in quotes"),
        ('tmux = ["new-window"]\ntimes = 2.0', "Expected `int`, got `float`"),
        ("op = ", "line 6"),
    ],
)
def test_an_invalid_scenario(tmp_path, step, said):
    path = tmp_path / "mine.toml"
    path.write_text(SCENARIO + step + "\n")
    with pytest.raises(InvalidFile) as raised:
        select_scenarios([str(path)])
    assert str(path) in str(raised.value)
    assert said in str(raised.value)


def test_a_probe_with_a_wrong_table_is_an_error_that_names_the_key(conform, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(SCENARIO + 'probe = "calls.together"\nwith = { lats = 1 }\n')
    done = conform("run", "reference", "--scenario", path)
    assert "missing required field `last`" in done.recording(f"{tmp_path.name}/mine").trouble


def test_an_invalid_adapter_stops_the_command(conform, fixture_port):
    port = fixture_port()
    surface = port / "surfaces/1.toml"
    surface.write_text(surface.read_text().replace("tool =", "tol =", 1))
    done = conform("run", port)
    assert done.status == 2
    assert f"{surface}: operations.create_session: unknown key 'tol'" in done.stderr
    assert "'tool'" in done.stderr


def test_a_newer_format_says_so(fixture_port):
    folder = fixture_port()
    (folder / "known.toml").write_text("format = 3\nsomething = true\n")
    with pytest.raises(InvalidFile, match="format 3 is newer"):
        read_known(folder / "known.toml")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.rstrip().encode(),
    ],
    ids=["bom", "crlf", "utf-16", "utf-16-unmarked", "no-final-newline"],
)
def test_files_as_people_save_them(fixture_port, save):
    folder = fixture_port(name="fixture").rename(fixture_port().parent / "mon café")
    entry = 'format = 2\n[faults.a]\nreason = """oné\ntwo"""\n'
    entry += 'shows = [{ clause = "keys.arrive", kind = "altered" }]\n'
    (folder / "known.toml").write_text(entry)
    (folder / "mine.toml").write_text(SCENARIO + 'op = "list_panes"\n')

    def read():
        port = find_port(str(folder))
        return (
            port,
            read_known(folder / "known.toml"),
            select_scenarios([str(folder / "mine.toml")]),
        )

    clean = read()
    for path in folder.rglob("*.toml"):
        path.write_bytes(save(path.read_text()))
    assert read() == clean


def test_text_in_an_old_encoding_is_not_guessed_at(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(SCENARIO.encode("latin-1"))
    with pytest.raises(InvalidFile, match="line 1: not valid UTF-8"):
        select_scenarios([str(path)])


def test_every_scenario_of_ours_is_valid():
    assert len(select_scenarios([])) == len(all_scenarios()) > 60


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit):
        build_parser([command]).parse_args([command, "--help"])
    assert f"conform {command}" in capsys.readouterr().out.partition("example:")[2]


def test_the_shell_completes_ports(conform, tmp_path):
    offered = tmp_path / "offered"
    line = "conform run j"
    asked = {"_ARGCOMPLETE": "1", "COMP_LINE": line, "COMP_POINT": str(len(line))}
    conform(env={**asked, "_ARGCOMPLETE_STDOUT_FILENAME": str(offered)})
    assert sorted(offered.read_text().split("\v")) == ["java", "julia"]
    assert "complete " in conform("completion", "bash").stdout
