"""Count the tool calls that a run judged."""

import json
from pathlib import Path

from harness.model.recording import Recording, load_recording


def recordings_of(out: Path) -> list[Recording]:
    cells = json.loads((out / "run.json").read_text())["cells"]
    return [load_recording(out / cell["recording"]) for cell in cells if "recording" in cell]


def judged_calls(out: Path) -> int:
    """A cell's operations, but for lookups, warm-ups, and a request that it has made before."""
    return sum(len(_distinct_requests(recording)) for recording in recordings_of(out))


def _distinct_requests(recording: Recording) -> set[str]:
    requests = set()
    for log in recording.servers:
        for line in log.wire:
            if line.part is None or line.step is None:
                continue
            step = recording.steps[line.step]
            if not step.lookup and not step.spec.aside:
                params = json.loads(line.text)["params"]
                params.pop("_meta", None)
                requests.add(json.dumps(params))  # of a tool, a resource or a completion
    return requests
