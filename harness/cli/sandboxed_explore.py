"""`conform explore` as `conform serve` starts it, which is never without a sandbox."""

import sys

from harness.cli.explore import execute
from harness.cli.main import build_parser, run_reporting_errors
from harness.sandbox.choose import choose_sandbox
from harness.support.progress import to_stderr


def main() -> int:
    args = build_parser(["explore"]).parse_args(["explore", *sys.argv[1:]])
    args.isolation = choose_sandbox(args.isolation, to_stderr)
    execute(args)  # the server reads the verdict from the run, so our status is only for errors
    return 0


if __name__ == "__main__":
    sys.exit(run_reporting_errors(main))
