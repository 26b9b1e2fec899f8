"""One small run with real findings, for all that explains or draws one."""

import pytest

from harness.cli.main import main

MARKUP = '<b>"&amp;\\'
SCENARIO = f"""\
title = 'A title with {MARKUP} in it'
[[steps]]
op = "create_session"
args = {{ name = "a#[b]<i>&" }}
"""


@pytest.fixture(scope="session")
def faulty_run(conform_once, fixture_port, tmp_path_factory):
    own = tmp_path_factory.mktemp("scenarios") / "own/markup.toml"
    own.parent.mkdir()
    own.write_text(SCENARIO)
    chosen = ("--scenario", "example/*", "--scenario", own)
    finished = conform_once("run", fixture_port("doubles-every-hash"), "--jobs", 1, *chosen)
    assert finished.clauses("fail") == {"name.exact"}, finished.stdout
    return finished


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs `conform` in this process, and gives its status, its stdout and its stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CONFORM_DEBUG", "1")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*words):
        status = main(list(map(str, words)))
        return status, *capsys.readouterr()

    return run
