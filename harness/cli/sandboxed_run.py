"""`conform run` for a caller: never without a sandbox, and with a line for each cell done."""

import sys
from dataclasses import replace

from harness.cli.main import build_parser, within_boundary
from harness.cli.run import request_from
from harness.runs.live import run
from harness.sandbox.choose import choose_sandbox
from harness.support.progress import tell_parent, to_stderr


def main() -> int:
    request = request_from(build_parser(["run"]).parse_args(["run", *sys.argv[1:]]))
    request = replace(request, isolation=choose_sandbox(request.isolation, to_stderr))
    run(request, to_stderr, lambda _, done, total: tell_parent(done=done, total=total))
    return 0


if __name__ == "__main__":
    sys.exit(within_boundary(main))
