"""`conform run --fault` and `--tool`: narrow a run to the cells that bear on them."""

from dataclasses import replace

from harness.adapters.ports import surface_for
from harness.adapters.support import mapped_tools
from harness.baseline.entries import EntryRow
from harness.baseline.layers import Baseline
from harness.baseline.places import places_of, scenarios_for
from harness.contract.scenarios import Scenario
from harness.contract.traps import traps
from harness.contract.worlds import traps_in
from harness.model.keys import Case
from harness.model.ports import DEFAULT_TMUX, Target
from harness.model.run import Run
from harness.model.scenario import OperationStep, ToolStep, operation_of
from harness.runs.load import load_run
from harness.scheduling.request import Request
from harness.scheduling.slots import slots_of
from harness.support.errors import UsageError, did_you_mean
from harness.support.versions import tmux_order


def limited_to_faults(request: Request, names: list[str], may_choose_tmux: bool) -> Request:
    """A name is that of a baseline's entry, of a fault in the last run, or of a trap."""
    last_run = load_run(request.out) if (request.out / "run.json").is_file() else None
    wanted: set[tuple[str, str]] = set()  # each a port and a scenario
    rows: list[EntryRow] = []
    for name in names:
        found: set[tuple[str, str]] = set()
        for target in request.targets:
            listed = _rows_named(name, target)
            rows += listed
            scenarios = _showing(listed, request.scenarios)
            scenarios |= _seen_in(last_run, name, target)
            if not scenarios and name in traps():
                scenarios = {each.id for each in request.scenarios if _tries_trap(each, name)}
            found |= {(target.port.name, scenario) for scenario in scenarios}
        if not found:
            raise _no_such_fault(name, request, last_run)
        wanted |= found
    if may_choose_tmux:
        request = replace(request, tmuxes=_tmuxes_for(rows))
    if rows and all(row.reused for row in rows) and request.repeat == 1:
        request = replace(request, repeat=2, jobs=1)  # so that one server plays each cell twice
    return _limited_to(replace(request, faults=tuple(names)), wanted, "--fault")


def _baseline_of(target: Target) -> Baseline:
    return Baseline.of(target.port, target.version or target.port.version, target.is_local)


def _rows_named(name: str, target: Target) -> list[EntryRow]:
    rows: list[EntryRow] = []
    for entry in _baseline_of(target).entries:
        if entry.name == name:
            rows += entry.rows
    return rows


def _showing(rows: list[EntryRow], chosen: list[Scenario]) -> set[str]:
    own = [scenario.id for scenario in chosen if not scenario.is_bundled]
    scenarios: set[str] = set()
    for row in rows:
        for place in places_of(row):
            scenarios.update(scenarios_for(place, own))
    return scenarios


def _seen_in(run: Run | None, name: str, target: Target) -> set[str]:
    if run is None:
        return set()
    cells = set()
    for fault in run.faults:
        if (fault.port, fault.name) == (target.port.name, name):
            cells.update(fault.cells)
    return {cell.scenario for cell in run.cells if cell.id in cells}


def _tries_trap(scenario: Scenario, trap: str) -> bool:
    if scenario.data.settings.trap == trap:
        return True
    for step in scenario.data.steps:
        if not isinstance(step, OperationStep) or step.case is None:
            continue
        if trap in traps_in(Case.from_stored(step.case)):
            return True
    return False


def _tmuxes_for(rows: list[EntryRow]) -> list[str]:
    """The usual tmux, unless the fault shows only on others."""
    tmuxes = set()
    for row in rows:
        if not row.tmux or DEFAULT_TMUX in row.tmux:
            tmuxes.add(DEFAULT_TMUX)
        else:
            tmuxes.add(max(row.tmux, key=tmux_order))
    return sorted(tmuxes, key=tmux_order) or [DEFAULT_TMUX]


def _no_such_fault(name: str, request: Request, last_run: Run | None) -> UsageError:
    known = set(traps())
    for target in request.targets:
        known.update(entry.name for entry in _baseline_of(target).entries)
    if last_run:
        known.update(fault.name for fault in last_run.faults)
    if name in known:
        return UsageError(f"--fault {name}: no chosen scenario shows it.", "Leave out --scenario.")
    return UsageError(
        f"--fault {name}: neither the baseline nor the run in {request.out} has such a fault.",
        f"{did_you_mean(name, known)} `conform list PORT` names the known ones.",
    )


def limited_to_tools(request: Request, tools: list[str]) -> Request:
    wanted: set[tuple[str, str]] = set()
    for tool in tools:
        found = set()
        known: set[str] = set()
        for target in request.targets:
            surface = surface_for(target.port, target.version)
            known.update(mapped_tools(surface))
            operations = set()
            for name, mapping in surface.operations.items():
                if any(call.tool == tool for call in mapping.calls):
                    operations.add(name)
            for scenario in request.scenarios:
                if _calls(scenario, tool, operations):
                    found.add((target.port.name, scenario.id))
        if not found and tool in known:
            raise UsageError(
                f"--tool {tool}: no chosen scenario calls it.", "Leave out --scenario."
            )
        if not found:
            raise UsageError(
                f"--tool {tool}: the adapter maps no such tool.", did_you_mean(tool, known)
            )
        wanted |= found
    return _limited_to(request, wanted, "--tool")


def _calls(scenario: Scenario, tool: str, operations: set[str]) -> bool:
    for step in scenario.data.steps:
        if isinstance(step, ToolStep) and step.tool == tool:
            return True
        if operation_of(step) in operations and not step.aside:
            return True
    return False


def _limited_to(request: Request, wanted: set[tuple[str, str]], option: str) -> Request:
    only = set()
    for slot in slots_of(request):
        port = request.targets[slot.target].port.name
        if (port, slot.scenario) in wanted:
            only.add((port, slot.protocol, slot.scenario))
    if not only:
        raise UsageError(f"{option} leaves no cell of those that were chosen.", "Choose more.")
    return replace(request, only=frozenset(only))
