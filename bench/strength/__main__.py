"""Put random bugs into the Python port, and see how many the default run catches."""

import argparse
import random
import sys

from bench.strength.hunt import Hunt
from bench.strength.operators import Mutant, mutants_in
from bench.strength.probes import with_probes
from bench.strength.report import branch_lines, draw_lines
from bench.strength.set_aside import reasons_for
from bench.strength.source import PortSource
from bench.strength.survey import Survey
from harness.adapters.ports import find_port
from harness.contract.scenarios import select_scenarios
from harness.model.ports import Target
from harness.scheduling.plan import Plan, make_plan
from harness.scheduling.request import Request
from harness.scheduling.slots import slots_of
from harness.support.errors import ConformError, InstallError, UsageError
from harness.support.progress import to_stderr


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="nox -s strength --", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="new by default")
    parser.add_argument("--count", type=int, default=100, help="mutants to draw; 0 for none")
    parser.add_argument("--mutant", action="append", default=[], help="an id, in place of a draw")
    parser.add_argument("--scenario", action="append", default=[], help="as for `conform run`")
    parser.add_argument("--fresh", action="store_true", help="take no survey from the cache")
    return parser.parse_args()


def plan_of(patterns: list[str]) -> Plan:
    request = Request([Target(find_port("py"))], select_scenarios(patterns))
    # A mutant may kill or type anything, so it never runs without a sandbox.
    plan, _ = make_plan(request, slots_of(request), "bwrap", to_stderr)
    for prepared in plan.prepared_subjects.values():
        if prepared.subject.error:
            raise InstallError(prepared.subject.error)
    return plan


def draw(source: PortSource, options: argparse.Namespace) -> list[Mutant]:
    by_id: dict[str, Mutant] = {}
    for file in source.files():
        by_id |= {mutant.id: mutant for mutant in mutants_in(file, source.parse(file))}
    if options.mutant:
        if unknown := set(options.mutant) - by_id.keys():
            raise UsageError(f"There is no mutant {min(unknown)}.", "Copy an id from a draw.")
        return [by_id[name] for name in dict.fromkeys(options.mutant)]
    if options.count == 0:
        return []
    if not 0 <= options.count <= len(by_id):
        raise UsageError(f"Cannot draw {options.count} mutants.", f"Give 0 to {len(by_id)}.")
    print(f"Seed {options.seed}: {options.count} of {len(by_id)} possible mutants.", flush=True)
    return random.Random(options.seed).sample(list(by_id.values()), options.count)


def measure(options: argparse.Namespace) -> None:
    plan = plan_of(options.scenario)
    (prepared,) = plan.prepared_subjects.values()
    source = PortSource.of(prepared)
    drawn = draw(source, options)

    probes, _ = with_probes(source)
    survey = Survey(plan, probes, use_cache=not options.fresh)
    to_stderr(f"Playing {len(survey.unknown)} cells with no mutant, to see what each reaches")
    survey.play(survey.unknown)
    print("\n".join(branch_lines(probes, survey)), flush=True)
    reasons = reasons_for(drawn, prepared.subject.version)
    hunt = Hunt(plan, survey, [mutant for mutant in drawn if mutant not in reasons])
    hunt.run(to_stderr)
    for cell, clause in survey.failing.items():
        print(f"Left out, since it breaks {clause} with no mutant: {cell}")
    if drawn:
        print("\n".join(draw_lines(drawn, hunt.caught, reasons, survey)))


def main() -> int:
    try:
        measure(parse_arguments())
    except ConformError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 130
    return 0


raise SystemExit(main())
