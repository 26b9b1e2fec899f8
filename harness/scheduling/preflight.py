"""Before any cell is played, compare each subject's whole adapter with its server's tools."""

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
from harness.conductor.player import BORROWED_SESSION, borrows_tmux
from harness.model.ports import Port, Target
from harness.model.recording import DEFAULT_REVISION, ServerLog
from harness.model.results import Result
from harness.model.stored import from_json
from harness.model.wire import Conversation
from harness.scheduling.cells import Played, sandbox_for
from harness.scheduling.plan import Plan, PreparedSubject
from harness.support.background import in_background
from harness.support.errors import ConformError
from harness.support.files import Json
from harness.support.progress import Progress
from harness.support.text import fold, printable

# A cell compares the operations that it uses anyway, so a short run is spared the extra start.
_FEWEST_CELLS = 5
_MOST_LINES = 20


def report_drift(
    plan: Plan, targets: dict[str, Target], progress: Progress
) -> dict[str, list[str]]:
    """Gives each subject's operations that do not fit. Their cells are errors when played."""
    cells = Counter(cell.subject for cell in plan.cells)
    asked = {}
    for name, prepared in plan.prepared_subjects.items():
        subject = prepared.subject
        if cells[name] >= _FEWEST_CELLS and not too_old(prepared.surface, subject.tmux):
            asked[name] = in_background(functools.partial(_listed_tools, prepared))
    by_subject = {}
    for name, answer in asked.items():
        prepared, tools = plan.prepared_subjects[name], answer.result()
        if tools is None:
            continue  # the cells will say what is wrong
        drifted = _drift_by_operation(prepared, tools)
        by_subject[name] = list(drifted)
        problems = [f"{operation}: {each}" for operation in drifted for each in drifted[operation]]
        if problems:
            lines = [fold(printable(each), 300) for each in problems[:_MOST_LINES]]
            if len(problems) > _MOST_LINES:
                lines.append(f"and {len(problems) - _MOST_LINES} more")
            lines += _advice(targets[name].port, prepared, list(drifted), tools).split("\n")
            progress("\n  ".join([f"{name}: the adapter differs from the server's tools:", *lines]))
    return by_subject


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
    surface, server = prepared.surface, prepared.environment.installed
    return drift_advice(port, surface, operations[:_MOST_LINES], tools, server)


def _drift_by_operation(prepared: PreparedSubject, tools: dict[str, Json]) -> dict[str, list[str]]:
    drifted = {}
    for name, mapping in prepared.surface.operations.items():
        if not too_old(mapping, prepared.subject.tmux):
            found = drift(mapping, tools) + [each.words for each in reply_drift(mapping, tools)]
            if found:
                drifted[name] = found
    return drifted


def _listed_tools(prepared: PreparedSubject) -> dict[str, Json] | None:
    surface = prepared.surface
    with contextlib.suppress(ConformError), sandbox_for(prepared) as sandbox:
        if borrows_tmux(surface):
            sandbox.driver.tmux(words=BORROWED_SESSION)
        revision = surface.launch.protocol or DEFAULT_REVISION
        server = Connection(sandbox, surface.launch, revision)
        server.open()
        return server.tools
    return None
