"""`conform shell`."""

import json
import os
import pty
import select
import subprocess
from pathlib import Path

import pytest

SCRIPT = """\
cat checks.log
echo '{"jsonrpc": "2.0", "id": 1, "method": "ping"}' | server
tmux -S "$SOCKET" list-sessions -F 'session #S of #{pid}'
echo "secret=$SECRET home=$HOME"
exit 7
"""


@pytest.mark.parametrize("isolation", ["bwrap", "none"])
def test_a_script_runs_beside_the_server(conform, fixture_port, isolation, request):
    if isolation == "bwrap":
        request.getfixturevalue("bwrap")
    words = ("shell", fixture_port(borrows_tmux=True), "--isolation", isolation)
    process = conform.start(*words, env={"SECRET": "ours"}, stdin=subprocess.PIPE)
    stdout, _ = process.communicate(SCRIPT, timeout=300)
    _, log, reply, session, last = stdout.splitlines()
    assert process.returncode == 7
    assert log == "2026-01-01 checks finished"
    assert json.loads(reply) == {"jsonrpc": "2.0", "id": 1, "result": {}}
    assert session.startswith("session docs of ")
    home = Path(last.removeprefix("secret= home="))
    if isolation == "bwrap":
        assert home == Path("/home/user")
    else:
        assert home.is_relative_to("/tmp")
        assert not home.exists()
        assert not Path("/proc", session.split()[-1]).exists()


def test_on_a_terminal_ctrl_c_ends_the_command_and_not_the_shell(conform, eventually):
    ours, theirs = pty.openpty()
    process = conform.start("shell", "reference", stdin=theirs, stdout=theirs)
    seen = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 4096))
        return text in seen

    try:
        eventually(lambda: shows(b"$ "))
        os.write(ours, b"sh -c 'echo up$((1 + 1)); exec sleep 600'\n")
        eventually(lambda: shows(b"up2"))
        seen.clear()
        os.write(ours, b"\x03")
        eventually(lambda: shows(b"$ "))
        os.write(ours, b"exit 5\n")
        assert conform.finish(process).status == 5
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)


def test_a_port_with_no_server_has_no_shell(conform):
    finished = conform("shell", "swift")
    assert finished.status == 3
    assert "--server" in finished.stderr
