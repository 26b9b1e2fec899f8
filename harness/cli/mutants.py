"""`conform mutants`."""

import argparse
import fnmatch

from harness.cli import options
from harness.contract.clauses import clauses
from harness.mutants.habits import adapter_text, all_habits, habits_named
from harness.mutants.trial import hold_trial
from harness.sandbox.choose import choose_isolation
from harness.support.backups import write_generated
from harness.support.errors import UsageError, did_you_mean
from harness.support.files import json_text, read_json, require_replaceable
from harness.support.paths import CONTRACTS
from harness.support.progress import to_stderr
from harness.support.text import count

EXAMPLE = "conform mutants --clause 'run.*'"
_SEAL_SIGNATURE = r'"contracts": .*"survivors": '


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--clause",
        action="append",
        metavar="GLOB",
        help="try only these clauses, and leave the seal alone; repeatable",
    )
    parser.add_argument(
        "--habit",
        action="append",
        default=[],
        metavar="NAME",
        help="try only this fair habit or group of them, and leave the seal alone; repeatable",
    )
    parser.add_argument(
        "--print-adapter",
        action="store_true",
        help="try nothing, but print a port.toml for the reference server with those habits",
    )
    parser.add_argument("--check", action="store_true", help="verify the seal; do not write it")
    parser.add_argument(
        "--seal",
        type=options.output_path,
        default=CONTRACTS / "seal.json",
        metavar="FILE",
        help="default: seal.json beside the contracts",
    )
    options.add_isolation_option(parser)


def execute(args: argparse.Namespace) -> int:
    for pattern in args.clause or []:
        if not fnmatch.filter(clauses(), pattern):
            raise UsageError(f"No clause matches {pattern!r}.", did_you_mean(pattern, clauses()))
    habits = habits_named(args.habit)
    if args.print_adapter:
        if not habits or args.clause or args.check:
            raise UsageError(
                "--print-adapter goes with --habit, and with no --clause or --check.",
                "Try `conform mutants --habit lenient --print-adapter`.",
            )
        print(adapter_text(habits), end="")
        return 0
    is_whole = not args.clause and not habits
    if args.clause and args.check:
        raise UsageError("The seal covers every clause.", "Leave out --clause or --check.")
    if habits and args.check:
        raise UsageError("The seal covers every habit.", "Leave out --habit or --check.")
    sealed = read_json(args.seal) if args.check else None
    if is_whole and not args.check:
        next_step = "Move it, or name another file with --seal."
        require_replaceable(args.seal.parent, args.seal.name, _SEAL_SIGNATURE, next_step)
    isolation, _ = choose_isolation(args.isolation, [], to_stderr)  # only our own server runs
    if is_whole:
        trial = hold_trial(["*"], all_habits(), isolation, to_stderr)
    else:
        trial = hold_trial(args.clause or [], habits, isolation, to_stderr)
    problems = {
        "SURVIVOR": trial.survivors,
        "VACUOUS": trial.vacuous,
        "FALSE ALARM": trial.false_alarms,
    }
    for label, lines in problems.items():
        for line in lines:
            print(label, line)
    print(
        f"{count(trial.checks, 'check')}, {count(trial.mutants, 'mutant')}, "
        f"{count(trial.habits, 'habit')}: "
        f"{count(len(trial.survivors), 'survivor')}, {len(trial.vacuous)} vacuous, "
        f"{count(len(trial.false_alarms), 'false alarm')}."
    )
    if args.check and sealed != trial.seal():
        print(f"{args.seal} does not match these contracts and checks. Run `conform mutants`.")
        return 1
    if is_whole:
        if not args.check:
            write_generated(args.seal, json_text(trial.seal()), to_stderr)
        print(f"{args.seal}: contracts {trial.seal()['contracts']}")
    return int(any(problems.values()))
