"""What a draw found, as lines for a terminal."""

import difflib
import math
from collections import defaultdict
from statistics import NormalDist

from bench.strength.operators import Mutant
from bench.strength.probes import Probe
from bench.strength.source import TOOLS
from bench.strength.survey import Survey
from harness.support.text import fold


def interval(caught: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval for the share, which holds near 0 and 1 too."""
    z = NormalDist().inv_cdf(0.975)
    centre = caught + z * z / 2
    spread = z * math.sqrt(caught * (total - caught) / total + z * z / 4)
    return (centre - spread) / (total + z * z), (centre + spread) / (total + z * z)


def branch_lines(probes: list[Probe], survey: Survey) -> list[str]:
    """The branches under tools/ that no cell takes, by function, and then the share taken."""
    branches = [probe for probe in probes if probe.branch and probe.file.startswith(TOOLS)]
    missed = defaultdict(list)
    for probe in sorted(branches, key=lambda probe: (probe.file, probe.line, probe.branch)):
        if not survey.reach[probe]:
            missed[probe.file, probe.function].append(f"{probe.line} {probe.branch}")
    lines = ["Branches that the run never takes:"]
    for (file, function), places in missed.items():
        lines.append(f"  {file} {function}: {', '.join(places)}")
    taken = len(branches) - sum(len(places) for places in missed.values())
    share = taken / len(branches)
    return [*lines, f"It takes {taken} of {len(branches)} branches under {TOOLS} ({share:.0%})."]


def draw_lines(
    drawn: list[Mutant], caught: dict[Mutant, str], set_aside: dict[Mutant, str], survey: Survey
) -> list[str]:
    lines = []
    survivors = 0
    for mutant in sorted(drawn, key=lambda mutant: (mutant.file, mutant.line)):
        if mutant in caught:
            lines.append(f"caught     {mutant.id}: {caught[mutant]}")
        elif mutant in set_aside:
            lines.append(f"set aside  {mutant.id}: {set_aside[mutant]}")
        else:
            survivors += 1
            cells = len(survey.cells_for(mutant))
            lines.append(
                f"SURVIVED   {mutant.id} in {mutant.function}; cells that reach it: {cells}"
            )
            lines.append(f"           {_change_in(mutant)}")
    counted = len(caught) + survivors
    lines.append(f"Of {len(drawn)} mutants, {len(drawn) - counted} are set aside.")
    if counted:
        low, high = interval(len(caught), counted)
        lines.append(
            f"The run catches {len(caught)} of the other {counted}: {len(caught) / counted:.0%} "
            f"(95% interval: {low:.0%} to {high:.0%})."
        )
    return lines


def _change_in(mutant: Mutant) -> str:
    """The code before and after. Of a long call, only the words that differ."""
    before, after = mutant.before.split(), mutant.after.split()
    if len(mutant.before) > 80 and mutant.after != "pass":
        changes = list(difflib.ndiff(before, after))
        before = [line[2:] for line in changes if line.startswith("- ")]
        after = [line[2:] for line in changes if line.startswith("+ ")]
    return f"{fold(' '.join(before), 100)}  ->  {fold(' '.join(after), 100) or 'nothing'}"
