"""How soon a default run gives the verdict of the worked examples."""

import signal
import subprocess
import sys
import time
from pathlib import Path

from bench.measure import Cost


def until_examples_verdict(out: Path, port: str) -> Cost:
    """Start the default run, and interrupt it once it has said how the examples went."""
    command = [sys.executable, "-m", "harness", "run", port, "--out", str(out)]
    started = time.monotonic()
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr
        for line in process.stderr:
            if "the worked examples." in line:
                seconds = time.monotonic() - started
                process.send_signal(signal.SIGTERM)
                process.communicate()
                return Cost(seconds, cpu=0)
    sys.exit(f"The run of {port} gave no verdict on the worked examples.")
