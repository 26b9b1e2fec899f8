"""Try tools and arguments for one operation until tmux confirms a call."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from harness.adapt import effects, outcomes, readings
from harness.adapt.arguments import proposals
from harness.adapt.lab import Lab
from harness.adapt.tools import ListedTool, is_named_for, ranked
from harness.adapt.trial import CallRefused, Rejected, Trial, Tried
from harness.adapters.drift import drift
from harness.adapters.requests import placeholders_in
from harness.contract.operations import operations
from harness.model.adapter import MappedCall, OperationMapping
from harness.model.stored import from_json
from harness.support.files import Json

# In the order in which they are tried: later trials take handles and buffers from earlier ones.
TRIALS: dict[str, Trial] = {
    **dict.fromkeys(("list_panes", "list_sessions", "list_windows"), readings.listing),
    **dict.fromkeys(("create_session", "split", "new_window"), effects.create),
    **dict.fromkeys(("capture", "capture_history"), readings.capture),
    **dict.fromkeys(("kill_session", "kill_window", "kill_pane"), effects.kill),
    **dict.fromkeys(("rename_session", "rename_window", "resize_pane"), effects.change),
    **dict.fromkeys(("send_keys", "press_key", "paste"), effects.keys),
    "read_layout": readings.layout,
    "wait_for_text": outcomes.wait,
    "run": outcomes.run,
    "load_buffer": effects.load_buffer,
    "paste_buffer": effects.paste_buffer,
    "wait_for_channel": outcomes.wait,
    "signal_channel": effects.signal_channel,
}
_MOST_TOOLS = 5


class NotFound(Exception):
    """Why an operation is left out."""


class Broken(NotFound):
    """The operation's own tool refuses every call, so nothing may stand in for it."""


def roles_in(template: object) -> set[str]:
    """The arguments that a template passes on, however it spells a target."""
    return {name.partition(".")[0] for name in placeholders_in(template)}


def request_of(mapping: Json) -> Json | None:
    """A loaded mapping's request, as a proposal; None if it makes several."""
    if len(mapping["calls"]) > 1:
        return None
    call = mapping["calls"][0]
    request = {"tool": call["tool"], "arguments": call.get("arguments", {})}
    used = json.dumps(request["arguments"])
    if tables := {k: v for k, v in mapping.get("tables", {}).items() if f"|{k}}}" in used}:
        request["tables"] = tables
    return {**request, "needs": mapping["needs"]} if "needs" in mapping else request


@dataclass
class Search:
    lab: Lab
    tools: list[ListedTool]
    known: list[Json]  # surfaces

    def find(
        self, name: str, first: str = "", adjust: Callable[[Json], list[Json]] = lambda each: [each]
    ) -> Tried:
        """Raises NotFound. The tool `first` leads, and `adjust` turns a proposal into others."""
        theirs = (
            request_of(each["operations"][name])
            for each in self.known
            if name in each["operations"]
        )
        fitting = [
            each
            for each in theirs
            if each
            and not drift(OperationMapping(calls=[from_json(each, MappedCall)]), self.listed)
        ]
        tools = [tool for tool in self.tools if tool.name == first and not tool.fixed]
        tools += ranked(name, self.tools, {each["tool"] for each in fitting})
        reasons: list[str] = []
        guesses: list[str] = []
        tried_so_far: list[Json] = []
        refused = False
        for tool in tools:
            own = tool.name == first or is_named_for(name, tool)
            calls = [
                *proposals(name, tool),
                *(each for each in fitting if each["tool"] == tool.name),
            ]
            calls.sort(key=lambda call: -len(roles_in(call["arguments"])))
            calls = [each for call in calls for each in adjust(call) if each not in tried_so_far]
            if (refused and not own) or len(reasons + guesses) >= _MOST_TOOLS:
                break
            if not calls:
                reasons += [f"{tool.name} does not take its arguments"] * (own and not tried_so_far)
                continue
            tried_so_far += calls
            try:
                tried = self._best_of(name, calls)
            except Rejected as why:
                refused |= own and isinstance(why, CallRefused)
                reasons += [f"{tool.name} {why}"] if own else []
                guesses += [] if own else [tool.name]
                continue
            if own or not tried.doubts:
                return tried
            guesses.append(tool.name)
        said = "; ".join(dict.fromkeys(reasons[:2])) or "no tool seems to do it"
        if guesses and not reasons:
            said += f" (tried {', '.join(dict.fromkeys(guesses))})"
        raise (Broken if refused else NotFound)(said)

    @property
    def listed(self) -> dict[str, Json]:
        return {tool.name: tool.definition for tool in self.tools}

    def _best_of(self, name: str, calls: list[Json]) -> Tried:
        """The first call that tmux confirms, or else the first that the server accepts."""
        doubtful: Tried | None = None
        rejections: list[Rejected] = []
        optional = operations()[name].arguments["properties"].keys() - {"session", "window", "pane"}
        for index, call in enumerate(calls):
            roles = roles_in(call["arguments"]) & optional
            # Leaving out the argument that the tool mishandles would hide its fault.
            hides = doubtful and not roles >= roles_in(doubtful.mapping["arguments"]) & optional
            if hides or call in calls[:index]:
                continue
            try:
                tried = TRIALS[name](self.lab, name, call)
            except Rejected as why:
                rejections.append(why)
                continue
            if lost := sorted((roles_in(calls[0]["arguments"]) & optional) - roles):
                tried.omitted = f"{', '.join(lost)}, with which the tool {rejections[0]}"
            if not tried.doubts:
                return tried
            doubtful = doubtful or tried
        if doubtful:
            return doubtful
        raise rejections[0]
