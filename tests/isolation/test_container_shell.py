"""`conform shell --isolation docker`, on pipes and on a terminal."""

import os
import pty
import select
import subprocess

SHELL = ("shell", "reference", "--isolation", "docker")


def test_a_piped_shell_gives_its_output_and_status(docker, conform):
    process = conform.start(*SHELL, stdin=subprocess.PIPE)
    stdout, stderr = process.communicate("id -u; echo aside >&2; exit 7\n", timeout=900)
    assert (process.returncode, stdout) == (7, "1000\n")
    assert "aside" in stderr


def test_killing_a_shell_on_a_terminal_leaves_no_container(docker, conform, eventually, tmp_path):
    mark = tmp_path / "mark"
    mark.touch(mode=0o644)
    ours, theirs = pty.openpty()
    process = conform.start(*SHELL, "--mount", mark, stdin=theirs, stdout=theirs, stderr=theirs)
    shown = bytearray()

    def screen():
        if select.select([ours], [], [], 1)[0]:
            shown.extend(os.read(ours, 4096))
        assert process.poll() is None, shown
        return shown

    def containers():
        return docker.containers(all=True, filters={"volume": str(mark)})

    try:
        eventually(lambda: screen().endswith(b"$ "), 900)
        os.write(ours, b"test -t 0 && echo on-$((6 * 7))\n")
        eventually(lambda: b"on-42" in screen())
        assert len(containers()) == 1
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
    eventually(lambda: not containers(), 60)
