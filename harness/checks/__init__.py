"""Pure functions from a recording to findings on clauses. Nothing here starts a process."""

import functools
import importlib
import pkgutil

from harness.evidence.findings import REGISTERED, Check


@functools.cache
def all_checks() -> list[Check]:
    """Every check of every module in this package, in a fixed order."""
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    return sorted(REGISTERED, key=lambda check: check.name)
