"""A run, arranged as the page shows it: by release, by area and by scenario."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import zip_longest

from harness.model.results import EXAMINED, WORST_FIRST, Cell, Outcome, Result, Run, Subject
from harness.report.summary import (
    BROKEN,
    Fault,
    area_of,
    by_area,
    findings_of,
    release_of,
    standing_of,
)
from harness.support.files import Json
from harness.support.text import brief

_SOUND: frozenset[Outcome] = frozenset({"pass", "unsupported"})


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:10]


def _slug(text: str) -> str:
    """For an id, in which `--` is kept to part a view from a place within it."""
    tidy = re.fullmatch(r"[A-Za-z0-9]+([.@-][A-Za-z0-9]+)*", text)
    return text.replace(".", "_").replace("@", "-") if tidy else _digest(text)


def pairs_of(table: object) -> list[tuple[str, str]]:
    """A table of a surface, as text. run.json's schema does not look inside surfaces."""
    items = table.items() if isinstance(table, dict) else ()
    return [(key, value if isinstance(value, str) else brief(value, 160)) for key, value in items]


@dataclass
class Replay:
    """Cells that differ only in tmux or as repeats, with the same verdicts. The first is drawn."""

    cells: list[Cell]
    findings: dict[str, Result]  # of the first cell, by the finding's id

    @property
    def cell(self) -> Cell:
        return self.cells[0]

    @property
    def id(self) -> str:
        return f"r-{_digest(self.cell['id'])}"

    @property
    def words(self) -> str:
        partly = self.cell["outcome"] == "pass" and self.cell["gaps"]
        return "in part" if partly else self.cell["outcome"]

    @property
    def rank(self) -> int:
        return WORST_FIRST.index(self.cell["outcome"])

    @property
    def urgency(self) -> tuple[bool, int]:
        """Which replays get room first: the examples, and then the worst."""
        return area_of(self.cell["scenario"]) != "example", self.rank

    @property
    def tmuxes(self) -> list[str]:
        return list(dict.fromkeys(cell["tmux"] for cell in self.cells))

    def link(self, finding: str = "") -> str:
        """An id to link to: the step of that finding, if it has one. Empty if there is no view."""
        if "recording" not in self.cell:
            return "" if finding else next(iter(self.findings), "")
        evidence = self.findings[finding].get("findings", []) if finding else []
        step = evidence[0].get("step") if evidence else None
        return self.id + (f"--{step + 1}" if step is not None else "")

    def findings_at(self, step: int | None, steps: int) -> list[tuple[str, Result, str]]:
        """Each finding's id, result and summary. None gives those at none of the `steps`."""
        return [
            (name, result, evidence["summary"])
            for name, result in self.findings.items()
            for evidence in result.get("findings") or [{"summary": result.get("reason", "")}]
            if step == (evidence.get("step") if evidence.get("step", steps) < steps else None)
        ]


@dataclass
class Release:
    """A port at one version, on every tmux that it ran on."""

    subjects: list[Subject] = field(default_factory=list)
    findings: dict[str, Fault] = field(default_factory=dict)
    scenarios: dict[str, list[Replay]] = field(default_factory=lambda: defaultdict(list))
    # By outcome: each reason that results give, and the scenarios that they are in.
    reasons: dict[Outcome, dict[str, dict[str, None]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(dict))
    )

    @property
    def subject(self) -> Subject:
        """One that ran, if any did."""
        return min(self.subjects, key=lambda each: "error" in each)

    @property
    def id(self) -> str:
        return f"p-{_slug(release_of(self.subject))}"

    @property
    def name(self) -> str:
        return f"{self.subject['port']} {self.subject['version']}"

    @property
    def standing(self) -> str:
        return standing_of(self.subject)

    @property
    def surface(self) -> Json:
        return dict(self.subject.get("surface", {}))

    @property
    def replays(self) -> list[Replay]:
        return [replay for replays in self.scenarios.values() for replay in replays]

    @property
    def cells(self) -> list[Cell]:
        return [cell for replay in self.replays for cell in replay.cells]

    @property
    def examined(self) -> bool:
        return any(replay.cell["outcome"] in EXAMINED for replay in self.replays)

    @property
    def gaps(self) -> dict[str, dict[str, None]]:
        """Those that scenarios met, then the rest that the adapter declares."""
        met = self.reasons["unsupported"]
        declared = (f"{name}: {why}" for name, why in pairs_of(self.surface.get("gaps")))
        return met | {gap: {} for gap in declared if not any(gap in reason for reason in met)}

    def having(self, outcome: Outcome) -> dict[str, Fault]:
        """Its findings of that outcome, with those of one clause together."""
        chosen = [each for each in self.findings.items() if each[1].outcome == outcome]
        return dict(sorted(chosen, key=lambda each: each[1].clause))

    def areas(self) -> dict[str, list[list[Replay]]]:
        """Each area's scenarios, the worst first."""
        areas = defaultdict(list)
        for name, replays in sorted(self.scenarios.items()):
            areas[area_of(name)].append(replays)
        for scenarios in areas.values():
            scenarios.sort(key=lambda replays: min(replay.rank for replay in replays))
        return dict(areas)

    def worst(self, scenario: str) -> Replay | None:
        return min(self.scenarios.get(scenario, []), key=lambda each: each.rank, default=None)

    def link(self, area: str) -> str:
        return f"{self.id}--{_slug(area)}"


@dataclass
class Row:
    """A scenario or an area, across ports."""

    name: str
    failing: bool
    disputed: bool  # some release meets it, breaks it or lacks it, and another does otherwise
    scenarios: list["Row"] = field(default_factory=list)

    @property
    def classes(self) -> str:
        """What the filters hide it by."""
        return " ".join(["sound"] * (not self.failing) + ["agreed"] * (not self.disputed))


class Outline:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.findings = findings_of(run)
        self.grid = by_area(run)
        self._releases: dict[str, Release] = defaultdict(Release)
        self._replays: dict[str, Replay] = {}  # by the id of each of its cells
        for subject in run["subjects"]:
            self._releases[release_of(subject)].subjects.append(subject)
        self.releases = list(self._releases.values())
        for result in run["results"]:
            if "reason" in result and "findings" not in result:
                reasons = self._releases[release_of(result)].reasons[result["outcome"]]
                reasons[result["reason"]][result["scenario"]] = None
        self._share_replays()
        self.areas = [self._area(name) for name in self.grid]

    def release_of(self, item: Cell | Subject) -> Release:
        return self._releases[release_of(item)]

    def short_name(self, release: Release) -> str:
        """Without its version, unless another release of the port ran too."""
        port = release.subject["port"]
        alone = sum(each.subject["port"] == port for each in self.releases) == 1
        return port if alone else release.name

    def urgent(self) -> list[tuple[str, Fault]]:
        """What spoils the run, taken from each release in turn. Failing that, the warnings."""
        for outcomes in (("fail", "error"), ("warn",)):
            each = (
                [item for item in release.findings.items() if item[1].outcome in outcomes]
                for release in self.releases
            )
            if found := [item for turn in zip_longest(*each) for item in turn if item]:
                return found
        return []

    def replays_of(self, fault: Fault) -> list[Replay]:
        replays = (self._replays[cell["id"]] for cell in fault.cells)
        return list({id(replay): replay for replay in replays}.values())

    def is_failing(self, subject: Subject) -> bool:
        cells = (cell for area in self.grid.values() for cell in area.get(subject["id"], []))
        return any(cell["outcome"] not in _SOUND for cell in cells)

    def _share_replays(self) -> None:
        found: dict[str, dict[str, Result]] = defaultdict(dict)
        for name, fault in self.findings.items():
            self.release_of(fault.cells[0]).findings[name] = fault
            for result in fault.results:
                found[result["cell"]][name] = result
        shared: dict[object, Replay] = {}
        for cell in self.run["cells"]:
            verdicts = (cell["outcome"], cell["gaps"], "recording" in cell, *found[cell["id"]])
            key = (release_of(cell), cell["scenario"], cell["protocol"], verdicts)
            if key not in shared:
                shared[key] = Replay([], found[cell["id"]])
                self.release_of(cell).scenarios[cell["scenario"]].append(shared[key])
            shared[key].cells.append(cell)
            self._replays[cell["id"]] = shared[key]

    def _area(self, name: str) -> Row:
        names = {cell["scenario"] for cells in self.grid[name].values() for cell in cells}
        rows = [self._scenario(each) for each in sorted(names)]
        return Row(name, any(r.failing for r in rows), any(r.disputed for r in rows), rows)

    def _scenario(self, name: str) -> Row:
        worst = filter(None, (release.worst(name) for release in self.releases))
        outcomes = {replay.cell["outcome"] for replay in worst}
        # A port with no verdict has no opinion, and a baseline does not change what it does.
        opinions = len(outcomes & _SOUND) + bool(outcomes & BROKEN)
        return Row(name, bool(outcomes - _SOUND), opinions > 1)
