"""Describe a subject for run.json, and compare what two machines installed."""

import shlex

from harness.adapters.ports import is_bundled
from harness.model.ports import Port, Target
from harness.model.results import subject_id
from harness.model.stored import to_json
from harness.model.subject import Choosing, Subject
from harness.support import secrets
from harness.support.files import Json
from harness.support.text import fold
from harness.support.versions import release_order

# These say how a machine was asked for the subject, and not what it installed.
_MAY_DIFFER = {"chosen_by", "accept_with", "notes", "adapter", "missing_programs"}


def describe(target: Target, version: str, tmux: str, isolation: str) -> Subject:
    """As much of a subject as can be said without installing it."""
    port = target.port
    return Subject(
        id=subject_id(port.name, version, tmux),
        port=port.name,
        language=port.language,
        repository=secrets.without_login(port.repository),
        is_port=port.is_port,
        version=version,
        tmux=tmux,
        isolation=isolation,
        adapter=adapter_folder(port),
        baseline=str(port.baseline or ""),
    )


def adapter_folder(port: Port) -> str:
    """The folder that a report names for an adapter, or "" if it comes with the harness."""
    return "" if is_bundled(port) else str(port.folder)


def choosing_of(target: Target, tmux: str) -> Choosing:
    """The options that choose the target again, for the commands that a report gives."""
    port = target.port
    name = adapter_folder(port) or port.name
    if target.version:
        name += f"@{target.version}"
    # The checkout that port.toml names needs no --from, unless a version would take its place.
    source = ""
    if target.source and (target.version or target.source != port.source):
        source = str(target.source)
    return Choosing(
        target=name,
        tmux=tmux,
        source=source,
        libraries=[str(library) for library in target.libraries],
        server=shlex.join(target.server or ()),
        mounts=[str(mount) for mount in target.mounts],
    )


def release_of(target: Target, installed_version: str) -> str:
    """The version that chooses the surface and the known failures."""
    if target.version and release_order(target.version):
        return target.version
    return installed_version


def is_release(subject: Subject) -> bool:
    """Whether the server may be one that was published. A built one is taken at its word."""
    is_unreleased = subject.origin in ("checkout", "package", "commit")
    return not is_unreleased and not subject.libraries


def difference(one: Subject, other: Subject) -> str:
    """The first way in which two installed subjects differ, or "" if they are the same."""
    first = _comparable(one)
    second = _comparable(other)
    ignored = set(_MAY_DIFFER)
    if one.commit and not one.dirty:
        # A clean checkout is known by its commit, wherever each machine keeps it.
        ignored.add("source")
    # The versions go first, because a difference in them explains most others.
    keys = ["version", "tmux", *sorted((first.keys() | second.keys()) - ignored)]
    for key in keys:
        ours = first.get(key)
        theirs = second.get(key)
        if ours == theirs:
            continue
        if isinstance(ours, dict) and isinstance(theirs, dict):
            for member in ours | theirs:
                if ours.get(member) != theirs.get(member):
                    return f"{one.port}'s {key}, at {member}"
        return f"{one.port}'s {key}: {fold(str(ours), 80)} and {fold(str(theirs), 80)}"
    return ""


def _comparable(subject: Subject) -> Json:
    """The subject as JSON, with each library named by its commit if it is clean."""
    libraries = []
    for library in subject.libraries:
        if library.commit and not library.dirty:
            libraries.append(library.commit)
        else:
            libraries.append(library.source)
    return {**to_json(subject), "libraries": libraries}
