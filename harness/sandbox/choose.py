"""Pick a back end, and say which and why."""

from collections.abc import Iterable

from harness.adapters.ports import OWN_SERVERS, is_bundled
from harness.model.ports import Target
from harness.sandbox import bwrap, docker, none
from harness.sandbox.backend import Backend
from harness.support.errors import SandboxError
from harness.support.progress import Progress

# In the order that `auto` tries them.
BACKENDS: dict[str, Backend] = {
    "bwrap": bwrap.BACKEND,
    "docker": docker.BACKEND,
    "none": none.BACKEND,
}
ISOLATIONS = tuple(BACKENDS)
SANDBOXES = tuple(name for name, backend in BACKENDS.items() if backend.sandboxed)
# .ci/run plays the whole contract on their pinned releases, whose dependencies are locked.
RUN_LIVE_IN_CI = ("py", "rs")


def backend_named(name: str) -> Backend:
    return BACKENDS[name]


def choose_isolation(wanted: str, targets: Iterable[Target], progress: Progress) -> tuple[str, str]:
    """The back end's name and the reason for it. An explicit choice is met, or is an error."""
    name, why = _first_that_works(wanted, progress)
    unknown = [target for target in targets if not is_vouched_for(target)]
    fell_back_to_no_sandbox = wanted == "auto" and name not in SANDBOXES
    if fell_back_to_no_sandbox and unknown:
        raise SandboxError(
            f"No sandbox works here, so nothing was installed or run: {why}.\n"
            f"Without one, only the pinned releases of {' and '.join(RUN_LIVE_IN_CI)} are run. "
            f"This would also run {', '.join(map(_described, unknown))}.",
            f"{_remedies(progress)}\nAs a last resort, --isolation none runs it as you: "
            "it can then read and delete your files, and end your own tmux sessions.",
        )
    return name, why


def is_vouched_for(target: Target) -> bool:
    """Whether it is a server of ours, or code that our CI runs with just these dependencies."""
    port = target.port
    if target.is_local or not is_bundled(port):
        return False
    if port.name in OWN_SERVERS:
        return True
    return port.name in RUN_LIVE_IN_CI and target.version in (None, port.version)


def choose_sandbox(wanted: str, progress: Progress) -> str:
    """The name of a back end that is a real sandbox. This never gives `none`, for any server."""
    name, why = _first_that_works(wanted, progress)
    if name not in SANDBOXES:
        raise SandboxError(
            f"This needs a sandbox, and the isolation would be {name} ({why}).",
            "`conform doctor` says how to make bwrap or docker work here.",
        )
    return name


def _first_that_works(wanted: str, progress: Progress) -> tuple[str, str]:
    """The name of the wanted back end, or for `auto` of the first that works, and the reason."""
    if wanted != "auto":
        if error := backend_named(wanted).unavailable(progress):
            raise error
        return wanted, "as asked"
    refusals: list[str] = []
    for name in ISOLATIONS:
        error = backend_named(name).unavailable(progress)
        if error is None:
            return name, "; ".join(refusals) or "the first choice, and it works here"
        refusals.append(error.message.rstrip("."))
    raise SandboxError(f"No isolation works here: {'; '.join(refusals)}.", "Start Docker's engine.")


def _remedies(progress: Progress) -> str:
    lines = ["Make one of these work."]
    for name in SANDBOXES:
        if error := backend_named(name).unavailable(progress):
            lines.append(f"  {name}: {error.next_step}")
    return "\n".join(lines)


def _described(target: Target) -> str:
    if target.server:
        return "the server of --server"
    if target.source or target.libraries:
        return f"the code in {target.source or target.libraries[0]}"
    name = target.port.name if is_bundled(target.port) else str(target.port.folder)
    if target.version:
        return f"{name}@{target.version}"
    return name
