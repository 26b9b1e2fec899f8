"""Map the operations that the drafter has no trial for, as another port does."""

from harness.adapt.revise import flat
from harness.adapters.drift import drift, reply_drift
from harness.adapters.requests import placeholders_in
from harness.model.adapter import OperationMapping
from harness.model.stored import from_json
from harness.support.files import Json

_OF_ONE_PORT = ("limits", "minimum_tmux")  # these cite that port's own descriptions


def borrowed_mapping(name: str, known: list[Json], tools: dict[str, Json]) -> Json | None:
    """The known mapping that fits the listed tools and gives them the most arguments."""
    fitting = []
    for surface in known:
        mapping = surface["operations"].get(name)
        if mapping and _fits(mapping, tools):
            fitting.append(mapping)
    if not fitting:
        return None
    best = max(fitting, key=lambda mapping: len(placeholders_in(mapping["calls"])))
    spelt = flat(from_json(best, OperationMapping))
    kept = {key: value for key, value in spelt.items() if key not in _OF_ONE_PORT}
    return {**kept, "unverified": True}


def _fits(mapping: Json, tools: dict[str, Json]) -> bool:
    loaded = from_json(mapping, OperationMapping)
    if drift(loaded, tools) or any(reply_drift(loaded, tools)):
        return False
    for call in loaded.calls:
        # With no outputSchema, nothing shows that the other port's paths are this one's.
        if call.result and "outputSchema" not in tools[call.tool]:
            return False
    # A handle comes from listings that were drafted without one.
    return not any(each.endswith(".handle") for each in placeholders_in(mapping["calls"]))
