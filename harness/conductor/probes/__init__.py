"""Steps that need code. `probe = "name"` in a scenario calls that function with its `with` table.

A probe only sends and records: it labels its lines, and checks find them by those labels. It may
raise NotDone.
"""

from collections.abc import Callable

from harness.conductor.probes import (
    apps,
    calls,
    catalog,
    messages,
    opening,
    policy,
    process,
    unmapped,
)
from harness.conductor.stage import Stage
from harness.support.errors import InvalidFile, did_you_mean
from harness.support.files import Json

Probe = Callable[[Stage, Json], None]


def _official_client(stage: Stage, settings: Json) -> None:
    from harness.conductor.probes import official  # the SDK takes a second to import

    official.client(stage, settings)


PROBES: dict[str, Probe] = {
    "apps.clients": apps.clients,
    "calls.quick_call": calls.quick_call,
    "calls.slow_call": calls.slow_call,
    "calls.cancelled_call": calls.cancelled_call,
    "calls.subscription": calls.subscription,
    "calls.together": calls.together,
    "calls.logging": calls.logging,
    "catalog.lists": catalog.lists,
    "catalog.lists_again": catalog.lists_again,
    "catalog.resources": catalog.resources,
    "catalog.prompts": catalog.prompts,
    "catalog.tool_names": catalog.tool_names,
    "catalog.bad_arguments": catalog.bad_arguments,
    "catalog.malformed_calls": catalog.malformed_calls,
    "messages.ping": messages.ping,
    "messages.odd_ids": messages.odd_ids,
    "messages.unknown_method": messages.unknown_method,
    "messages.unknown_notification": messages.unknown_notification,
    "messages.cancel_race": messages.cancel_race,
    "messages.stray_cancellations": messages.stray_cancellations,
    "messages.batch": messages.batch,
    "messages.split_character": messages.split_character,
    "messages.not_utf8": messages.not_utf8,
    "messages.garbage": messages.garbage,
    "opening.unknown_version": opening.unknown_version,
    "opening.request_meta": opening.request_meta,
    "opening.undiscovered": opening.undiscovered,
    "opening.legacy_client": opening.legacy_client,
    "policy.toolsets": policy.toolsets,
    "policy.single_tools": policy.single_tools,
    "policy.socket": policy.socket,
    "policy.capabilities": policy.capabilities,
    "unmapped.call_each": unmapped.call_each,
    "process.requests_then_eof": process.requests_then_eof,
    "process.mistyped_policy": process.mistyped_policy,
    "process.read_only_tools": process.read_only_tools,
    "official.client": _official_client,
}
# Before any other probe, the scenario's server is started.
STARTS_ITS_OWN = {"official.client", "opening.unknown_version", "process.mistyped_policy"}


def find_probe(name: str) -> Probe:
    if name not in PROBES:
        raise InvalidFile(f"Unknown probe {name!r}.", did_you_mean(name, PROBES))
    return PROBES[name]
