"""The drafter that needs no model: launch settings, then each operation, then conventions."""

import copy
import time
from dataclasses import dataclass, field
from pathlib import Path

from harness.adapt.borrowing import borrowed_mapping
from harness.adapt.lab import Lab, OutOfTime
from harness.adapt.launch import DoesNotStart, borrows_tmux, find_launch, holds_its_tmux
from harness.adapt.revise import derived, flat, revise
from harness.adapt.search import TRIALS, Broken, NotFound, Search
from harness.adapt.settings import known_settings
from harness.adapt.tools import read_tools
from harness.adapt.trial import Tried
from harness.adapters.support import tools_behind_gap
from harness.adapters.surfaces import load_surface
from harness.conductor.play import play, reset
from harness.contract.operations import operations
from harness.contract.scenarios import select_scenarios
from harness.evidence.view import View
from harness.model.adapter import OperationMapping, Surface
from harness.model.recording import DEFAULT_REVISION, CellKey
from harness.model.stored import to_json
from harness.operations.conventions import choices_shown
from harness.sandbox.backend import Environment
from harness.sandbox.session import Sandbox
from harness.support.files import Json
from harness.support.progress import Progress
from harness.support.schemas import own_schema

_SHOWING_CONVENTIONS = (
    *("listing/no-tmux", "effect/split-default", "screen/width-far-over"),
    *("literal/dotted-name-dot", "wait/existing"),
)


@dataclass
class Draft:
    launch: Json = field(default_factory=dict)
    mapped: dict[str, Json] = field(default_factory=dict)
    conventions: Json = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # with the reason
    notes: dict[str, list[str]] = field(default_factory=dict)  # on what is mapped
    tools: dict[str, Json] = field(default_factory=dict)
    trouble: str = ""  # why the drafter did not get through

    def remarks(self, final: Surface | None = None) -> list[str]:
        """What there is to say of the draft, but for what the `final` surface has since settled."""
        mapped, gaps = (final.operations, final.gaps) if final else (self.mapped, {})
        said = [self.trouble] if self.trouble and mapped.keys() <= self.mapped.keys() else []
        for name in TRIALS:
            if name in mapped and name in self.mapped:
                said += [f"{name} {note}." for note in self.notes.get(name, ())]
            elif name in self.left_out and name not in {**mapped, **gaps}:
                said.append(f"{name} is left out: {self.left_out[name]}.")
        return said

    def surface(self) -> Json:
        def spelt(name: str) -> Json:
            return {key: each for key, each in self.mapped[name].items() if each}

        mapped = {name: spelt(name) for name in operations() if name in self.mapped}
        return {"launch": self.launch, "conventions": self.conventions, "operations": mapped}


def draft(
    environment: Environment,
    known: list[Json],
    previous: Surface | None,
    deadline: float,
    progress: Progress,
) -> Draft:
    """`known` and `previous` are loaded surfaces."""
    made = Draft()
    if previous:  # whatever is not reached in time stays as it was
        made.launch, made.conventions = to_json(previous.launch), dict(previous.conventions)
        made.mapped = {name: flat(each) for name, each in previous.operations.items()}
    try:
        progress("Finding how the server starts.")
        old = to_json(previous.launch) if previous else None
        made.launch = find_launch(environment, known_settings(known), previous, deadline)
        with Sandbox(environment, made.launch.get("socket_name")) as sandbox:
            lab = Lab(sandbox, made.launch, deadline)
            lab.arrange()
            made.tools = lab.server.tools or {}
            _map_operations(made, Search(lab, read_tools(made.tools), known), previous, progress)
            if made.launch != old and holds_its_tmux(lab):
                made.launch = {**made.launch, "own_process": True}
            if made.launch != old and borrows_tmux(lab):
                made.launch = {**made.launch, "borrows_tmux": True}
        if previous is None:
            progress("Noting its conventions.")
            made.conventions |= _conventions(environment, made, deadline)
            _borrow_the_rest(made, known)
    except DoesNotStart as why:
        made.trouble = f"The server did not start and list any tools: {why}"
    except OutOfTime:
        made.trouble = "The drafter ran out of time, and did not try everything; raise --seconds."
    return made


def _map_operations(
    made: Draft, search: Search, previous: Surface | None, progress: Progress
) -> None:
    for name in TRIALS:
        is_gap = previous and name in previous.gaps
        if previous and is_gap and not tools_behind_gap(previous, name, search.listed):
            continue
        old = previous.operations.get(name) if previous else None
        try:
            tried = _establish(search, name, old)
        except NotFound as why:
            made.mapped.pop(name, None)
            made.left_out[name] = str(why).rstrip(".")
            progress(f"{name}: left out")
            continue
        made.mapped[name] = search.lab.mapped[name] = tried.mapping
        made.conventions = {**tried.conventions, **made.conventions}
        notes = [f"is mapped as it answers, although {doubt}" for doubt in tried.doubts]
        notes += [f"does not pass on {tried.omitted}"] if tried.omitted else []
        lost = flat(old).get("result", {}).keys() - tried.mapping.get("result", {}) if old else ()
        notes += [f"no longer finds {', '.join(sorted(lost))}"] if lost else []
        made.notes[name] = notes
        progress(f"{name}: {tried.mapping.get('tool', 'several calls')}")


def _borrow_the_rest(made: Draft, known: list[Json]) -> None:
    for name in operations():
        if name in TRIALS:
            continue
        if mapping := borrowed_mapping(name, known, made.tools):
            made.mapped[name] = mapping
        else:
            made.left_out[name] = "no mapping of a known port fits this server's tools"


def _establish(search: Search, name: str, old: OperationMapping | None) -> Tried:
    try:
        return revise(search, name, old) if old else search.find(name)
    except NotFound as why:
        if isinstance(why, Broken) or not (mapping := derived(name, search.lab.mapped)):
            raise
    return Tried(mapping, conventions={"run_output": "screen"} if name == "run" else {})


def _conventions(environment: Environment, made: Draft, deadline: float) -> Json:
    """The choices that the contract's own scenarios show the server to make."""
    surface = load_surface(Path("port.toml"), copy.deepcopy(made.surface()))
    allowed = own_schema("surface")["properties"]["conventions"]["properties"]
    revision = made.launch.get("protocol", DEFAULT_REVISION)
    shown, server = {}, None
    with Sandbox(environment, made.launch.get("socket_name")) as sandbox:
        for scenario in select_scenarios(_SHOWING_CONVENTIONS):
            if time.monotonic() > deadline:
                raise OutOfTime
            if server:
                reset(sandbox, surface)
                server.begin_again([])
            else:
                sandbox.driver.reset(keep_tmux=False)
            tmux = environment.tools.tmux_version
            cell = CellKey(port="", version="", tmux=tmux, protocol=revision, scenario=scenario.id)
            recording, server = play(sandbox, cell, scenario.data, surface, server)
            for _, name, choice in choices_shown(View(recording)):
                if choice in allowed[name]["enum"]:
                    shown[name] = choice
    return shown
