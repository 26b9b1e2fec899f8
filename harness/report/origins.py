"""Where a subject's server came from, in words that let no other build pass for a release."""

from harness.model.subject import Subject

UNTRIAGED = "not yet triaged"
DID_NOT_RUN = "did not run"
FROM_A_RECORDING = "from a recording"
_ORIGINS = {
    "commit": "unreleased {source}",
    "checkout": "local checkout {source}",
    "package": "local package {source}",
    "server": "local server {source}",
    "recording": "judged from a recording, not run",
    "bundled": "not a port",
}


def first_origin(subject: Subject) -> str:
    """The origin that it had when it was played. Judging it again makes `origin` a recording."""
    return subject.recorded_origin or subject.origin


def origin_of(subject: Subject) -> str:
    """Where the server came from, and whether this run only judged it again."""
    if subject.recorded_origin and not subject.error:
        return f"{server_of(subject)}, judged again from a recording"
    return server_of(subject)


def server_of(subject: Subject) -> str:
    """Where the server came from, whenever it was judged."""
    if subject.error:
        return DID_NOT_RUN
    origin = first_origin(subject)
    words = _ORIGINS.get(origin, "release {source}").format(source=subject.source)
    # The version of a recording names its commit already.
    commit = None if origin == "recording" else subject.commit
    words += _state_of_checkout(commit, subject.dirty)
    for library in subject.libraries:
        words += f"; with the library {library.source}"
        words += _state_of_checkout(library.commit, library.dirty)
    return words


def _state_of_checkout(commit: str | None, is_dirty: bool) -> str:
    words = ""
    if commit:
        words += f" at {commit[:10]}"
    if is_dirty:
        words += ", with uncommitted changes"
    return words


def standing_of(subject: Subject) -> str:
    """A short warning, unless the subject is a triaged release that was installed and run."""
    return ", ".join(_warnings(subject))


def cautions_of(subject: Subject) -> list[str]:
    """All that a row of the matrix must say of itself: its standing, and a lack of isolation."""
    cautions = _warnings(subject)
    if subject.isolation == "none" and not subject.error:
        cautions.append("not isolated")
    return cautions


def _warnings(subject: Subject) -> list[str]:
    warnings = []
    if why := _why_it_is_no_release(subject):
        warnings.append(why)
    if subject.untriaged:
        warnings.append(UNTRIAGED)
    return warnings


def _why_it_is_no_release(subject: Subject) -> str:
    if subject.error:
        return DID_NOT_RUN
    if subject.origin == "recording":
        return FROM_A_RECORDING
    if not subject.is_port:
        return "not a port"
    if subject.origin == "commit":
        return "unreleased"
    if subject.origin in ("registry", "repository") and not subject.libraries:
        return ""
    return "local build"
