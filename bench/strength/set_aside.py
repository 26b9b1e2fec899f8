"""The mutants that no contract could catch. set-aside.toml lists them, under their reasons."""

import fnmatch
from pathlib import Path

from bench.strength.operators import Mutant
from harness.support.files import read_toml

PATH = Path(__file__).with_name("set-aside.toml")


def reasons_for(mutants: list[Mutant], version: str) -> dict[Mutant, str]:
    """Why each of these is set aside, for those that are."""
    reasons = {}
    for entry in read_toml(PATH).get(version, []):
        for mutant in mutants:
            if any(fnmatch.fnmatchcase(mutant.id, glob) for glob in entry["mutants"]):
                reasons[mutant] = entry["reason"]
    return reasons
