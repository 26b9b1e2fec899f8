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
from harness.sandbox.session import Sandbox
from harness.scheduling.schedule import default_jobs
from harness.support.errors import SandboxError
from harness.support.progress import Progress

_HANGING_FAULTS = ("never-answers", "ignores-eof", "keeps-polling")
_HANG_SECONDS = 4  # they are meant to hang, so there is no need to be patient


class Take(NamedTuple):
    """One cell to record."""

    scenario: str  # its id, or the path of its file
    revision: str
    fault: str = ""
    habits: tuple[str, ...] = ()


def record(takes: list[Take], isolation: str, progress: Progress) -> dict[Take, Recording]:
    target = Target(find_port("reference"))
    environment = backend_named(isolation).prepare(target, DEFAULT_TMUX, progress)
    surfaces: dict[tuple[str, ...], Surface] = {(): target.port.surfaces[-1]}
    for take in takes:
        if take.habits not in surfaces:
            surfaces[take.habits] = surface_with(habits_named(list(take.habits)))

    def record_one(take: Take) -> Recording:
        return _record_one(environment, surfaces[take.habits], take)

    with ThreadPoolExecutor(default_jobs()) as pool:
        return dict(zip(takes, pool.map(record_one, takes), strict=True))


def _scenario_named(name: str) -> Scenario:
    return all_scenarios().get(name) or select_scenarios([name])[0]


def _record_one(environment: Environment, surface: Surface, take: Take) -> Recording:
    if take.fault:
        env = {**surface.launch.env, "REFERENCE_FAULT": take.fault}
        launch = replace(surface.launch, env=env)
        if take.fault in _HANGING_FAULTS:
            launch = replace(launch, call_seconds=_HANG_SECONDS)
        surface = replace(surface, launch=launch)
    cell = CellKey(
        port="reference",
        version=environment.installed.version,
        tmux=environment.tools.tmux_version,
        protocol=take.revision,
        scenario=take.scenario,
    )
    with Sandbox(environment, surface.launch.socket_name) as sandbox:
        recording, _ = play(sandbox, cell, _scenario_named(take.scenario).data, surface)
    # Trouble that a habit brings on is a false alarm, and is reported with the others.
    if recording.trouble and not take.habits:
        raise SandboxError(f"{take.scenario} could not be recorded: {recording.trouble}")
    return recording
