"""The work of `generate_pikchr`, in a process that the server can end. Its job is a JSON file."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from harness.cli.main import within_boundary
from harness.serve.sketching import SketchJob, sketch
from harness.support.progress import to_stderr


def main() -> int:
    job = SketchJob(**json.loads(Path(sys.argv[1]).read_bytes()))
    print(json.dumps(asdict(sketch(job, to_stderr))))
    return 0


if __name__ == "__main__":
    sys.exit(within_boundary(main))
