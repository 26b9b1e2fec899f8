"""The work of `generate_pikchr`, in a process that the server can end. Its job is a JSON file."""

import json
import sys
from pathlib import Path

from harness.cli.main import run_reporting_errors
from harness.model.stored import from_json, to_json
from harness.serve.sketch_job import SketchJob
from harness.serve.sketching import sketch
from harness.support.progress import to_stderr


def main() -> int:
    job = from_json(json.loads(Path(sys.argv[1]).read_bytes()), SketchJob)
    result = sketch(job, to_stderr)
    print(json.dumps(to_json(result)))
    return 0


if __name__ == "__main__":
    sys.exit(run_reporting_errors(main))
