"""Turn a step's references into the ids, names and handles that its mapping asks for."""

from collections.abc import Callable

from harness.adapters.requests import target_placeholders
from harness.adapters.support import fields_of, why_unsupported
from harness.conductor.knowledge import LINKS, Named
from harness.conductor.stage import NotDone, Stage
from harness.contract.operations import Operation, listing_of, operations
from harness.model.state import rows_with
from harness.model.tmux import ENTITIES
from harness.support.files import Json

MADE_UP_HANDLE = "3f9a1c"

Lookup = Callable[[str, Json], list[Json]]  # plays a listing as a step of its own


class Resolver:
    def __init__(self, stage: Stage, lookup: Lookup) -> None:
        self._stage = stage
        self._knowledge = stage.knowledge
        self._lookup = lookup

    def resolve(
        self, operation: Operation, given: Json, placeholders: set[str]
    ) -> tuple[Json, Json]:
        """The operation's arguments with ids in them, and the values of its placeholders."""
        args = dict(given)
        values = {key: value for key, value in given.items() if key not in operation.targets}
        references = {}
        for role, entity in operation.targets.items():
            reference = given[role] if isinstance(given[role], dict) else {"of": given[role]}
            references[role] = reference
            is_made_up = "raw" in reference
            args[role] = reference["raw"] if is_made_up else self.id_of(reference["of"], entity)
        known = target_placeholders(operation)
        for placeholder in sorted(placeholders & known.keys()):
            role, entity, part = known[placeholder]
            values[placeholder] = self._value(references[role], entity, part)
        return args, values

    def _value(self, reference: Json, entity: str, part: str) -> str:
        if "raw" in reference:
            # A made-up id goes with a real handle, so that only the id is wrong.
            raw: str = reference["raw"]
            return self._handle(reference, entity, None) if part == "handle" else raw
        id = self.id_of(reference["of"], entity)
        if part == "handle":
            return self._handle(reference, entity, id)
        if part == "index":
            return self._index(reference["of"], id)
        return id if part == "id" else self._session_name(reference["of"], id)

    def _index(self, name: str, window: str) -> str:
        session = self.id_of(name, "session")
        for row in rows_with(self._stage.state, "window", window):
            if row.session == session:
                return str(row.window_index)
        raise NotDone("unsupported", "a window that is gone has no index")

    def id_of(self, name: str, entity: str) -> str:
        named = self._knowledge.names.get(name)
        if named is None:
            raise NotDone("blocked", f"the step named {name!r} gave nothing to work on")
        if entity not in named.fields:
            outer = (self._knowledge.fact(named.fields.get(each, ""), entity) for each in ENTITIES)
            named.fields[entity] = next(filter(None, outer), None) or self._find(name, entity)
        id: str = named.fields[entity]
        return id

    def _find(self, name: str, entity: str) -> str:
        named = self._knowledge.names[name]
        listings = self._listings_with(entity, entity)
        for listing in listings:
            rows = self._list(listing, name)
            if row := next((each for each in rows if _describes(each, named, entity)), None):
                return str(row[entity])
        if not listings and entity in named.in_tmux:
            return str(named.in_tmux[entity])
        raise NotDone("blocked", f"no reply gives the {entity} of {name!r}")

    def _session_name(self, name: str, id: str) -> str:
        for listing in self._listings_with("session", "session_name"):
            if self._knowledge.fact(id, "session_name") is None:
                self._list(listing, name)
        fallback = self._knowledge.names[name].fields.get("session_name")
        if (known := self._knowledge.fact(id, "session_name") or fallback) is None:
            raise NotDone("unsupported", "no mapped listing gives a session's name")
        return str(known)

    def _handle(self, reference: Json, entity: str, id: str | None) -> str:
        key = f"{entity}_handle"
        if reference.get("handle") == "made-up":
            return MADE_UP_HANDLE
        if reference.get("handle") == "old":
            if old := self._knowledge.before_restart.get(id or "", {}).get(key):
                return str(old)
            raise NotDone("blocked", f"no reply gave a handle for {id} before the restart")

        def known() -> str | None:
            return self._knowledge.fact(id, key) if id else self._knowledge.any_handle(entity)

        listings = self._listings_with(entity, key)
        for listing in listings:
            if not known():
                self._list(listing, reference.get("of") or next(iter(self._knowledge.names), ""))
        if handle := known():
            return handle
        if id and not rows_with(self._stage.state, entity, id):
            # It went before any reply had described it, so it is no better than a made-up one.
            return self._knowledge.any_handle(entity) or MADE_UP_HANDLE
        if listings:
            raise NotDone("blocked", f"no reply gives a handle for the {entity}")
        raise NotDone("unsupported", f"it can address only a {entity} that it made itself")

    def _listings_with(self, entity: str, field: str) -> list[str]:
        """The mapped listings whose rows give both, the entity's own first."""
        surface, tmux = self._stage.surface, self._stage.recording.cell.tmux
        # Listing windows needs a session, so it cannot be the way to find one.
        candidates = dict.fromkeys([listing_of(entity).name, listing_of("pane").name])
        return [
            listing
            for listing in candidates
            if not why_unsupported(surface, listing, {}, tmux)
            and {entity, field} <= fields_of(surface.operations[listing])
        ]

    def _list(self, listing: str, name: str) -> list[Json]:
        return self._lookup(listing, dict.fromkeys(operations()[listing].targets, name))


def _describes(row: Json, named: Named, entity: str) -> bool:
    if entity not in row:
        return False
    shared = [key for key in LINKS if key in row and key in named.fields]
    if "session" in shared or entity in named.made:
        shared = [key for key in shared if key != "session_name"]  # tmux may have respelt it
    if any(row[key] != named.fields[key] for key in shared):
        return False
    return row[entity] not in named.older if entity in named.made else bool(shared)
