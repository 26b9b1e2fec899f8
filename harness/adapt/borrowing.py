"""Map the operations that the drafter has no trial for, as another port does."""

from harness.adapt.mappings import flat, without_keys
from harness.adapters.drift import drift, reply_drift
from harness.adapters.support import placeholders_of
from harness.model.adapter import OperationMapping, Surface
from harness.support.files import Json

_KEYS_OF_ONE_PORT = ("limits", "minimum_tmux")  # these cite that port's own descriptions


def borrowed_mapping(name: str, known: list[Surface], tools: dict[str, Json]) -> Json | None:
    """The known mapping that fits the listed tools and gives them the most arguments."""
    fitting = []
    for surface in known:
        mapping = surface.operations.get(name)
        if mapping and _fits(mapping, tools):
            fitting.append(mapping)
    if not fitting:
        return None
    best = max(fitting, key=lambda mapping: len(placeholders_of(mapping)))
    return {**without_keys(flat(best), *_KEYS_OF_ONE_PORT), "unverified": True}


def _fits(mapping: OperationMapping, tools: dict[str, Json]) -> bool:
    if drift(mapping, tools) or any(reply_drift(mapping, tools)):
        return False
    for call in mapping.calls:
        if not call.calls_a_tool:
            return False  # the tools say nothing of another port's resources
        # With no outputSchema, nothing shows that the other port's paths are this one's.
        if call.result and "outputSchema" not in tools[call.tool]:
            return False
    # A handle would have to come from the drafted listings, which may not give one.
    return not any(name.endswith(".handle") for name in placeholders_of(mapping))
