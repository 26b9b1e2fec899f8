"""The drafter that needs no model: launch settings, then each operation, then conventions."""

import copy
import time
from pathlib import Path

from msgspec import structs

from harness.adapt.borrowing import borrowed_mapping
from harness.adapt.derived import derived_mapping
from harness.adapt.draft import Draft
from harness.adapt.lab import Lab, OutOfTime
from harness.adapt.launch import DoesNotStart, find_launch
from harness.adapt.lifetime import borrows_tmux, holds_its_tmux
from harness.adapt.mappings import flat, results_of
from harness.adapt.revise import revise
from harness.adapt.search import TRIALS, NoMapping, OwnToolRefuses, Search
from harness.adapt.settings import settings_in
from harness.adapt.tools import read_tools
from harness.adapt.trials.common import TriedMapping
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

_SCENARIOS_THAT_SHOW_CONVENTIONS = (
    "listing/no-tmux",
    "effect/split-default",
    "screen/width-far-over",
    "literal/dotted-name-dot",
    "wait/existing",
)


def make_draft(
    environment: Environment,
    known: list[Surface],
    previous: Surface | None,
    deadline: float,
    progress: Progress,
) -> Draft:
    """A surface for the server, with hints from the `known` ones. It revises any `previous` one."""
    draft = Draft()
    if previous:  # whatever is not reached in time stays as it was
        draft.launch = previous.launch
        draft.conventions = dict(previous.conventions)
        draft.mapped = {name: flat(mapping) for name, mapping in previous.operations.items()}
    try:
        progress("Finding how the server starts.")
        known_settings = settings_in(surface.launch for surface in known)
        draft.launch = find_launch(environment, known_settings, previous, deadline)
        with Sandbox(environment, draft.launch.socket_name or None) as sandbox:
            lab = Lab(sandbox, draft.launch, deadline)
            lab.arrange()
            draft.tools = lab.server.tools or {}
            _map_operations(draft, Search(lab, read_tools(draft.tools), known), previous, progress)
            # A launch that still works is left as its author wrote it.
            if previous is None or draft.launch != previous.launch:
                if holds_its_tmux(lab):
                    draft.launch = structs.replace(draft.launch, own_process=True)
                if borrows_tmux(lab):
                    draft.launch = structs.replace(draft.launch, borrows_tmux=True)
        if previous is None:
            progress("Noting its conventions.")
            draft.conventions |= _conventions_shown(environment, draft, deadline)
            _borrow_the_rest(draft, known)
    except DoesNotStart as why:
        draft.trouble = f"The server did not start and list any tools: {why}"
    except OutOfTime:
        draft.trouble = "The drafter ran out of time, and did not try everything; raise --seconds."
    return draft


def _map_operations(
    draft: Draft, search: Search, previous: Surface | None, progress: Progress
) -> None:
    """Map or leave out each operation that has a trial."""
    previous = previous or Surface()
    for name in TRIALS:
        # A declared gap is believed, unless the server has gained a tool that looks right.
        if name in previous.gaps and not tools_behind_gap(previous, name, search.definitions):
            continue
        old = previous.operations.get(name)
        try:
            tried = _mapping_for(search, name, old)
        except NoMapping as why:
            draft.mapped.pop(name, None)
            draft.left_out[name] = str(why).rstrip(".")
            progress(f"{name}: left out")
            continue
        draft.mapped[name] = tried.mapping
        search.lab.mapped[name] = tried.mapping
        draft.conventions = tried.conventions | draft.conventions
        draft.notes[name] = _notes_on(tried, old)
        progress(f"{name}: {tried.mapping.get('tool', 'several calls')}")


def _mapping_for(search: Search, name: str, old: OperationMapping | None) -> TriedMapping:
    """A mapping to a tool, or else one made from other operations' calls. Raises NoMapping."""
    try:
        if old:
            return revise(search, name, old)
        return search.find(name)
    except OwnToolRefuses:
        raise
    except NoMapping:
        mapping = derived_mapping(name, search.lab.mapped)
        if mapping is None:
            raise
    if name == "run":  # its output is a capture of the pane
        return TriedMapping(mapping, conventions={"run_output": "screen"})
    return TriedMapping(mapping)


def _notes_on(tried: TriedMapping, old: OperationMapping | None) -> list[str]:
    notes = [f"is mapped as it answers, although {doubt}" for doubt in tried.doubts]
    if tried.omitted:
        notes.append(f"does not pass on {tried.omitted}")
    if old and (lost := results_of(flat(old)).keys() - results_of(tried.mapping)):
        notes.append(f"no longer finds {', '.join(sorted(lost))}")
    return notes


def _borrow_the_rest(draft: Draft, known: list[Surface]) -> None:
    """Map or leave out each operation that has no trial."""
    for name in operations():
        if name in TRIALS:
            continue
        if mapping := borrowed_mapping(name, known, draft.tools):
            draft.mapped[name] = mapping
        else:
            draft.left_out[name] = "no mapping of a known port fits this server's tools"


def _conventions_shown(environment: Environment, draft: Draft, deadline: float) -> Json:
    """The choices that the contract's own scenarios show the server to make."""
    table = {
        "launch": to_json(draft.launch),
        "conventions": draft.conventions,
        "operations": draft.mappings_to_write(),
    }
    surface = load_surface(Path("port.toml"), copy.deepcopy(table))
    schemas = own_schema("surface")["properties"]["conventions"]["properties"]
    shown = {}
    server = None
    with Sandbox(environment, draft.launch.socket_name or None) as sandbox:
        for scenario in select_scenarios(_SCENARIOS_THAT_SHOW_CONVENTIONS):
            if time.monotonic() > deadline:
                raise OutOfTime
            if server:  # the last scenario left it fit for another
                reset(sandbox, surface)
                server.begin_again([])
            else:
                sandbox.driver.reset(keep_tmux=False)
            cell = CellKey(
                port="",
                version="",
                tmux=environment.tools.tmux_version,
                protocol=draft.launch.protocol or DEFAULT_REVISION,
                scenario=scenario.id,
            )
            recording, server = play(sandbox, cell, scenario.data, surface, server)
            for _, name, choice in choices_shown(View(recording)):
                if choice in schemas[name]["enum"]:
                    shown[name] = choice
    return shown
