"""Take a good recording of the reference server, spoil it, and see what the judge says."""

import functools

from msgspec.structs import replace
from refresh import file_of

from harness.judge import judge
from harness.model.recording import load_recording
from harness.mutants.base import Editor

good = functools.cache(lambda scenario: load_recording(file_of(scenario)))


def editing(scenario):
    return Editor(good(scenario))


def clauses_with(edit, *outcomes):
    return {result.clause for result in judge(edit.recording) if result.outcome in outcomes}


def wrong(edit):
    """Each clause that fails, warns or is in error, with that outcome."""
    results = judge(edit.recording)
    return {r.clause: r.outcome for r in results if r.outcome in ("fail", "warn", "error")}


def result_of(edit, clause):
    return next(result for result in judge(edit.recording) if result.clause == clause)


def declare(edit, **conventions):
    edit.recording.surface.conventions.update(conventions)


def state_after(edit, operation, nth=0):
    return edit.state_after(edit.call(operation, nth).index)


def without_twin(edit):
    """As a recording of format 1 was made."""
    edit.recording.twin = None
    for step in edit.recording.steps:
        step.twin_before = step.twin_after = None
    return edit


def change_spec(log, **fields):
    """Change the scenario's step, as one step of the recording holds it."""
    log.spec = replace(log.spec, **fields)


def set_limits(edit, operation, limits):
    mappings = edit.recording.surface.operations
    mappings[operation] = replace(mappings[operation], limits=limits)
