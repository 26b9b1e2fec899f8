"""Early in a run, compare each subject's whole adapter with its server's tools."""

import contextlib
import functools
import gzip
import json
from collections import Counter

from msgspec import structs

from harness.adapters.advice import drift_advice
from harness.adapters.drift import drift, reply_drift
from harness.adapters.support import too_old
from harness.conductor.connection import Connection
from harness.conductor.player import BORROWED_SESSION
from harness.model.ports import Port, Target
from harness.model.recording import DEFAULT_REVISION, ServerLog
from harness.model.results import Result
from harness.model.stored import from_json
from harness.model.wire import Conversation
from harness.scheduling.cells import Played
from harness.scheduling.kept import sandbox_for
from harness.scheduling.plan import Plan
from harness.scheduling.prepared import PreparedSubject
from harness.support.background import in_background
from harness.support.errors import ConformError
from harness.support.files import Json
from harness.support.progress import Progress
from harness.support.text import fold, printable

# A cell compares the operations that it uses anyway, so a short run is spared the extra start.
_FEWEST_CELLS = 5
_MOST_LINES = 20


def report_drift(
    plan: Plan, targets: dict[str, Target], listed: dict[str, dict[str, Json]], progress: Progress
) -> dict[str, list[str]]:
    """Gives each subject's operations that do not fit. Their cells are errors when played.

    `listed` has the tools of the subjects that have played a cell. The others are started.
    """
    cell_counts = Counter(cell.subject for cell in plan.cells)
    listings = {}
    for name, prepared in plan.prepared_subjects.items():
        if cell_counts[name] < _FEWEST_CELLS:
            continue
        if not too_old(prepared.surface.minimum_tmux, prepared.subject.tmux):
            listings[name] = in_background(functools.partial(_tools_of, prepared, listed.get(name)))
    by_subject = {}
    for name, listing in listings.items():
        tools = listing.result()
        if tools is None:
            continue  # the cells will say what is wrong
        prepared = plan.prepared_subjects[name]
        drifted = _drift_by_operation(prepared, tools)
        by_subject[name] = list(drifted)
        if drifted:
            advice = _advice(targets[name].port, prepared, list(drifted), tools)
            progress(_drift_message(name, drifted, advice))
    return by_subject


def _drift_message(subject: str, drifted: dict[str, list[str]], advice: str) -> str:
    problems = []
    for operation, found in drifted.items():
        problems += [f"{operation}: {each}" for each in found]
    lines = [f"{subject}: the adapter differs from the server's tools:"]
    for problem in problems[:_MOST_LINES]:
        lines.append(fold(printable(problem), 300))
    if len(problems) > _MOST_LINES:
        lines.append(f"and {len(problems) - _MOST_LINES} more")
    lines += advice.split("\n")
    return "\n  ".join(lines)


def advise_on_drift(played: Played, port: Port, prepared: PreparedSubject) -> list[Result]:
    """The cell's results, with a next step for any drift.

    Only this machine knows where the adapter's files are.
    """
    results = []
    for result in played.results:
        if result.clause == "adapter.tools" and result.findings and played.recording:
            recording = json.loads(gzip.decompress(played.recording))
            tools = Conversation(from_json(recording["servers"][0], ServerLog)).tools() or {}
            drifted = list(_drift_by_operation(prepared, tools))
            # All of them, and not only this cell's, so that one edit is enough.
            result = structs.replace(result, reason=_advice(port, prepared, drifted, tools))
        results.append(result)
    return results


def _advice(
    port: Port, prepared: PreparedSubject, operations: list[str], tools: dict[str, Json]
) -> str:
    assert prepared.environment, "a subject that was not installed has no drift"
    server = prepared.environment.installed
    return drift_advice(port, prepared.surface, operations[:_MOST_LINES], tools, server)


def _drift_by_operation(prepared: PreparedSubject, tools: dict[str, Json]) -> dict[str, list[str]]:
    """For each operation whose mapping does not fit the tools, the ways in which it does not."""
    drifted = {}
    for name, mapping in prepared.surface.operations.items():
        if too_old(mapping.minimum_tmux, prepared.subject.tmux):
            continue
        of_replies = [each.words for each in reply_drift(mapping, tools)]
        if found := drift(mapping, tools) + of_replies:
            drifted[name] = found
    return drifted


def _tools_of(prepared: PreparedSubject, listed: dict[str, Json] | None) -> dict[str, Json] | None:
    """Those that were listed, or else start the server just to list them. None if that fails."""
    if listed:
        return listed
    surface = prepared.surface
    with contextlib.suppress(ConformError), sandbox_for(prepared) as sandbox:
        if surface.launch.borrows_tmux:
            sandbox.driver.tmux(words=BORROWED_SESSION)
        revision = surface.launch.protocol or DEFAULT_REVISION
        server = Connection(sandbox, surface.launch, revision)
        server.open()
        return server.tools
    return None
