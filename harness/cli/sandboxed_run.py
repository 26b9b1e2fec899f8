"""`conform run` as `conform serve` starts it: always in a sandbox, and reporting each cell."""

import sys
from dataclasses import replace

from harness.cli.main import build_parser, run_reporting_errors
from harness.cli.run import request_from
from harness.runs.live import run
from harness.sandbox.choose import choose_sandbox
from harness.support.progress import tell_parent, to_stderr


def main() -> int:
    args = build_parser(["run"]).parse_args(["run", *sys.argv[1:]])
    request = request_from(args)
    request = replace(request, isolation=choose_sandbox(request.isolation, to_stderr))
    run(request, to_stderr, lambda advance: tell_parent(done=advance.done, total=advance.total))
    return 0


if __name__ == "__main__":
    sys.exit(run_reporting_errors(main))
