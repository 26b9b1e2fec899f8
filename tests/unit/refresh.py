"""Record the reference server again for the unit tests: `python tests/unit/refresh.py`."""

import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

from msgspec.structs import replace

from harness.model.recording import load_recording, pack
from harness.runs.load import load_run

RECORDINGS = Path(__file__).parents[1] / "fixtures/recordings"
SCENARIOS = [
    *("example/checks", "example/borrowed", "effect/keys", "effect/copy-mode", "effect/window"),
    *("effect/kill-pane", "effect/missing-directory-split", "listing/several", "listing/dead-pane"),
    *("literal/keys-help", "literal/keys-unicode", "run/output-blank-lines", "run/status-3"),
    *("run/long-output-screen", "reply/timed-out", "wait/pane-dies", "wait/coloured"),
    *("readonly/reads", "restart/reads", "target/no-such-pane-empty", "target/inactive-pane"),
    *("lifecycle/cancel-wait", "effect/dead-pane-paste"),
    *("world/plain.reads", "world/plain.inputs", "world/plain.changes", "world/plain.follow"),
]


def file_of(scenario):
    return RECORDINGS / f"{scenario.replace('/', '_')}.json.gz"


def without_this_machine(recording):
    recording.places["tmux"] = "/usr/bin/tmux"
    for log in recording.servers:
        log.command = ["server"]
    for state in recording.states:
        for index, process in enumerate(state.processes):
            if process.owner in ("tmux", "server"):
                state.processes[index] = replace(process, command=process.owner)
    return recording


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        chosen = [f"--scenario={name}" for name in SCENARIOS]
        command = ["run", "reference", *chosen, "--fresh", "--isolation=bwrap", "--out", out]
        subprocess.run([sys.executable, "-m", "harness", *command], check=True)
        RECORDINGS.mkdir(exist_ok=True)
        for cell in load_run(Path(out)).cells:
            recording = without_this_machine(load_recording(Path(out, cell.recording)))
            # tmux's PATH names the cache, which is in the home of whoever runs this.
            text = gzip.decompress(pack(recording)).replace(bytes(Path.home()), b"/home/user")
            file_of(cell.scenario).write_bytes(gzip.compress(text, mtime=0))
