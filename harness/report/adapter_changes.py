"""Where our adapters for two releases differ, although the releases' own listings do not.

Such a difference changes checks without saying anything of the port, so `conform diff` counts
those checks apart.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.adapters.addresses import readdressed
from harness.adapters.requests import placeholders_in
from harness.adapters.support import fields_of, mapped_tools
from harness.contract.operations import operations
from harness.contract.scenarios import bundled_scenario
from harness.model.adapter import MappedCall, Surface
from harness.model.coverage import ToolCoverage
from harness.model.keys import Key
from harness.model.scenario import OperationStep, ProbeStep
from harness.model.wire import strings_in
from harness.operations.conventions import clause_for
from harness.report.gaps import UNMAPPED_PROBE, calls_of, can_make, has_settings_for


class _Reach(NamedTuple):
    """What is judged in another way once an adapter declares a convention."""

    clauses: tuple[str, ...] = ()  # besides the one that is named after the convention
    aspects: tuple[str, ...] = ()  # of their findings; all, if there are none
    only_with: str = ""  # it matters only in a scenario that holds this text


_UNCHANGED = (
    *("state.unchanged", "readonly.unchanged", "startup.unchanged"),
    *("read.residue", "lifecycle.borrowed"),
)
_FOCUS = ("active pane", "last pane", "current window", "last window")
_REACHES = {
    "cut_notice": _Reach(("capture.text", "history.limit", "run.output", "run.scrollback")),
    "existing_text": _Reach(("wait.verdict",)),
    "keeps_files": _Reach(_UNCHANGED, aspects=("file", "temporary file")),
    "listing_order": _Reach(("listing.order",)),
    "move_focus": _Reach(("effect.exact",), aspects=_FOCUS),
    "no_target": _Reach(("call.accepted", "call.refused"), only_with="no-target"),
    "paste_brackets": _Reach(("keys.arrive",), only_with="\x1b[?2004h"),
    "run_output": _Reach(("run.output", "run.scrollback")),
    "swap_focus": _Reach(("effect.exact",), aspects=_FOCUS),
    "synchronized_keys": _Reach(("state.unchanged",), only_with="synchronize-panes"),
}
# These turn what would be a finding into a declared choice, which its result counts.
_EXCUSES = {"dead_pane_wait", "empty_id", "keeps_observer", "missing_directory", "wait_reads"}


class Side(NamedTuple):
    """One release: our adapter for it, and the tools that its server lists."""

    surface: Surface
    tools: dict[str, ToolCoverage]


@dataclass
class AdapterChanges:
    """How two adapters differ in what one scenario uses. `adapter_changes` makes one."""

    # Only one plays some step, though nothing in the other's listing stands in the way.
    plays_other_steps: bool = False
    # The clauses of calls that only one can make because the other's server lacks something.
    lacked_clauses: set[str] = field(default_factory=set)
    # By operation, the result fields that only one reads.
    fields: dict[str, set[str]] = field(default_factory=dict)
    # The operations for which they declare different limits.
    limited: set[str] = field(default_factory=set)
    # The conventions that only one declares.
    conventions: set[str] = field(default_factory=set)
    # Only one has a declaration that makes a choice of what would be a finding.
    excuses_more: bool = False

    def explains_check(self, clause: str) -> bool:
        """Whether they may be why a check with no finding came, went or was not made."""
        if clause in self.lacked_clauses:
            return False
        if self.plays_other_steps or self.fields:
            return True
        return any(clause in _clauses_of(convention) for convention in self.conventions)

    def explains_finding(self, key: Key) -> bool:
        """Whether they may be why only one run has this finding, in a call that both made."""
        if key.aspect in self.fields.get(key.operation, ()):
            return True
        if key.kind == "refused" and key.operation in self.limited:
            return True
        return any(_bears_on(convention, key) for convention in self.conventions)


def adapter_changes(scenario_id: str, old: Side, new: Side) -> AdapterChanges:
    changes = AdapterChanges()
    changes.conventions = old.surface.conventions.keys() ^ new.surface.conventions.keys()
    restarts_differ = old.surface.launch.own_process != new.surface.launch.own_process
    changes.excuses_more = restarts_differ or bool(changes.conventions & _EXCUSES)
    scenario = bundled_scenario(scenario_id)
    if scenario is None:  # it is one of the user's own, so we cannot see its steps
        return changes
    for convention in changes.conventions & _REACHES.keys():
        if not any(
            _REACHES[convention].only_with in text for text in strings_in(scenario.document)
        ):
            changes.conventions.remove(convention)
    if scenario.data.settings.where_declared in changes.conventions:
        changes.plays_other_steps = True
    for step in scenario.data.steps:
        if isinstance(step, ProbeStep) and _probes_differently(step, old, new):
            changes.plays_other_steps = True
        for call in calls_of(step):
            _compare_call(call, old, new, changes)
    return changes


def _probes_differently(step: ProbeStep, old: Side, new: Side) -> bool:
    if step.probe == UNMAPPED_PROBE:
        mapped_by_one = mapped_tools(old.surface) ^ mapped_tools(new.surface)
        return any(tool in old.tools and tool in new.tools for tool in mapped_by_one)
    return has_settings_for(old.surface, step) != has_settings_for(new.surface, step)


def _compare_call(step: OperationStep, old: Side, new: Side, changes: AdapterChanges) -> None:
    old_can, new_can = can_make(old.surface, step), can_make(new.surface, step)
    if old_can and new_can:
        fields = _fields_left_unread(step.op, old, new) | _fields_left_unread(step.op, new, old)
        if fields:
            changes.fields[step.op] = fields
        if old.surface.operations[step.op].limits != new.surface.operations[step.op].limits:
            changes.limited.add(step.op)
    elif old_can or new_can:
        able, other = (old, new) if old_can else (new, old)
        if _lists_all_that_is_sent(step, able.surface, other.tools):
            changes.plays_other_steps = True
        else:
            changes.lacked_clauses.add(operations()[step.op].clause)


def _lists_all_that_is_sent(
    step: OperationStep, surface: Surface, tools: dict[str, ToolCoverage]
) -> bool:
    """Whether `tools` has each tool and argument with which `surface` makes the call."""
    mapping = readdressed(surface.operations[step.op], surface, step.address, socket_name="")
    given = step.args.keys() | mapping.defaults.keys()
    left_out = operations()[step.op].argument_schemas.keys() - given
    for call in mapping.calls:
        if call.tool not in tools:
            return False
        for name, template in call.arguments.items():
            is_sent = not placeholders_in(template) & left_out
            if is_sent and name not in tools[call.tool].arguments:
                return False
    return True


def _fields_left_unread(operation: str, reader: Side, other: Side) -> set[str]:
    """The fields that only `reader` reads, though the other server may return them too."""
    read_by_other = fields_of(other.surface.operations[operation])
    fields = set()
    for call in reader.surface.operations[operation].calls:
        for name, selector in call.result.items():
            if name not in read_by_other and _may_return(other.tools, call, selector):
                fields.add(name)
    return fields


def _may_return(tools: dict[str, ToolCoverage], call: MappedCall, selector: str) -> bool:
    """False only if the tool's own schema shows that its result has nothing for the selector."""
    signature = tools[call.tool].signature if call.tool in tools else None
    if signature is None or signature.fields is None:
        return True
    # A signature has only the outermost fields.
    outermost = re.match(r"\$\.(\w+)", call.rows or call.within or selector)
    return outermost is None or outermost[1] in signature.fields


def _clauses_of(convention: str) -> tuple[str, ...]:
    return (clause_for(convention), *_REACHES.get(convention, _Reach()).clauses)


def _bears_on(convention: str, key: Key) -> bool:
    reach = _REACHES.get(convention, _Reach())
    if key.clause not in _clauses_of(convention):
        return False
    if reach.aspects and key.aspect not in reach.aspects:
        return False
    # A convention that no operation names, such as `keeps_files`, bears on all of them.
    affected = [name for name, each in operations().items() if convention in each.conventions]
    return not affected or key.operation in affected
