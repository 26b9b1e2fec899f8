"""Proof that every check can fail: each is shown a good recording, and then a wrong one."""

import functools
import importlib
import pkgutil

from harness.mutants.base import REGISTERED, Mutant


@functools.cache
def all_mutants() -> list[Mutant]:
    # Each module registers its mutants when it is imported.
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    return sorted(REGISTERED, key=lambda each: (each.clause, each.name))
