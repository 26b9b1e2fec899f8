"""How much of a server's tools a run judged, as run.json holds it."""

from typing import Any, Literal

from harness.model.stored import Record

Reach = Literal["judged", "called", "never"]
# Among a tool's `reasons`, that of an argument on which the adapter is silent.
UNMAPPED_ARGUMENT = "the adapter maps it to no argument of an operation"


class Signature(Record, frozen=True):
    """What a tool's own listing says of it, without its prose."""

    required: list[str]
    types: dict[str, list[str]]  # by argument
    defaults: dict[str, Any]
    choices: dict[str, list[Any]]  # of the arguments that have an enum
    fields: list[str] | None = None  # of its result, if it has an outputSchema


class ToolCoverage(Record, frozen=True):
    """Whether a run judged one tool, and each of its arguments."""

    status: Reach
    arguments: dict[str, Reach]
    signature: Signature | None = None  # a run of release 0.1.0 has none, nor has a docs transcript
    reason: str = ""  # why it was not judged
    reasons: dict[str, str] = {}  # for each argument, key or field that was not judged, why
    keys: dict[str, Reach] = {}  # inside its arguments, by paths such as operations[].keys
    fields: dict[str, Reach] = {}  # of its reply, by paths such as reply.panes[].id


class Coverage(Record, frozen=True):
    """How much of one subject a run judged."""

    tools: dict[str, ToolCoverage]  # every one that the server lists
    untested: dict[str, list[str]]  # operations that the adapter is silent on, and tools that fit
    lacking: dict[str, str]  # operations that the port lacks, and why
    unverified: list[str]  # operations whose mappings have never been seen to work
    # By revision of MCP, those that the server declares, such as `tools` and `tools.listChanged`.
    capabilities: dict[str, list[str]] = {}
