"""Run one command, and end it and all it started once our standard input closes.

The harness holds the other end of that pipe, so this works even when it is killed outright.
This file runs as a script and imports nothing of the harness:

    guard.py [--scratch FOLDER] [--afterwards JSON] [--lifeline DESCRIPTOR] COMMAND...

--scratch     Remove this folder at the end, which a harness that was killed cannot do.
--afterwards  Run this command, a JSON list of words, once all the rest has ended.
--lifeline    Watch this descriptor in the place of standard input, which the command then gets.
"""

import contextlib
import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def main(command: list[str]) -> int:
    scratch = _take_option(command, "--scratch")
    afterwards = json.loads(_take_option(command, "--afterwards") or "[]")
    lifeline = int(_take_option(command, "--lifeline") or 0)
    if sys.platform == "linux":
        # A descendant whose parent ends then becomes our child, and not that of init.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        stdin = None if lifeline else subprocess.DEVNULL
        child = subprocess.Popen(command, stdin=stdin, process_group=0)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return 127

    def end_group() -> None:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)

    def end_with_harness() -> None:
        os.read(lifeline, 1)  # nothing is ever written, so this returns when the pipe closes
        end_group()

    signal.signal(signal.SIGTERM, lambda *_: end_group())
    threading.Thread(target=end_with_harness, daemon=True).start()
    status = child.wait()
    end_group()
    # Build daemons leave the group, but they become our children when their parents end.
    while orphans := _children():
        for pid in orphans:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)
    if afterwards:
        quiet = subprocess.DEVNULL  # whoever read our output may be dead
        subprocess.run(afterwards, stdin=quiet, stdout=quiet, stderr=quiet, check=False)
    if status < 0:  # a signal ended it, which a shell reports as 128 plus the signal's number
        return 128 - status
    return status


def _take_option(words: list[str], option: str) -> str | None:
    """If `words` starts with the option, remove it and its value, and give the value."""
    if words[0] != option:
        return None
    value = words[1]
    del words[:2]
    return value


def _children() -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            # The line is "PID (NAME) STATE PARENT ...", and NAME may hold any character.
            after_name = stat.read_bytes().rpartition(b")")[2]
            parent = int(after_name.split()[1])
            if parent == os.getpid():
                found.append(int(stat.parent.name))
    return found


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
