"""`conform run --fault` and `--tool`: narrow a run to the cells that bear on them."""

from collections import defaultdict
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

_ScenariosByPort = defaultdict[str, set[str]]  # the ids of scenarios, by the name of a port


def limited_to_faults(request: Request, names: list[str], may_choose_tmux: bool) -> Request:
    """Keep the cells that show these faults.

    A name is that of a baseline's entry, of a fault in the last run, or of a trap.
    """
    last_run = None
    if (request.out / "run.json").is_file():
        last_run = load_run(request.out)

    wanted: _ScenariosByPort = defaultdict(set)
    all_rows: list[EntryRow] = []
    for name in names:
        is_found = False
        for target in request.targets:
            rows = _baseline_rows(name, target)
            all_rows += rows
            scenarios = _scenarios_of_rows(rows, request.scenarios)
            if last_run:
                scenarios |= _scenarios_of_fault(last_run, name, target)
            # A fault is often named after its trap, so the trap is only the last resort.
            if not scenarios and name in traps():
                scenarios = {each.id for each in request.scenarios if _tries_trap(each, name)}
            if scenarios:
                wanted[target.port.name] |= scenarios
                is_found = True
        if not is_found:
            raise _no_such_fault(name, request, last_run)

    if may_choose_tmux:
        request = replace(request, tmuxes=_tmuxes_for(all_rows))
    needs_a_used_server = all_rows and all(row.reused for row in all_rows)
    if needs_a_used_server and request.repeat == 1:
        request = replace(request, repeat=2, jobs=1)  # so that one server plays each cell twice
    request = replace(request, faults=tuple(names))
    return _limited_to(request, wanted, "--fault")


def _baseline_of(target: Target) -> Baseline:
    return Baseline.of(target.port, target.version or target.port.version, target.is_local)


def _baseline_rows(name: str, target: Target) -> list[EntryRow]:
    """The rows of the target's known fault of this name, if it has one."""
    rows: list[EntryRow] = []
    for entry in _baseline_of(target).entries:
        if entry.name == name:
            rows += entry.rows
    return rows


def _scenarios_of_rows(rows: list[EntryRow], chosen: list[Scenario]) -> set[str]:
    own = [scenario.id for scenario in chosen if not scenario.is_bundled]
    scenarios: set[str] = set()
    for row in rows:
        for place in places_of(row):
            scenarios.update(scenarios_for(place, own))
    return scenarios


def _scenarios_of_fault(run: Run, name: str, target: Target) -> set[str]:
    cells = set()
    for fault in run.faults:
        if fault.port == target.port.name and fault.name == name:
            cells.update(fault.cells)
    return {cell.scenario for cell in run.cells if cell.id in cells}


def _tries_trap(scenario: Scenario, trap: str) -> bool:
    # A written scenario states its trap. A generated call meets those of its worlds and values.
    if scenario.data.settings.trap == trap:
        return True
    for step in scenario.data.steps:
        if not isinstance(step, OperationStep) or step.case is None:
            continue
        if trap in traps_in(Case.from_stored(step.case)):
            return True
    return False


def _tmuxes_for(rows: list[EntryRow]) -> list[str]:
    """For each row, the default tmux if it shows there, or else the newest on which it does."""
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
    """Keep the cells that call any of these tools."""
    wanted: _ScenariosByPort = defaultdict(set)
    for tool in tools:
        is_found = False
        for target in request.targets:
            operations = _operations_that_use(tool, target)
            for scenario in request.scenarios:
                if _calls(scenario, tool, operations):
                    wanted[target.port.name].add(scenario.id)
                    is_found = True
        if not is_found:
            raise _no_such_tool(tool, request)
    return _limited_to(request, wanted, "--tool")


def _operations_that_use(tool: str, target: Target) -> set[str]:
    operations = set()
    for name, mapping in surface_for(target.port, target.version).operations.items():
        if any(call.tool == tool for call in mapping.calls):
            operations.add(name)
    return operations


def _calls(scenario: Scenario, tool: str, operations: set[str]) -> bool:
    """Whether it calls the tool by name, or through one of the operations that use the tool."""
    for step in scenario.data.steps:
        if isinstance(step, ToolStep) and step.tool == tool:
            return True
        if operation_of(step) in operations and not step.aside:
            return True
    return False


def _no_such_tool(tool: str, request: Request) -> UsageError:
    known: set[str] = set()
    for target in request.targets:
        known.update(mapped_tools(surface_for(target.port, target.version)))
    if tool in known:
        return UsageError(f"--tool {tool}: no chosen scenario calls it.", "Leave out --scenario.")
    return UsageError(f"--tool {tool}: the adapter maps no such tool.", did_you_mean(tool, known))


def _limited_to(request: Request, wanted: _ScenariosByPort, option: str) -> Request:
    only = set()
    for slot in slots_of(request):
        port = request.targets[slot.target].port.name
        if slot.scenario in wanted[port]:
            only.add((port, slot.protocol, slot.scenario))
    if not only:
        raise UsageError(f"{option} leaves no cell of those that were chosen.", "Choose more.")
    return replace(request, only=frozenset(only))
