"""Turn the ports of a command line, with its --from, --with and --server, into Targets.

In this module, a `word` is a port as it was typed: PORT[@VERSION], or an adapter's folder.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from harness.adapters.ports import find_port, port_names
from harness.cli.options import OWN_ADAPTER, existing
from harness.model.ports import DEFAULT_TMUX, Port, Target
from harness.support.errors import UsageError
from harness.support.text import count
from harness.support.words import command_words


def has_own_adapter() -> bool:
    """Whether the current folder is a checkout that `conform init` has set up."""
    return (OWN_ADAPTER / "port.toml").is_file()


def default_to_own_adapter(args: argparse.Namespace) -> None:
    if not args.ports and has_own_adapter():
        args.ports = [str(OWN_ADAPTER)]


def tmuxes_from(args: argparse.Namespace) -> list[str]:
    return list(dict.fromkeys(args.tmux or [DEFAULT_TMUX]))


def port_and_version(word: str) -> tuple[Port, str | None]:
    """Read PORT[@VERSION]. An @ may also be part of a folder's path."""
    if Path(word) == OWN_ADAPTER and not has_own_adapter():
        raise UsageError(
            f"There is no {OWN_ADAPTER}/port.toml in {Path.cwd()}.",
            "Go to the top of your checkout. If it has none, `conform init PORT` writes one.",
        )
    if "@" not in word or Path(word, "port.toml").is_file():
        return find_port(word), None

    name, _, version = word.rpartition("@")
    # A slash after the @ belongs to a branch if a port comes before the @, and else to a path.
    if "/" in version and name not in port_names() and not Path(name, "port.toml").is_file():
        return find_port(word), None
    if not version:
        raise UsageError(f"{word} names no version.", "Put one after the @, or leave it out.")
    return find_port(name), version


def targets_from(args: argparse.Namespace) -> list[Target]:
    """A Target for each port that is named, or for every bundled port if none is."""
    words = list(dict.fromkeys(args.ports))
    server = None
    if args.server is not None:
        if len(words) != 1:
            raise UsageError("--server is for one port.", "Name exactly one port.")
        server = command_words(args.server)
    mounts = tuple(existing(mount, "--mount") for mount in args.mount)

    # --from and --with are only for ports that are named, so the default is taken after them.
    releases = {word: port_and_version(word) for word in words}
    ports = {word: port for word, (port, _) in releases.items()}
    sources = _sources_by_word(args.source, ports)
    libraries = _libraries_by_word(args.libraries, ports)
    if not releases:
        releases = {name: port_and_version(name) for name in port_names()}

    targets = []
    for word, (port, version) in releases.items():
        given_libraries = tuple(dict.fromkeys(libraries.get(word, [])))
        target = Target(port, version, sources.get(word), server, mounts, given_libraries)
        targets.append(_with_adapters_checkouts(target))
    return targets


def _with_adapters_checkouts(target: Target) -> Target:
    """Add the `source` and `with` of its port.toml, unless the command line overrules them."""
    port = target.port
    manifest = port.folder / "port.toml"
    is_release = target.version is not None and target.source is None
    if target.server or is_release:
        return target
    if port.source and not target.source:
        target = replace(target, source=existing(port.source, f"{manifest}: source"))
    if not target.libraries:
        libraries = [existing(library, f"{manifest}: with") for library in port.libraries]
        target = replace(target, libraries=tuple(dict.fromkeys(libraries)))
    return target


def _owners_and_path(value: str, ports: dict[str, Port]) -> tuple[list[str], str]:
    """Split [PORT=]PATH into the words of the ports that it is for, if it says, and the path."""
    if "=" not in value:
        return [], value
    owner, _, path = value.partition("=")
    owners = [word for word, port in ports.items() if owner in (word, port.name)]
    if not owners or Path(value).exists():  # the = is part of a path
        return [], value
    return owners, path


def _libraries_by_word(values: list[str], ports: dict[str, Port]) -> dict[str, list[Path]]:
    """Share out the values of --with among the ports."""
    libraries: dict[str, list[Path]] = {word: [] for word in ports}
    distinct_ports = {port.name for port in ports.values()}
    for value in values:
        owners, path = _owners_and_path(value, ports)
        if not owners and len(distinct_ports) != 1:
            raise UsageError(
                f"--with {value}: it is not clear whose library this is.",
                "Name exactly one port, or say whose it is, as in --with py=PATH.",
            )
        if not path.strip():
            raise UsageError("--with: the path is empty.", "Write . for the current folder.")
        for word in owners or ports:
            libraries[word].append(existing(Path(path), "--with"))
    return libraries


def _sources_by_word(values: list[str], ports: dict[str, Port]) -> dict[str, Path]:
    """Share out the values of --from among the ports."""
    sources: dict[str, str] = {}
    without_owner = []
    for value in values:
        owners, path = _owners_and_path(value, ports)
        if not owners:
            without_owner.append(path)
        for word in owners:
            if word in sources:
                owner = value.partition("=")[0]
                raise UsageError(f"--from is given twice for {owner}.", "Keep one.")
            sources[word] = path

    # The paths that name no port go to the remaining ports, in order.
    if without_owner:
        remaining = [word for word in ports if word not in sources]
        if len(without_owner) != len(remaining):
            times = count(len(values), "time")
            raise UsageError(
                f"--from is given {times}, for {count(len(ports), 'named port')}.",
                "Give one for each port, in their order; or say whose it is, as in --from go=PATH. "
                "A library's checkout goes with --with.",
            )
        sources.update(zip(remaining, without_owner, strict=True))

    if any(not path.strip() for path in sources.values()):
        raise UsageError("--from: the path is empty.", "Write . for the current folder.")
    return {word: existing(Path(path), "--from") for word, path in sources.items()}
