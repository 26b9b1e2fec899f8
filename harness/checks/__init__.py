"""Pure functions from a recording to findings on clauses. Nothing here starts a process."""

import functools
import importlib
import pkgutil

from harness import operations
from harness.findings.finding import REGISTERED, Check


@functools.cache
def all_checks() -> list[Check]:
    """Every check of this package and of the operations' families, in a fixed order."""
    for name, path in ((__name__, __path__), (operations.__name__, operations.__path__)):
        for module in pkgutil.walk_packages(path, f"{name}."):
            importlib.import_module(module.name)
    return sorted(REGISTERED, key=lambda check: check.name)
