"""Before any cell is played, compare each subject's whole adapter with its server's tools."""

import contextlib
import functools
from collections import Counter

from harness.adapters.drift import drift, reply_drift
from harness.adapters.support import too_old
from harness.conductor.connection import Connection
from harness.conductor.player import BORROWED_SESSION, borrows_tmux
from harness.model.recording import DEFAULT_REVISION
from harness.runner.cells import sandbox_for
from harness.runner.plan import Plan, PreparedSubject
from harness.support.background import in_background
from harness.support.errors import ConformError
from harness.support.files import Json
from harness.support.progress import Progress
from harness.support.text import fold, printable

# A cell compares the operations that it uses anyway, so a short run is spared the extra start.
_FEWEST_CELLS = 5
_MOST_LINES = 20


def report_drift(plan: Plan, progress: Progress) -> None:
    """This only tells. The cells that drift bears on are errors when they are played."""
    cells = Counter(cell.subject for cell in plan.cells)
    asked = {}
    for name, prepared in plan.prepared_subjects.items():
        subject = prepared.subject
        if cells[name] >= _FEWEST_CELLS and not too_old(subject["surface"], subject["tmux"]):
            asked[name] = in_background(functools.partial(drift_of, prepared))
    for name, answer in asked.items():
        if problems := answer.result():
            lines = [f"\n  {fold(printable(each), 300)}" for each in problems[:_MOST_LINES]]
            if len(problems) > _MOST_LINES:
                lines.append(f"\n  and {len(problems) - _MOST_LINES} more")
            progress(f"{name}: the adapter differs from the server's tools:{''.join(lines)}")


def drift_of(prepared: PreparedSubject) -> list[str]:
    tools = _listed_tools(prepared)
    if tools is None:
        return []  # the cells will say what is wrong
    problems = []
    for name, mapping in prepared.subject["surface"]["operations"].items():
        if not too_old(mapping, prepared.subject["tmux"]):
            found = drift(mapping, tools) + [each.words for each in reply_drift(mapping, tools)]
            problems += [f"{name}: {each}" for each in found]
    return problems


def _listed_tools(prepared: PreparedSubject) -> dict[str, Json] | None:
    surface = prepared.subject["surface"]
    with contextlib.suppress(ConformError), sandbox_for(prepared) as sandbox:
        if borrows_tmux(surface):
            sandbox.driver.tmux(words=BORROWED_SESSION)
        revision = surface["launch"].get("protocol", DEFAULT_REVISION)
        server = Connection(sandbox, dict(surface["launch"]), revision)
        server.open()
        return server.tools
    return None
