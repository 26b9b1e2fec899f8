"""`conform mutants`."""

import argparse
import fnmatch

from harness.cli import options
from harness.contract.clauses import clauses
from harness.mutants.habits import Habit, adapter_text, all_habits, habits_named
from harness.mutants.trial import Trial, hold_trial
from harness.sandbox.choose import choose_isolation
from harness.support.backups import write_generated
from harness.support.errors import UsageError, did_you_mean
from harness.support.files import json_text, read_json, require_replaceable
from harness.support.paths import CONTRACTS
from harness.support.progress import to_stderr
from harness.support.text import count

EXAMPLE = "conform mutants --clause 'run.*'"
_SEAL_SIGNATURE = r'"contracts": .*"survivors": '  # tells a seal from another's file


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
    patterns = args.clause or []
    for pattern in patterns:
        if not fnmatch.filter(clauses(), pattern):
            raise UsageError(f"No clause matches {pattern!r}.", did_you_mean(pattern, clauses()))
    habits = habits_named(args.habit)

    if args.print_adapter:
        if not habits or patterns or args.check:
            raise UsageError(
                "--print-adapter goes with --habit, and with no --clause or --check.",
                "Try `conform mutants --habit lenient --print-adapter`.",
            )
        print(adapter_text(habits), end="")
        return 0

    if args.check:
        if patterns:
            raise UsageError("The seal covers every clause.", "Leave out --clause or --check.")
        if habits:
            raise UsageError("The seal covers every habit.", "Leave out --habit or --check.")
        return _check_seal(args)
    if patterns or habits:
        return _exit_status(_hold_and_show(patterns, habits, args.isolation))
    return _write_seal(args)


def _check_seal(args: argparse.Namespace) -> int:
    sealed = read_json(args.seal)  # first, so that a missing file is refused before the long trial
    trial = _hold_and_show(["*"], all_habits(), args.isolation)
    if sealed != trial.seal():
        print(f"{args.seal} does not match these contracts and checks. Run `conform mutants`.")
        return 1
    print(f"{args.seal}: contracts {trial.seal()['contracts']}")
    return _exit_status(trial)


def _write_seal(args: argparse.Namespace) -> int:
    next_step = "Move it, or name another file with --seal."
    require_replaceable(args.seal.parent, args.seal.name, _SEAL_SIGNATURE, next_step)
    trial = _hold_and_show(["*"], all_habits(), args.isolation)
    write_generated(args.seal, json_text(trial.seal()), to_stderr)
    print(f"{args.seal}: contracts {trial.seal()['contracts']}")
    return _exit_status(trial)


def _hold_and_show(patterns: list[str], habits: list[Habit], wanted_isolation: str) -> Trial:
    isolation, _ = choose_isolation(wanted_isolation, [], to_stderr)  # only our own server runs
    trial = hold_trial(patterns, habits, isolation, to_stderr)
    for line in trial.survivors:
        print("SURVIVOR", line)
    for line in trial.vacuous:
        print("VACUOUS", line)
    for line in trial.false_alarms:
        print("FALSE ALARM", line)
    print(
        f"{count(trial.checks, 'check')}, {count(trial.mutants, 'mutant')}, "
        f"{count(trial.habits, 'habit')}: "
        f"{count(len(trial.survivors), 'survivor')}, {len(trial.vacuous)} vacuous, "
        f"{count(len(trial.false_alarms), 'false alarm')}."
    )
    return trial


def _exit_status(trial: Trial) -> int:
    if trial.survivors or trial.vacuous or trial.false_alarms:
        return 1
    return 0
