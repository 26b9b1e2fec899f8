"""Try tools and arguments for one operation until tmux confirms a call."""

from dataclasses import dataclass, replace

from harness.adapt.arguments import proposals
from harness.adapt.lab import Lab
from harness.adapt.mappings import Proposal, proposal_of, roles_in
from harness.adapt.tools import ListedTool, argument_names, is_named_for, ranked
from harness.adapt.trials import captures, commands, effects, listings, waits
from harness.adapt.trials.common import CallRefused, Rejected, Trial, TriedMapping
from harness.adapters.drift import drift
from harness.contract.operations import operations
from harness.model.adapter import MappedCall, OperationMapping, Surface
from harness.model.tmux import ENTITIES
from harness.support.files import Json

# In the order in which they are tried: later trials take handles and buffers from earlier ones.
TRIALS: dict[str, Trial] = {
    "list_panes": listings.listing,
    "list_sessions": listings.listing,
    "list_windows": listings.listing,
    "create_session": effects.create,
    "split": effects.create,
    "new_window": effects.create,
    "capture": captures.capture,
    "capture_history": captures.capture,
    "kill_session": effects.kill,
    "kill_window": effects.kill,
    "kill_pane": effects.kill,
    "rename_session": effects.change,
    "rename_window": effects.change,
    "resize_pane": effects.change,
    "send_keys": effects.keys,
    "press_key": effects.keys,
    "paste": effects.keys,
    "read_layout": listings.layout,
    "wait_for_text": waits.wait,
    "run": commands.run,
    "load_buffer": effects.load_buffer,
    "paste_buffer": effects.paste_buffer,
    "wait_for_channel": waits.wait,
    "signal_channel": effects.signal_channel,
}
_MOST_TOOLS = 5


class NoMapping(Exception):
    """No mapping was found for an operation. The message says why."""


class OwnToolRefuses(NoMapping):
    """The operation's own tool refuses every call, so nothing may stand in for it."""


@dataclass(frozen=True)
class Search:
    """Finds the mappings of one server's tools, one operation at a time."""

    lab: Lab
    tools: list[ListedTool]
    known: list[Surface]  # of other ports, for hints

    @property
    def definitions(self) -> dict[str, Json]:
        """The tools as tools/list gave them, by name."""
        return {tool.name: tool.definition for tool in self.tools}

    def find(self, name: str, old: Proposal | None = None) -> TriedMapping:
        """A mapping for the operation, as close as can be to any `old` request. Raises NoMapping.

        A tool is the operation's own if it is named for it, or is the old one. Its own tool is
        mapped even if it answers wrongly. Any other is a guess, which tmux must confirm in full.
        """
        old_tool = old.tool if old else ""
        hints = self._hints(name)
        tools = [tool for tool in self.tools if tool.name == old_tool and not tool.fixed]
        tools += ranked(name, self.tools, {hint.tool for hint in hints})

        reasons: list[str] = []  # why each of its own tools will not do
        failed_guesses: list[str] = []
        already_tried: list[Proposal] = []
        own_tool_refused = False
        for tool in tools:
            is_own = tool.name == old_tool or is_named_for(name, tool)
            if own_tool_refused and not is_own:
                break
            if len(reasons) + len(failed_guesses) >= _MOST_TOOLS:
                break
            calls = self._calls_of(tool, name, hints, old)
            calls = [call for call in calls if call not in already_tried]
            if not calls:
                if is_own and not already_tried:
                    reasons.append(f"{tool.name} does not take its arguments")
                continue
            already_tried += calls

            try:
                tried = self._best_of(name, calls)
            except Rejected as why:
                if is_own:
                    reasons.append(f"{tool.name} {why}")
                    own_tool_refused |= isinstance(why, CallRefused)
                else:
                    failed_guesses.append(tool.name)
                continue
            if is_own or not tried.doubts:
                return tried
            failed_guesses.append(tool.name)

        if own_tool_refused:
            raise OwnToolRefuses(_why_none(reasons, failed_guesses))
        raise NoMapping(_why_none(reasons, failed_guesses))

    def _hints(self, name: str) -> list[Proposal]:
        """The known ports' requests for the operation that fit this server's tools."""
        hints = []
        for surface in self.known:
            if name not in surface.operations:
                continue
            request = proposal_of(surface.operations[name])
            if request is None:
                continue
            mapping = OperationMapping([MappedCall(request.tool, request.arguments)])
            if not drift(mapping, self.definitions):
                hints.append(request)
        return hints

    def _calls_of(
        self, tool: ListedTool, name: str, hints: list[Proposal], old: Proposal | None
    ) -> list[Proposal]:
        """The calls of the tool to try, those that pass the most arguments first."""
        calls = proposals(name, tool) + [hint for hint in hints if hint.tool == tool.name]
        calls.sort(key=lambda call: len(roles_in(call.arguments)), reverse=True)
        if old is None:
            return calls
        # A call that keeps the old arguments goes first, since it makes the smaller edit.
        with_old = []
        for call in calls:
            with_old += [self._nearest_to(old, call), call]
        return with_old

    def _nearest_to(self, old: Proposal, new: Proposal) -> Proposal:
        """The old request with the new one's tool, and its keys for the arguments that are gone."""
        tool = next(tool for tool in self.tools if tool.name == new.tool)
        accepted_keys = argument_names(tool.definition)
        new_keys = [key for key in new.arguments if key not in old.arguments]
        arguments = {}
        for old_key, template in old.arguments.items():
            if old_key in accepted_keys:
                arguments[old_key] = template
                continue
            for key in new_keys:
                if key not in arguments and roles_in(new.arguments[key]) == roles_in(template):
                    arguments[key] = new.arguments[key]
                    break

        required_keys = {parameter.path[0] for parameter in tool.parameters if parameter.required}
        for key in new_keys:
            if key in required_keys:
                arguments[key] = new.arguments[key]
        return Proposal(new.tool, arguments, new.tables | old.tables, old.needs)

    def _best_of(self, name: str, calls: list[Proposal]) -> TriedMapping:
        """The first call that tmux confirms, or else the first that the server accepts."""
        other_than_targets = operations()[name].argument_schemas.keys() - ENTITIES
        fullest = roles_in(calls[0].arguments) & other_than_targets
        doubtful: TriedMapping | None = None
        passed_by_doubtful: set[str] = set()
        rejections: list[Rejected] = []
        for index, call in enumerate(calls):
            if call in calls[:index]:
                continue
            passed = roles_in(call.arguments) & other_than_targets
            # Leaving out the argument that the tool mishandles would hide its fault.
            if passed_by_doubtful - passed:
                continue
            try:
                tried = TRIALS[name](self.lab, name, call)
            except Rejected as why:
                rejections.append(why)
                continue
            if omitted := ", ".join(sorted(fullest - passed)):
                tried = replace(tried, omitted=f"{omitted}, with which the tool {rejections[0]}")
            if not tried.doubts:
                return tried
            if doubtful is None:
                doubtful = tried
                passed_by_doubtful = passed
        if doubtful:
            return doubtful
        raise rejections[0]


def _why_none(reasons: list[str], failed_guesses: list[str]) -> str:
    if reasons:
        return "; ".join(dict.fromkeys(reasons[:2]))
    if failed_guesses:
        return f"no tool seems to do it (tried {', '.join(dict.fromkeys(failed_guesses))})"
    return "no tool seems to do it"
