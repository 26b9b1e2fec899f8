"""Record the reference server: as it is, with a fault, or with habits."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from msgspec.structs import replace

from harness.adapters.ports import find_port
from harness.conductor.play import play
from harness.contract.scenarios import Scenario, all_scenarios, select_scenarios
from harness.model.adapter import Surface
from harness.model.ports import DEFAULT_TMUX, Target
from harness.model.recording import CellKey, Recording
from harness.mutants.habits import habits_named, surface_with
from harness.sandbox.backend import Environment
from harness.sandbox.choose import backend_named
from harness.sandbox.programs import environment_for, programs_needed_by, with_programs
from harness.sandbox.session import Sandbox
from harness.scheduling.schedule import default_jobs
from harness.support.errors import InstallError, SandboxError
from harness.support.progress import Progress

_HANGING_FAULTS = ("never-answers", "ignores-eof", "keeps-polling")
_HANG_SECONDS = 4  # they are meant to hang, so there is no need to be patient


class ReferenceCell(NamedTuple):
    """One scenario to play on the reference server, with a fault, some habits, or neither."""

    scenario: str  # its id, or the path of its file
    revision: str
    fault: str = ""
    habits: tuple[str, ...] = ()


def record(
    cells: list[ReferenceCell], isolation: str, progress: Progress
) -> dict[ReferenceCell, Recording]:
    """Play the cells, several at a time."""
    target = Target(find_port("reference"))
    environment = backend_named(isolation).prepare(target, DEFAULT_TMUX, progress)
    needed = programs_needed_by(_scenario_named(cell.scenario).data.settings for cell in cells)
    environment = with_programs(environment, needed, progress)
    if missing := environment.tools.missing_programs:  # a check that is not tried is not proven
        raise InstallError(" ".join(missing.values()), "Run `conform install reference`.")
    # Habits change what the adapter declares, so each set of them has a surface of its own.
    surfaces: dict[tuple[str, ...], Surface] = {(): target.port.surfaces[-1]}
    for cell in cells:
        if cell.habits not in surfaces:
            surfaces[cell.habits] = surface_with(habits_named(list(cell.habits)))

    def record_one(cell: ReferenceCell) -> Recording:
        return _record_one(environment, surfaces[cell.habits], cell)

    with ThreadPoolExecutor(default_jobs()) as pool:
        return dict(zip(cells, pool.map(record_one, cells), strict=True))


def _scenario_named(name: str) -> Scenario:
    return all_scenarios().get(name) or select_scenarios([name])[0]


def _with_fault(surface: Surface, fault: str) -> Surface:
    """The surface, with a launch that switches the fault on."""
    launch = replace(surface.launch, env={**surface.launch.env, "REFERENCE_FAULT": fault})
    if fault in _HANGING_FAULTS:
        launch = replace(launch, call_seconds=_HANG_SECONDS)
    return replace(surface, launch=launch)


def _record_one(environment: Environment, surface: Surface, cell: ReferenceCell) -> Recording:
    if cell.fault:
        surface = _with_fault(surface, cell.fault)
    key = CellKey(
        port="reference",
        version=environment.installed.version,
        tmux=environment.tools.tmux_version,
        protocol=cell.revision,
        scenario=cell.scenario,
    )
    scenario = _scenario_named(cell.scenario).data
    environment = environment_for(environment, scenario.settings)
    with Sandbox(environment, surface.launch.socket_name) as sandbox:
        recording, _ = play(sandbox, key, scenario, surface)
    # Trouble that a habit brings on is a false alarm, and is reported with the others.
    if recording.trouble and not cell.habits:
        raise SandboxError(f"{cell.scenario} could not be recorded: {recording.trouble}")
    return recording
