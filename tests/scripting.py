"""Set up tests/adapt/scripted_agent.py, and read back what it was asked."""

import json
import shlex
import sys
from pathlib import Path


class Agent:
    def __init__(self, folder, turns, resumes=True, **more):
        folder.mkdir()
        self.script = folder / "script.json"
        self.script.write_text(json.dumps({"turns": turns, "resumes": resumes, **more}))
        program = Path(__file__).parent / "adapt/scripted_agent.py"
        self.command = shlex.join([sys.executable, "-I", "-S", str(program), str(self.script)])

    def heard(self, *events):
        log = self.script.with_suffix(".log")
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [each for each in map(json.loads, lines) if each["event"] in events]

    def order(self):
        return [each["event"] for each in self.heard("new", "load", "prompt", "delete")]
