"""One real run with something of every kind in it, and a browser to read its page."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

import pytest
from run_json import json_of_ports
from varied_ports import CATALOG, SEMICOLON, as_earlier, as_tonight, make_ports

# Markup, an escape sequence, controls, a bidirectional override, pipes, backticks and a byte
# that is not UTF-8. Whatever would run it sets `window.owned` or makes the file `owned`.
HOSTILE = (
    "</pre></script></text><script>window.owned=1</script><img src=x onerror=window.owned=1>"
    "]]>&amp;\x1b[2J\x07\x00\u202e | ``` $(touch owned) `touch owned` [a](javascript:1) '\" \udcff"
)
HOSTILE_FAULT = f"""

@fault
def hostile() -> None:
    text = {HOSTILE!a}
    for stream in (sys.stderr, sys.stdout):
        os.write(stream.fileno(), text.encode(errors="surrogateescape") + b"\\n")
    _alter("capture", lambda _: {{"text": text + "x" * 100_000}})
"""
# Panes from wide to tiny, in windows with long names, that show wide characters and markup.
CROWD = """
title = "A capture <b>among</b> many panes"

[[steps]]
tmux = ["new-session", "-d", "-s", "<img src=x onerror=owned=1> and a very long name", "cat"]
as = "work"

[[steps]]
tmux = ["new-window", "-d", "-t", "{{work.session}}", "-n", "日本語 window </text> {{n}}", "cat"]
times = 9

[[steps]]
tmux = ["split-window", "-d", "-h", "-t", "{{work.pane}}", "cat"]

[[steps]]
feed = { pane = "work", text = "</text><b>{{n}}</b> $(touch owned) 日本語🙂 WWWW\\n", times = 30 }

[[steps]]
op = "capture"
args = { pane = "work" }

[[steps]]
tmux = ["split-window", "-d", "-h", "-t", "{{work.pane}}", "cat"]
times = 3

[[steps]]
tmux = ["split-window", "-d", "-t", "{{work.pane}}", "cat"]
times = 3
"""


@pytest.fixture(scope="session")
def mixed(shared_by_workers, conform_once, fixture_port, tmp_path_factory):
    """`sound` is right, `liar` alters captures, `hostile` says anything, `absent` cannot run."""
    play = partial(play_mixed, conform_once, fixture_port, tmp_path_factory)
    return shared_by_workers("mixed", play)


def play_mixed(conform_once, fixture_port, tmp_path_factory):
    scenario = tmp_path_factory.mktemp("it's `here`") / "own" / "crowd.toml"
    scenario.parent.mkdir()
    scenario.write_text(CROWD)
    hostile = fixture_port("hostile", name="hostile")
    with (hostile / "server/faults.py").open("a") as faults:
        faults.write(HOSTILE_FAULT)
    absent = fixture_port(name="absent")
    manifest = (absent / "port.toml").read_text().partition("[install]")[0]
    (absent / "port.toml").write_text(manifest)  # with no package, it cannot be installed
    ports = [fixture_port(name="sound"), fixture_port("alters-text", name="liar"), hostile, absent]
    scenarios = ["--scenario", "example/borrowed", "--scenario", scenario]
    finished = conform_once("run", *ports, *scenarios, "--jobs", "1")
    assert finished.status == 1, finished.stderr
    return finished


@pytest.fixture(scope="session")
def nights(shared_by_workers, conform_once, fixture_port):
    """The folders of three runs of the varied ports. The last has a page, with the history."""
    tonight = shared_by_workers("nights", partial(play_nights, conform_once, fixture_port))
    return folders_of_nights(tonight)


def folders_of_nights(tonight):
    return [tonight.folder.with_name("first"), tonight.folder.with_name("second"), tonight.folder]


def play_nights(conform_once, fixture_port):
    cells = ("--scenario", SEMICOLON, "--scenario", CATALOG, "--protocol", "2025-11-25")
    played = conform_once("run", *make_ports(fixture_port), *cells, "--advisory", "--jobs", "2")
    assert played.status == 1, played.stderr
    tonight = as_tonight(played.run)
    runs = [as_earlier(tonight, 1, is_whole=False), as_earlier(tonight, 2, is_whole=True), tonight]
    folders = folders_of_nights(played)
    for folder, run in zip(folders, runs, strict=True):
        folder.mkdir(exist_ok=True)
        (folder / "run.json").write_text(json.dumps(run))
    reported = conform_once("report", folders[2], "--history", folders[0], "--history", folders[1])
    assert reported.status == 0, reported.stderr
    return played


@pytest.fixture(scope="session")
def site_folder():
    folder = os.environ.get("CONFORM_TEST_RECORDINGS")
    assert folder, "set CONFORM_TEST_RECORDINGS to a folder of the docs site's transcripts"
    return Path(folder)


@pytest.fixture
def edited(mixed, tmp_path):
    """A copy of the mixed run's folder with only these ports, after `change(run)`."""

    def copy(*ports, change=lambda run: None, name="copy"):
        folder = shutil.copytree(mixed.folder, tmp_path / name)
        run = json_of_ports(mixed.run, *ports) if ports else mixed.run
        change(run)
        (folder / "run.json").write_text(json.dumps(run))
        return folder

    return copy


@pytest.fixture
def poisoned(edited, conform):
    """The reports of a run with hostile text wherever run.json holds words from elsewhere."""

    def poison(run):
        for subject in run["subjects"]:
            subject |= dict.fromkeys(["toolchain", "source", "commit", "repository"], HOSTILE)
            subject |= {"notes": [HOSTILE], "dependencies": {HOSTILE: HOSTILE}, "origin": "server"}
            subject["surface"] |= {"gaps": {"run": HOSTILE}, "conventions": {HOSTILE: HOSTILE}}
        for each in (*run["subjects"], *run["cells"], *run["results"], *run["faults"]):
            each |= {"port": f"../{HOSTILE}"[:60], "version": HOSTILE, "tmux": HOSTILE}
        for each in (*run["cells"], *run["results"]):
            each |= {"scenario": HOSTILE + each["scenario"], "reason": HOSTILE, "title": HOSTILE}
            for evidence in each.get("findings", []):
                evidence["summary"] += HOSTILE
        for fault in run["faults"]:
            fault |= dict.fromkeys(["title", "pattern", "reason"], HOSTILE) | {"tools": [HOSTILE]}
        for cell in run["cells"]:
            cell["rerun"].append(HOSTILE)

    folder = edited("hostile", change=poison)
    shutil.rmtree(folder / "badges")
    assert conform("report", folder).status == 0
    return folder


@pytest.fixture(scope="session")
def chromium():
    assert shutil.which("chromium") or shutil.which("chromium-browser"), "install chromium"


@pytest.fixture
def visit(chromium, browser):
    """Opens a file. The test fails if the page logs an error or asks for anything else."""
    contexts, trouble = [], []

    def open_page(path, anchor="", **options):
        contexts.append(browser.new_context(offline=True, **options))
        page, url = contexts[-1].new_page(), path.as_uri()
        page.set_default_timeout(90_000)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("request", lambda sent: sent.url == url or trouble.append(sent.url))
        page.goto(url + anchor)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []
