"""Steps that need code. `probe = "name"` in a scenario calls that function with its `with` table.

A probe only sends and records: it labels its lines, and checks find them by those labels. It may
raise NotDone.
"""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from harness.conductor.probes import (
    apps,
    calls,
    catalog,
    messages,
    opening,
    policy,
    process,
    spoilt,
    unmapped,
)
from harness.conductor.stage import Stage
from harness.model.scenario import ProbeStep
from harness.model.stored import Record, from_json
from harness.support.errors import InvalidFile, did_you_mean


@dataclass(frozen=True)
class Probe:
    """A function that takes the Stage, and then its `with` table if it has a class for one."""

    function: Callable[..., None]
    options: type[Record] | None = None
    starts_its_own_server: bool = False  # before any other, the scenario's server is started

    def run(self, stage: Stage, spec: ProbeStep) -> None:
        if self.options is None:
            self.function(stage)
            return
        try:
            options = from_json(spec.options, self.options)
        except msgspec.ValidationError as error:
            cause = f"The `with` of probe {spec.probe!r} is wrong: {error}."
            raise InvalidFile(cause, "Correct that table.") from None
        self.function(stage, options)


def _official_client(stage: Stage) -> None:
    from harness.conductor.probes import official  # the SDK takes a second to import

    official.client(stage)


PROBES = {
    "apps.clients": Probe(apps.clients, apps.ClientsOptions),
    "calls.quick_call": Probe(calls.quick_call),
    "calls.slow_call": Probe(calls.slow_call, calls.WaitOptions),
    "calls.cancelled_call": Probe(calls.cancelled_call, calls.WaitOptions),
    "calls.subscription": Probe(calls.subscription),
    "calls.together": Probe(calls.together, calls.TogetherOptions),
    "calls.logging": Probe(calls.logging),
    "catalog.lists": Probe(catalog.lists),
    "catalog.lists_again": Probe(catalog.lists_again),
    "catalog.resources": Probe(catalog.resources),
    "catalog.prompts": Probe(catalog.prompts),
    "catalog.tool_names": Probe(catalog.tool_names),
    "catalog.bad_arguments": Probe(catalog.bad_arguments),
    "catalog.malformed_calls": Probe(catalog.malformed_calls),
    "messages.ping": Probe(messages.ping),
    "messages.odd_ids": Probe(messages.odd_ids, messages.OddIdsOptions),
    "messages.unknown_method": Probe(messages.unknown_method),
    "messages.unknown_notification": Probe(messages.unknown_notification),
    "messages.cancel_race": Probe(messages.cancel_race),
    "messages.stray_cancellations": Probe(messages.stray_cancellations),
    "messages.batch": Probe(messages.batch),
    "messages.split_character": Probe(messages.split_character),
    "messages.not_utf8": Probe(messages.not_utf8),
    "messages.garbage": Probe(messages.garbage),
    "opening.unknown_version": Probe(opening.unknown_version, starts_its_own_server=True),
    "opening.request_meta": Probe(opening.request_meta),
    "opening.undiscovered": Probe(opening.undiscovered),
    "opening.legacy_client": Probe(opening.legacy_client),
    "policy.toolsets": Probe(policy.toolsets, policy.ToolsetsOptions),
    "policy.single_tools": Probe(policy.single_tools, policy.SingleToolsOptions),
    "policy.socket": Probe(policy.socket, policy.SocketOptions),
    "policy.capabilities": Probe(policy.capabilities),
    "spoilt.each_argument": Probe(spoilt.each_argument, spoilt.EachArgumentOptions),
    "unmapped.call_each": Probe(unmapped.call_each, unmapped.CallEachOptions),
    "process.requests_then_eof": Probe(process.requests_then_eof, process.EofOptions),
    "process.mistyped_policy": Probe(process.mistyped_policy, starts_its_own_server=True),
    "process.read_only_tools": Probe(process.read_only_tools, process.ReadOnlyOptions),
    "official.client": Probe(_official_client, starts_its_own_server=True),
}


def find_probe(name: str) -> Probe:
    if name not in PROBES:
        raise InvalidFile(f"Unknown probe {name!r}.", did_you_mean(name, PROBES))
    return PROBES[name]
