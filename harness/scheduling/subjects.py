"""Whether what two machines installed is the same thing."""

from harness.model.stored import to_json
from harness.model.subject import Subject
from harness.support.text import fold

_MAY_DIFFER = {"chosen_by", "accept_with", "notes", "adapter"}


def _libraries(subject: Subject) -> list[str]:
    names = []
    for library in subject.libraries:
        commit = library.commit
        names.append(commit if commit and not library.dirty else library.source)
    return names


def difference(one: Subject, other: Subject) -> str:
    """The first way in which two installed subjects differ; empty if there is none."""
    first, second = to_json(one), to_json(other)
    first["libraries"], second["libraries"] = _libraries(one), _libraries(other)
    # A clean checkout is known by its commit, wherever each machine keeps it.
    ignored = _MAY_DIFFER | ({"source"} if one.commit and not one.dirty else set())
    for key in ("version", "tmux", *sorted({*first, *second} - ignored)):
        a, b = first.get(key), second.get(key)
        if isinstance(a, dict) and isinstance(b, dict) and a != b:
            member = next(name for name in {**a, **b} if a.get(name) != b.get(name))
            return f"{one.port}'s {key}, at {member}"
        if a != b:
            return f"{one.port}'s {key}: {fold(str(a), 80)} and {fold(str(b), 80)}"
    return ""
