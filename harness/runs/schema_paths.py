"""The keys inside a tool's arguments and the fields of its reply, as its schemas list them."""

from typing import Any, NamedTuple

from harness.adapters.published import PublishedSchema, items_of, properties_of, required_by

# A schema may refer to itself.
_MOST_STEPS = 6
_MOST_VISITS = 2000

Steps = list[str | None]  # the names of properties, with None for the items of a list


class ListedKey(NamedTuple):
    """A property that a schema names, at any depth."""

    steps: Steps
    is_required: bool


def keys_in(root: Any) -> list[ListedKey]:
    """Each key once, and an object's before those inside it."""
    schema = PublishedSchema(root)
    found: dict[tuple[str | None, ...], ListedKey] = {}
    waiting: list[tuple[Steps, Any]] = [([], root)]
    for _ in range(_MOST_VISITS):
        if not waiting:
            break
        steps, part = waiting.pop(0)
        if len(steps) >= _MOST_STEPS:
            continue
        for form in schema.forms(part):
            if items := items_of(form):
                waiting.append(([*steps, None], items))
            for name, inner in properties_of(form).items():
                key = ListedKey([*steps, name], name in required_by(form))
                found.setdefault(tuple(key.steps), key)
                waiting.append((key.steps, inner))
    return list(found.values())


def leaves_in(root: Any) -> list[Steps]:
    """The keys that have no listed key inside them."""
    paths = [key.steps for key in keys_in(root)]
    leaves = []
    for path in paths:
        if not any(other != path and other[: len(path)] == path for other in paths):
            leaves.append(path)
    return leaves
