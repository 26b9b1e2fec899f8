"""Did a step change or remove a user's file, or leave one of its own behind?"""

import fnmatch
from collections.abc import Iterator

from harness.checks.side_effects.steps import (
    clause_for_side_effects,
    judged_steps,
    may_be_under_way,
)
from harness.checks.twin import clause_for_leftovers
from harness.evidence.view import Call, Step, View
from harness.findings.finding import Finding, blocked, broken, check, held
from harness.model.state import State

# Runtimes write here by themselves, whatever the server does.
_CACHES = ("<home>/.*", "<tmp>/hsperfdata_*", "<tmp>/.dotnet*", "<tmp>/node-compile-cache*")
_NO_CHECKSUM = 0  # that of a file outside the project, unless the harness wrote it


@check(
    "state.unchanged",
    "readonly.unchanged",
    "read.residue",
    "startup.unchanged",
    "lifecycle.borrowed",
)
def files_stay_as_they_were(view: View) -> Iterator[Finding]:
    for step, before, after in judged_steps(view):
        if may_be_under_way(step) or view.busy_panes(step):
            if step.expect.writes_nothing:
                why = "a command may still be running, and could have written any file"
                yield blocked("state.unchanged", step, why).judging("writes_nothing")
            continue
        clause = clause_for_side_effects(step)
        if isinstance(step, Call):
            if _may_write_files(step):
                continue
            clause = clause_for_leftovers(view, step)
        for finding in _changed_files(view, clause, step, before, after):
            yield finding.judging("writes_nothing")


def _may_write_files(call: Call) -> bool:
    """Whether the call names a file, or has a program run that could write one."""
    if call.expect.writes_nothing:
        return False
    is_to_a_recorder = call.before and f"keys-{call.pane}" in call.before.witness
    types_into_a_program = call.operation.kind == "input" and not is_to_a_recorder
    return types_into_a_program or "command" in call.args or "file" in call.args


def _changed_files(
    view: View, clause: str, step: Step, before: State, after: State
) -> Iterator[Finding]:
    yield held(clause, step)
    old, new = _checksums(view, before), _checksums(view, after)
    if old == new:
        return
    # A file with no checksum is not the user's, so it may change or go.
    for path in sorted(old):
        if old[path] != new.get(path, _NO_CHECKSUM):
            aspect = "file" if path in new else "removed file"
            yield broken(clause, step, "side-effect", aspect, path=path)
    may_stay = [*_CACHES, *view.conventions.get("keeps_files", [])]
    if step.server_action == "start":  # a server may keep a file of its own while it lives
        may_stay.append("<tmp>/*")
    for path in sorted(new.keys() - old.keys()):
        name = view.with_short_paths(path)
        if not any(fnmatch.fnmatchcase(name, pattern) for pattern in may_stay):
            aspect = "temporary file" if name.startswith("<tmp>/") else "file"
            found = broken(clause, step, "left-behind", aspect, path=path)
            yield found.settled_by("the files under keeps_files")


def _checksums(view: View, state: State) -> dict[str, int]:
    """The checksum of every file in the state, by its full path."""
    assert state.other_files is not None
    checksums = dict(state.other_files)
    project = view.recording.places["project"]
    for name, checksum in state.files.items():
        # An empty file's checksum is 0, but every file in the project is the user's.
        checksums[f"{project}/{name}"] = checksum or 1
    return checksums
