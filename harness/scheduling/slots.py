"""Work out the cells that a request asks for, without installing anything."""

from typing import NamedTuple

from harness.adapters.ports import surface_for
from harness.contract.scenarios import Scenario
from harness.model.ports import Port
from harness.model.recording import DEFAULT_REVISION, REVISIONS
from harness.scheduling.request import Request, RequestedSubject
from harness.support.errors import UsageError


class Slot(NamedTuple):
    """A cell before anything is installed, when its versions are not yet known."""

    target: int  # an index into the request's targets
    tmux: str
    protocol: str
    scenario: str
    repeat: int

    @property
    def subject(self) -> RequestedSubject:
        return RequestedSubject(self.target, self.tmux)


def slots_of(request: Request) -> list[Slot]:
    """Every cell of the request, in the order of the report. Raises UsageError if it has none."""
    slots = []
    for index in range(len(request.targets)):
        for tmux in request.tmuxes:
            slots += _slots_of_subject(request, RequestedSubject(index, tmux))
    if not slots:
        raise UsageError("No chosen scenario runs on a chosen revision.", "Leave out --protocol.")
    return slots


def subjects_of(slots: list[Slot]) -> list[RequestedSubject]:
    """The subjects that the slots need, each once and in order."""
    return list(dict.fromkeys(slot.subject for slot in slots))


def revisions_for(
    scenario: Scenario, asked: list[str], default: str = DEFAULT_REVISION
) -> list[str]:
    """The revisions of MCP in which to play a scenario. `asked` are those of --protocol."""
    if not asked:
        return scenario.revisions or [default]
    possible = scenario.data.settings.revisions or list(REVISIONS)
    return [revision for revision in asked if revision in possible]


def _slots_of_subject(request: Request, subject: RequestedSubject) -> list[Slot]:
    target = request.targets[subject.target]
    # A server that stops short of our default revision says so in its adapter.
    usual_revision = surface_for(target.port, target.version).launch.protocol or DEFAULT_REVISION
    slots = []
    for scenario in request.scenarios:
        if _belongs_to_another_port(scenario, target.port, request):
            continue
        for protocol in revisions_for(scenario, request.protocols, usual_revision):
            cell = (target.port.name, protocol, scenario.id)
            if request.only is not None and cell not in request.only:
                continue
            for repeat in range(1, request.repeat + 1):
                slots.append(Slot(subject.target, subject.tmux, protocol, scenario.id, repeat))
    return slots


def _belongs_to_another_port(scenario: Scenario, port: Port, request: Request) -> bool:
    """A scenario in an adapter's own folder may call tools that no other port has."""
    owners = []
    for target in request.targets:
        folder = target.port.scenarios
        if folder and scenario.path.is_relative_to(folder):
            owners.append(folder)
    return bool(owners) and port.scenarios not in owners
