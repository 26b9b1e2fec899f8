"""`conform explore`."""

import argparse
import math
import random
import re

from harness.cli import options
from harness.cli.conclusion import conclude
from harness.cli.targets import targets_from, tmuxes_from
from harness.explore.explorer import Budget
from harness.explore.job import explore
from harness.scheduling.request import Request
from harness.support.progress import StatusLine, to_stderr
from harness.support.text import count

EXAMPLE = "conform explore rs --minutes 5 --seed 7"
_USUAL_STEPS = 1000


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_target_options(parser, ports=1)
    options.add_isolation_option(parser)
    parser.add_argument(
        "--seed", type=_seed, metavar="N", help="the same seed gives the same steps; new by default"
    )
    parser.add_argument(
        "--steps",
        type=options.positive,
        metavar="N",
        help=f"stop after this many calls and outside changes; {_USUAL_STEPS} without --minutes",
    )
    parser.add_argument("--minutes", type=_minutes, metavar="N", help="stop after this long")
    parser.add_argument(
        "--jobs",
        type=options.positive,
        metavar="N",
        help="servers to explore at once; 1 by default",
    )
    options.add_no_baseline_option(parser)
    options.add_out_option(parser)


def _seed(text: str) -> int:
    return 0 if text == "0" else options.positive(text)


def _minutes(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text) or not float(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return float(text)


def _budget_from(args: argparse.Namespace) -> Budget:
    seed = args.seed
    if seed is None:
        seed = random.randrange(1_000_000)
    if args.minutes:
        return Budget(seed=seed, steps=args.steps or math.inf, seconds=args.minutes * 60)
    return Budget(seed=seed, steps=args.steps or _USUAL_STEPS, seconds=math.inf)


def execute(args: argparse.Namespace) -> int:
    request = Request(
        targets=targets_from(args),
        scenarios=[],
        tmuxes=tmuxes_from(args),
        isolation=args.isolation,
        jobs=args.jobs,
        use_baseline=not args.no_baseline,
        out=args.out,
    )
    status = StatusLine()

    def on_steps(steps: int, failures: int) -> None:
        status.show(f"{count(steps, 'step')} played, {count(failures, 'failure')} found")

    return conclude(explore(request, _budget_from(args), to_stderr, on_steps), args.out)
