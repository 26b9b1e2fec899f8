"""Run one command, and end it and all it started once our standard input closes.

The harness holds the other end of that pipe, so this works even when it is killed outright.
This file runs as a script and imports nothing of the harness.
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
    lifeline, scratch = 0, None
    if command[0] == "--scratch":  # a folder to remove at the end, which a killed harness cannot
        scratch, command = command[1], command[2:]
    afterwards: list[str] = []
    if command[0] == "--afterwards":  # a command, in JSON, to run once all the rest has ended
        afterwards, command = json.loads(command[1]), command[2:]
    if command[0] == "--lifeline":  # watch this descriptor instead, and pass our input on
        lifeline, command = int(command[1]), command[2:]
    if sys.platform == "linux":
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
        os.read(lifeline, 1)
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
    return status if status >= 0 else 128 - status


def _children() -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(stat.parent.name))
    return found


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
