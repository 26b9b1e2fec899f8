"""Turn a step's references into the ids, names and handles that its mapping asks for."""

from collections.abc import Callable

from harness.adapters.requests import target_placeholders
from harness.adapters.support import fields_of, why_unsupported
from harness.conductor.knowledge import LINKS, Named
from harness.conductor.stage import NotDone, Stage
from harness.contract.operations import Operation, listing_of, operations
from harness.model.state import rows_with
from harness.model.stored import Record, from_json
from harness.model.tmux import ENTITIES
from harness.support.files import Json

MADE_UP_HANDLE = "3f9a1c"

Lookup = Callable[[str, Json], list[Json]]  # plays a listing as a step of its own


class TargetReference(Record, frozen=True):
    """How a step names one of its targets. A bare name in `args` is short for `of`."""

    of: str = ""  # the name that an earlier step gave
    raw: str | None = None  # or a made-up id, which is sent as it is
    handle: str = "real"  # or "made-up", or "old" for the one from before tmux was restarted


def _read_reference(given: str | Json) -> TargetReference:
    if isinstance(given, str):
        return TargetReference(of=given)
    return from_json(given, TargetReference)


class Resolver:
    """Finds what a call needs to name its targets. Call `resolve` before the call's step begins.

    What no reply has given yet, it learns from one of the port's own listings, as an agent would.
    """

    def __init__(self, stage: Stage, lookup: Lookup) -> None:
        self._stage = stage
        self._knowledge = stage.knowledge
        self._lookup = lookup

    def resolve(
        self, operation: Operation, given: Json, placeholders: set[str]
    ) -> tuple[Json, Json]:
        """The operation's arguments with ids in them, and the values of its placeholders."""
        references = {role: _read_reference(given[role]) for role in operation.targets}
        args = dict(given)
        for role, entity in operation.targets.items():
            args[role] = self._value(references[role], entity, "id")
        values = {key: value for key, value in given.items() if key not in operation.targets}
        known = target_placeholders(operation)
        # Sorted, so that any listings are played in the same order in every run.
        for placeholder in sorted(placeholders & known.keys()):
            role, entity, part = known[placeholder]
            values[placeholder] = self._value(references[role], entity, part)
        return args, values

    def _value(self, reference: TargetReference, entity: str, part: str) -> str:
        """The "id", "handle", "index" or "name" of the target's pane, window or session."""
        if reference.raw is not None:
            if part == "handle":
                # A made-up id goes with a real handle, so that only the id is wrong.
                return self._handle(reference, entity, None)
            return reference.raw
        id = self._id_of(reference.of, entity)
        if part == "id":
            return id
        if part == "handle":
            return self._handle(reference, entity, id)
        if part == "index":
            return self._index(reference.of, id)
        return self._session_name(reference.of, id)

    def _index(self, name: str, window: str) -> str:
        session = self._id_of(name, "session")
        for row in rows_with(self._stage.state, "window", window):
            if row.session == session:
                return str(row.window_index)
        raise NotDone("unsupported", "a window that is gone has no index")

    def _id_of(self, name: str, entity: str) -> str:
        named = self._knowledge.names.get(name)
        if named is None:
            raise NotDone("blocked", f"the step named {name!r} gave nothing to work on")
        if entity not in named.fields:
            named.fields[entity] = self._remembered_id(named, entity) or self._find_id(name, entity)
        id: str = named.fields[entity]
        return id

    def _remembered_id(self, named: Named, entity: str) -> str | None:
        """The window or session that some reply has put the named thing in."""
        for known_entity in ENTITIES:
            if id := self._knowledge.fact(named.fields.get(known_entity, ""), entity):
                return id
        return None

    def _find_id(self, name: str, entity: str) -> str:
        """Look for the named thing in the port's listings, or in tmux if the port has none."""
        named = self._knowledge.names[name]
        listings = self._listings_with(entity, entity)
        for listing in listings:
            for row in self._list(listing, name):
                if _describes(row, named, entity):
                    return str(row[entity])
        if not listings and entity in named.in_tmux:
            return str(named.in_tmux[entity])
        raise NotDone("blocked", f"no reply gives the {entity} of {name!r}")

    def _session_name(self, name: str, id: str) -> str:
        for listing in self._listings_with("session", "session_name"):
            if self._knowledge.fact(id, "session_name") is None:
                self._list(listing, name)
        fallback = self._knowledge.names[name].fields.get("session_name")
        session_name = self._knowledge.fact(id, "session_name") or fallback
        if session_name is None:
            raise NotDone("unsupported", "no mapped listing gives a session's name")
        return str(session_name)

    def _handle(self, reference: TargetReference, entity: str, id: str | None) -> str:
        """The handle to send with that id. With no id, that of any thing of its kind."""
        key = f"{entity}_handle"
        if reference.handle == "made-up":
            return MADE_UP_HANDLE
        if id is None and not self._stage.state.rows:
            return MADE_UP_HANDLE  # with no tmux, nothing has a real one
        if reference.handle == "old":
            if old := self._knowledge.before_restart.get(id or "", {}).get(key):
                return str(old)
            raise NotDone("blocked", f"no reply gave a handle for {id} before the restart")

        def known() -> str | None:
            return self._knowledge.fact(id, key) if id else self._knowledge.any_handle(entity)

        listings = self._listings_with(entity, key)
        # A listing may need a target of its own. For a made-up id, any that has a name will do.
        first_name = next(iter(self._knowledge.names), "")
        for listing in listings:
            if not known():
                self._list(listing, reference.of or first_name)
        if handle := known():
            return handle
        if id and not rows_with(self._stage.state, entity, id):
            # It went before any reply had described it, so it is no better than a made-up one.
            return self._knowledge.any_handle(entity) or MADE_UP_HANDLE
        if listings:
            raise NotDone("blocked", f"no reply gives a handle for the {entity}")
        raise NotDone("unsupported", f"it can address only a {entity} that it made itself")

    def _listings_with(self, entity: str, field: str) -> list[str]:
        """The port's listings whose rows give both the entity's id and that field."""
        surface = self._stage.surface
        # Listing windows needs a session, so it cannot be the way to find one.
        candidates = [listing_of(entity).name]
        if entity != "pane":
            candidates.append(listing_of("pane").name)
        listings = []
        for listing in candidates:
            if why_unsupported(surface, listing, {}, self._stage.recording.cell.tmux):
                continue
            if {entity, field} <= fields_of(surface.operations[listing]):
                listings.append(listing)
        return listings

    def _list(self, listing: str, name: str) -> list[Json]:
        """Play the listing and give its rows. If it needs a target, that is the named thing."""
        return self._lookup(listing, dict.fromkeys(operations()[listing].targets, name))


def _describes(row: Json, named: Named, entity: str) -> bool:
    """Whether a row of a listing gives the pane, window or session of the named thing."""
    if entity not in row:
        return False
    shared = row.keys() & named.fields.keys() & set(LINKS)
    if "session" in shared or entity in named.made:
        shared.discard("session_name")  # tmux may have respelt it
    if any(row[key] != named.fields[key] for key in shared):
        return False
    if entity in named.made:
        return row[entity] not in named.older
    return bool(shared)
