import json
import subprocess
import sys
from pathlib import Path

import pytest


def conform(*words):
    command = [sys.executable, "-m", "harness", *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


@pytest.mark.usefixtures("locked_python")
def test_one_failure_does_not_stop_the_other_installs(monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    done = conform("install", "py@9.9.9", "reference", "--json", "--isolation=none")
    assert done.returncode == 3, done.stderr
    assert "py 9.9.9: asking the index failed" in done.stderr
    listing = json.loads(done.stdout)
    assert [server["origin"] for server in listing["installed"]] == ["bundled"]
    assert Path(listing["tools"][0]["tmux"]).exists()


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "Nothing was named"),
        (["--tool", "pyton"], "Did you mean 'python'"),
        (["--tool", "tmux-../x"], "no such lock"),
        (["reference"], "only Python and Julia releases"),
        (["py@../x"], "not a version"),
    ],
)
def test_lock_refuses_what_it_cannot_lock(words, complaint):
    done = conform("lock", *words)
    assert done.returncode == 2
    assert complaint in done.stderr
