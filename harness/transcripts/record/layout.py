"""A recording as the JSON of a transcript.

Transcripts are committed, so their keys keep one order, whatever order our classes' fields have.
"""

from harness.model.adapter import Surface
from harness.model.recording import Recording, StepLog
from harness.model.scenario import OperationStep
from harness.model.state import State
from harness.model.stored import to_json
from harness.support.files import Json

# The keys that come first in each kind of object. Any others follow, in the order of the fields.
_SURFACE = "conventions launch errors minimum_tmux gaps operations"
_MAPPING = "unverified minimum_tmux needs not_by limits defaults tables calls"
_LINE = "speaker text part step"
_STATE = "rows buffers witness decoy screens"
_ROW = """
    session session_name window_count window window_name window_index window_active window_width
    window_height pane_count layout renames_itself pane pane_index left top width height active
    dead in_mode piped command path pid tty
"""
_STEP = "spec status before args values lookup reason commands after observed"
_SPEC = "op tmux server until args as expect caption"
_EXPECT = "exit_status contains output"


def transcript_json(recording: Recording) -> Json:
    data: Json = to_json(recording)
    data["surface"] = _surface_json(recording.surface)
    for server in data["servers"]:
        server["wire"] = [_ordered(line, _LINE) for line in server["wire"]]
    data["states"] = [_state_json(state) for state in recording.states]
    data["steps"] = [_step_json(step) for step in recording.steps]
    return data


def _surface_json(surface: Surface) -> Json:
    data = to_json(surface)
    data["operations"] = {
        name: _ordered(mapping, _MAPPING) for name, mapping in data["operations"].items()
    }
    return _ordered(data, _SURFACE)


def _state_json(state: State) -> Json:
    data = to_json(state)
    # Empty, these would claim that there were none. A transcript does not say.
    del data["processes"], data["files"]
    data["rows"] = [_ordered(row, _ROW) for row in data["rows"]]
    return _ordered(data, _STATE)


def _step_json(step: StepLog) -> Json:
    data = to_json(step)
    if isinstance(step.spec, OperationStep) and step.status == "done":
        data |= {"args": step.args, "values": step.values}  # even if they are empty
    spec = data["spec"]
    if step.lookup:
        spec.setdefault("args", {})  # a listing that the harness added always has this key
    # msgspec knows a default by its identity, so it writes a copy of the empty Expect as {}.
    if expect := spec.pop("expect", None):
        spec["expect"] = _ordered(expect, _EXPECT)
    data["spec"] = _ordered(spec, _SPEC)
    return _ordered(data, _STEP)


def _ordered(data: Json, keys: str) -> Json:
    """The same object, with these keys first. `keys` has white space between them."""
    first = {key: data[key] for key in keys.split() if key in data}
    return first | data
