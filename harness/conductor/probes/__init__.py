"""Steps that need code. `probe = "module.function"` in a scenario calls `function(stage, with)`.

A probe only sends and records: it labels its lines, and checks find them by those labels. It may
raise NotDone. The scenario's server is started first unless the probe is marked `own_servers`.
"""

import importlib
from collections.abc import Callable

from harness.conductor.stage import Stage
from harness.errors import InvalidFile
from harness.files import Json

Probe = Callable[[Stage, Json], None]
STARTS_ITS_OWN: set[Probe] = set()


def own_servers(probe: Probe) -> Probe:
    STARTS_ITS_OWN.add(probe)
    return probe


def find_probe(name: str) -> Probe:
    module, _, function = name.partition(".")
    try:
        probe: Probe = getattr(importlib.import_module(f"{__name__}.{module}"), function)
    except (ModuleNotFoundError, AttributeError):
        raise InvalidFile(f"Unknown probe {name!r}.", "See harness/conductor/probes/.") from None
    return probe
