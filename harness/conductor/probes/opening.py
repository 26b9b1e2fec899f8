"""Probes of how a connection begins. A first request can fix a server's era, hence the spares."""

from harness.conductor.probes.asking import offer
from harness.conductor.stage import NotDone, Stage
from harness.model.recording import LEGACY_REVISIONS
from harness.model.wire import META_PREFIX, dig

_NO_SUCH_VERSION = "1999-01-01"


def unknown_version(stage: Stage) -> None:
    """Offer a version that never was, and dawdle over the handshake. Then offer the cell's own.

    A counter-offer is tried in the cell of that revision, or here if it has no cell.
    """
    spare, hello = stage.greet_spare(_NO_SUCH_VERSION, "unknown-version")
    if hello.succeeded:
        spare.linger()
        spare.notify("notifications/initialized", label="late-initialized")
    spare.kill()
    counter = dig(hello.result, "protocolVersion")
    try:
        stage.open(stage.spawn()).kill()
    except NotDone as why:
        if why.status != "unsupported" or counter != spare.revision:
            raise
    if isinstance(counter, str) and counter not in (*LEGACY_REVISIONS, _NO_SUCH_VERSION):
        another, _ = stage.greet_spare(counter, "counter-offer")
        another.kill()


def request_meta(stage: Stage) -> None:
    """Name a version that never was, then leave out each key that a request must carry."""
    server = stage.server
    meta = {f"{META_PREFIX}protocolVersion": _NO_SUCH_VERSION}
    offer(server, server.message("tools/list", {"_meta": meta}), label="unknown-version")
    for key in ("protocolVersion", "clientCapabilities"):
        request = server.message("tools/list")
        del request["params"]["_meta"][META_PREFIX + key]
        offer(server, request, label="missing-meta")


def undiscovered(stage: Stage) -> None:
    """List the tools of a new process without discovering it first."""
    server = stage.spawn()
    server.pages("tools/list", label="undiscovered", optional=True)
    server.kill()


def legacy_client(stage: Stage) -> None:
    """Greet a new process as a client of the revisions before would."""
    spare, _ = stage.greet_spare(LEGACY_REVISIONS[-1], "legacy-client")
    spare.kill()
