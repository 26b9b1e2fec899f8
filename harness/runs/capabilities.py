"""The capabilities that a server declares, as the names that run.json keeps."""

from harness.checks.mcp.reading import capabilities, revision_of
from harness.model.recording import Recording
from harness.model.wire import Conversation

# An SDK may send these empty or leave them out, and a client can tell no difference.
_ONLY_HOLD_OTHERS = ("experimental", "extensions")


def declared_capabilities(recording: Recording) -> list[str] | None:
    """Names such as `tools` and `tools.listChanged`. None if the recording does not show them."""
    if not recording.servers:
        return None
    server = Conversation(recording.servers[0])
    # A server may declare more to a client that does, or less in another revision.
    if server.log.client != "plain" or revision_of(server) != recording.cell.protocol:
        return None
    names = []
    for name, members in capabilities(server).items():
        if not _is_declared(members):
            continue
        if name not in _ONLY_HOLD_OTHERS:
            names.append(name)
        if isinstance(members, dict):
            names += [f"{name}.{key}" for key, value in members.items() if _is_declared(value)]
    return sorted(names)


def _is_declared(value: object) -> bool:
    """An empty object declares a capability, so being falsy is not the test."""
    return value is not None and value is not False
