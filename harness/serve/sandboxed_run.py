"""`conform run` for a caller: never without a sandbox, and with a line for each cell done."""

import sys
from dataclasses import replace

from harness.cli.main import build_parser, within_boundary
from harness.cli.run import request_from
from harness.progress import to_stderr
from harness.runner.run import run
from harness.sandbox.choose import choose_sandbox


def main() -> int:
    request = request_from(build_parser(["run"]).parse_args(["run", *sys.argv[1:]]))
    request = replace(request, isolation=choose_sandbox(request.isolation, to_stderr))
    run(request, to_stderr, lambda _, done, total: to_stderr(f"{done} of {total} cells done"))
    return 0


if __name__ == "__main__":
    sys.exit(within_boundary(main))
