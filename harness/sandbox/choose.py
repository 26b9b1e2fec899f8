"""Pick a back end, and say which and why."""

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


def backend_named(name: str) -> Backend:
    return BACKENDS[name]


def choose_isolation(wanted: str, progress: Progress) -> tuple[str, str]:
    """The back end's name and the reason for it. An explicit choice is met, or is an error."""
    if wanted != "auto":
        if error := backend_named(wanted).unavailable(progress):
            raise error
        return wanted, "as asked"
    refusals: list[str] = []
    for name in ISOLATIONS:
        if not (error := backend_named(name).unavailable(progress)):
            return name, "; ".join(refusals) or "the first choice, and it works here"
        refusals.append(error.message.rstrip("."))
    raise SandboxError(f"No isolation works here: {'; '.join(refusals)}.", "Start Docker's engine.")


def choose_sandbox(wanted: str, progress: Progress) -> str:
    """For a server that nobody vouches for: it is not run at all, rather than under `none`."""
    name, why = choose_isolation(wanted, progress)
    if name not in SANDBOXES:
        raise SandboxError(
            f"This needs a sandbox, and the isolation would be {name} ({why}).",
            "`conform doctor` says how to make bwrap or docker work here.",
        )
    return name
