"""The plan of a run: its installed subjects, its scenarios, and the cells to play."""

from dataclasses import dataclass, field

from harness.model.ports import Target
from harness.model.recording import DEFAULT_REVISION, CellKey
from harness.model.results import cell_id
from harness.model.scenario import (
    ScenarioData,
    ScenarioSettings,
    scenario_from_json,
    scenario_to_json,
)
from harness.model.stored import from_json, to_json
from harness.model.subject import Subject
from harness.scheduling.installs import ReadySubjects, install
from harness.scheduling.prepared import PreparedSubject
from harness.scheduling.request import Request
from harness.scheduling.slots import Slot, subjects_of
from harness.support.errors import UsageError
from harness.support.files import Json
from harness.support.progress import Progress

# A subject that could not be installed has one cell of this name, in place of all its others.
INSTALL_SCENARIO = "install"
INSTALL_TITLE = "The server is installed and run"


@dataclass(frozen=True)
class PlannedCell:
    """A cell that is yet to be played."""

    key: CellKey
    subject: str  # its id
    repeat: int

    @property
    def id(self) -> str:
        return cell_id(self.key, self.repeat)


@dataclass(frozen=True)
class Plan:
    """All that is needed to play the cells. A worker is sent it as JSON."""

    prepared_subjects: dict[str, PreparedSubject]  # by subject id
    scenarios: dict[str, ScenarioData]
    cells: list[PlannedCell]
    fresh: bool  # --fresh: no server is kept from one cell to the next
    after: list[str] = field(default_factory=list)  # --after, as ids in `scenarios`

    def to_json(self) -> Json:
        subjects = {name: each.to_json() for name, each in self.prepared_subjects.items()}
        return {
            "prepared_subjects": subjects,
            "scenarios": {name: scenario_to_json(each) for name, each in self.scenarios.items()},
            "cells": to_json(self.cells),
            "fresh": self.fresh,
            "after": self.after,
        }

    @classmethod
    def from_json(cls, data: Json) -> "Plan":
        prepared_subjects = {
            name: PreparedSubject.from_json(each)
            for name, each in data["prepared_subjects"].items()
        }
        scenarios = {name: scenario_from_json(each) for name, each in data["scenarios"].items()}
        cells = from_json(data["cells"], list[PlannedCell])
        return cls(prepared_subjects, scenarios, cells, data["fresh"], data["after"])


def make_plan(
    request: Request, slots: list[Slot], isolation: str, progress: Progress
) -> tuple[Plan, dict[str, Target]]:
    """Install what the slots need, and plan their cells. Also gives each subject's target."""
    ready = install(request, subjects_of(slots), isolation, progress)
    return assemble(request, slots, ready)


def assemble(
    request: Request, slots: list[Slot], ready: ReadySubjects
) -> tuple[Plan, dict[str, Target]]:
    """Plan the cells of subjects that are installed. Also gives each subject's target."""
    cells = {}
    for slot in slots:
        cell = cell_for(slot, ready[slot.subject].subject)
        cells[cell.id] = cell  # two spellings of one subject give one cell

    prepared_subjects = {}
    targets: dict[str, Target] = {}
    for requested, prepared in ready.items():
        name = prepared.subject.id
        target = request.targets[requested.target]
        first_of_that_name = targets.setdefault(name, target)
        if first_of_that_name.port.folder != target.port.folder:
            raise UsageError(f"Two of the ports are both {name}.", "Give one another `name`.")
        prepared_subjects[name] = prepared

    scenarios = {each.id: each.data for each in (*request.after, *request.scenarios)}
    scenarios[INSTALL_SCENARIO] = ScenarioData(ScenarioSettings(title=INSTALL_TITLE), steps=[])
    after = [scenario.id for scenario in request.after]
    return Plan(prepared_subjects, scenarios, list(cells.values()), request.fresh, after), targets


def cell_for(slot: Slot, subject: Subject) -> PlannedCell:
    if subject.error:
        return install_cell(subject)
    return PlannedCell(cell_key(subject, slot.protocol, slot.scenario), subject.id, slot.repeat)


def install_cell(subject: Subject) -> PlannedCell:
    return PlannedCell(cell_key(subject, DEFAULT_REVISION, INSTALL_SCENARIO), subject.id, 1)


def cell_key(subject: Subject, protocol: str, scenario: str) -> CellKey:
    return CellKey(
        port=subject.port,
        version=subject.version,
        tmux=subject.tmux,
        protocol=protocol,
        scenario=scenario,
    )
