"""A bug report's script prints what a server said, and none of it steers the terminal."""

import os
import subprocess

import pytest

from harness.report.reproduce import reproduction
from harness.support.paths import PACKAGE

FUNCTIONS = (PACKAGE / "report/reproduce.sh").read_text()


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        (b"a\x1b[2J\x07\r\x7f", "a?[2J???"),
        ("\x80\x9b2J\x9f".encode(), "??2J?"),
        ("a\u202eb\u2066c\u2028".encode(), "a?b?c?"),
        (b"\x9b2J", "?2J"),
        (b"\xc3\xa9\x9b\xe6\x97", "é???"),
        (b"\xe0\x82\x9b", "???"),  # U+009B, in more bytes than UTF-8 allows
        # The second byte of Û is 0x9b.
        ("Û\t日本 \U0001f600 \u0800\nnext".encode(), "Û\t日本 \U0001f600 \u0800\nnext"),
    ],
)
def test_only_printable_text_is_shown(tmp_path, said, shown):
    start = FUNCTIONS.index("printable() {")
    definitions = FUNCTIONS[start : FUNCTIONS.index("put() {")]
    command = ["bash", "-c", f'{definitions}show "$1"', "repro.sh", said]
    env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
    done = subprocess.run(command, env=env, capture_output=True, check=True)
    assert done.stdout.decode() == f"{shown}\n"


PRINTS_CONTROLS = r"""
title = "tmux and the server both print controls"

[[steps]]
tmux = ["new-session", "-d", "-s", "work", "sleep", "86400"]

[[steps]]
tmux = ["set-buffer", "-b", "odd", "before\u009b2J\u001b[2Jafter"]

[[steps]]
tmux = ["save-buffer", "-b", "odd", "-"]

[[steps]]
op = "show_buffer"
args = { buffer = "odd" }
"""


@pytest.mark.long
def test_a_whole_script_prints_no_control(conform, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/controls.toml").write_text(PRINTS_CONTROLS)
    done = conform("run", "reference", "--scenario", "mine/controls.toml", "--isolation", "none")
    recording = done.recording("mine/controls")
    (tmp_path / "repro.sh").write_text(reproduction(recording, None))
    command = ["bash", tmp_path / "repro.sh", *recording.servers[0].command]
    env = {"PATH": os.environ["PATH"], "TMUX_BIN": recording.places["tmux"]}
    output = subprocess.run(command, env=env, capture_output=True, check=True).stdout.decode()
    assert "before?2J?[2Jafter" in output
    assert "\x9b" not in output
    assert "\x1b" not in output
