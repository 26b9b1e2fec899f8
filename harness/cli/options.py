"""Options that several commands share."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from harness.adapters.ports import find_port, port_names
from harness.model.ports import DEFAULT_TMUX, Port, Target
from harness.model.results import WORST_HARM_FIRST
from harness.sandbox.choose import ISOLATIONS
from harness.support.errors import UsageError
from harness.support.paths import DEFAULT_OUT
from harness.support.text import count
from harness.support.words import command_words

OWN_ADAPTER = Path("conformance")  # where `conform init` puts a checkout's adapter
_DEFAULT_PORTS = f"; by default ./{OWN_ADAPTER} if there is one, or else all"


def completes(action: argparse.Action, choices: Callable[[], Iterable[str]]) -> None:
    """Offer `choices` to shell completion without restricting the option to them."""

    def completer(**_: Any) -> list[str]:
        return list(choices())

    vars(action)["completer"] = completer


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def output_path(text: str) -> Path:
    """An empty path, as an unset shell variable gives, would mean the current folder."""
    if not text.strip():
        raise argparse.ArgumentTypeError("the path is empty; write . for the current folder")
    return Path(text)


def add_target_options(parser: argparse.ArgumentParser, ports: str | int = "*") -> None:
    """`ports` is argparse's nargs: "*" for any number, 1 for exactly one."""
    about = "a port's name, or a folder with a port.toml" + (_DEFAULT_PORTS * (ports == "*"))
    about += ". VERSION may also be latest, or a git branch, tag or commit"
    chosen = parser.add_argument("ports", nargs=ports, metavar="PORT[@VERSION]", help=about)
    completes(chosen, lambda: [*port_names(), "reference"])
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--from",
        dest="source",
        action="append",
        default=[],
        metavar="[PORT=]PATH",
        help="install this checkout or package file instead of a release; "
        "give one for each port, in their order, or say whose it is",
    )
    source.add_argument(
        "--server",
        metavar="COMMAND",
        help="run this instead of installing, with the adapter's arguments and environment",
    )
    parser.add_argument(
        "--with",
        dest="libraries",
        action="append",
        default=[],
        metavar="[PORT=]PATH",
        help="build the server with this checkout of a library that it depends on; repeatable",
    )
    add_mount_option(parser)
    parser.add_argument(
        "--tmux",
        action="append",
        metavar="VERSION|system|PATH",
        help=f"the tmux to use (default {DEFAULT_TMUX}); repeatable",
    )


def add_mount_option(
    parser: argparse.ArgumentParser, about: str = "make this visible in the sandbox"
) -> None:
    parser.add_argument(
        "--mount",
        action="append",
        type=Path,
        default=[],
        metavar="PATH",
        help=f"{about}, read-only; repeatable",
    )


def add_isolation_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--isolation",
        choices=("auto", *ISOLATIONS),
        default="auto",
        help="auto takes bwrap, or else docker; it takes none only for code that we vouch for",
    )


def add_out_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=output_path,
        default=DEFAULT_OUT,
        metavar="DIR",
        help=f"default: {DEFAULT_OUT}",
    )


def add_baseline_option(parser: argparse.ArgumentParser, about: str) -> None:
    parser.add_argument("--baseline", type=output_path, metavar="FILE", help=about)


def add_fail_on_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fail-on",
        choices=WORST_HARM_FIRST,
        metavar="HARM",
        help="fail on any fault of this harm or worse, even a known one: "
        + ", ".join(WORST_HARM_FIRST),
    )


def existing(path: Path, option: str) -> Path:
    if not path.expanduser().exists():
        raise UsageError(f"{option} {path}: no such file or folder.", "Check the path.")
    return path.expanduser().resolve()


def default_to_own_adapter(args: argparse.Namespace) -> None:
    if not args.ports and (OWN_ADAPTER / "port.toml").is_file():
        args.ports = [str(OWN_ADAPTER)]


def targets_from(args: argparse.Namespace) -> list[Target]:
    names = list(dict.fromkeys(args.ports))
    if args.server is not None and len(names) != 1:
        raise UsageError("--server is for one port.", "Name exactly one port.")
    server = None if args.server is None else command_words(args.server)
    mounts = tuple(existing(mount, "--mount") for mount in args.mount)
    chosen = {name: port_and_version(name) for name in names}
    ports = {name: port for name, (port, _) in chosen.items()}
    sources = _sources_by_port(args.source, ports)
    libraries = _libraries_by_port(args.libraries, ports)
    chosen = chosen or {name: port_and_version(name) for name in port_names()}
    targets = []
    for name, (port, version) in chosen.items():
        source = sources.get(name)
        if port.source and not (source or server or version):
            source = existing(port.source, f"{port.folder / 'port.toml'}: source")
        wanted = libraries.get(name, [])
        is_release = version is not None and source is None
        if not (wanted or server or is_release):
            place = f"{port.folder / 'port.toml'}: with"
            wanted = [existing(library, place) for library in port.libraries]
        targets.append(Target(port, version, source, server, mounts, tuple(dict.fromkeys(wanted))))
    return targets


def _libraries_by_port(given: list[str], ports: dict[str, Port]) -> dict[str, list[Path]]:
    """`ports` are by the words that name them on the command line, and so is the answer."""
    libraries: dict[str, list[Path]] = {name: [] for name in ports}
    for word in given:
        owners, path = _owners_and_path(word, ports)
        if not owners and len({port.name for port in ports.values()}) != 1:
            raise UsageError(
                f"--with {word}: it is not clear whose library this is.",
                "Name exactly one port, or say whose it is, as in --with py=PATH.",
            )
        if not path.strip():
            raise UsageError("--with: the path is empty.", "Write . for the current folder.")
        for name in owners or ports:
            libraries[name].append(existing(Path(path), "--with"))
    return libraries


def _owners_and_path(word: str, ports: dict[str, Port]) -> tuple[list[str], str]:
    """[PORT=]PATH. An = may also be part of a path."""
    owner, has_owner, path = word.partition("=")
    owners = [name for name, port in ports.items() if owner in (name, port.name)]
    if not has_owner or not owners or Path(word).exists():
        return [], word
    return owners, path


def _sources_by_port(given: list[str], ports: dict[str, Port]) -> dict[str, Path]:
    """`ports` are by the words that name them on the command line, and so is the answer."""
    sources: dict[str, str] = {}
    in_order = []
    for word in given:
        owners, path = _owners_and_path(word, ports)
        if not owners:
            in_order.append(word)
        elif sources.keys() & set(owners):
            raise UsageError(f"--from is given twice for {word.partition('=')[0]}.", "Keep one.")
        else:
            sources |= dict.fromkeys(owners, path)
    rest = [name for name in ports if name not in sources]
    if in_order and len(in_order) != len(rest):
        raise UsageError(
            f"--from is given {count(len(given), 'time')}, for {count(len(ports), 'named port')}.",
            "Give one for each port, in their order; or say whose it is, as in --from go=PATH. "
            "A library's checkout goes with --with.",
        )
    sources |= dict(zip(rest, in_order, strict=False))
    if any(not path.strip() for path in sources.values()):
        raise UsageError("--from: the path is empty.", "Write . for the current folder.")
    return {name: existing(Path(path), "--from") for name, path in sources.items()}


def port_and_version(name: str) -> tuple[Port, str | None]:
    """PORT[@VERSION]. An @ may also be part of a folder's path."""
    if Path(name) == OWN_ADAPTER and not (OWN_ADAPTER / "port.toml").is_file():
        raise UsageError(
            f"There is no {OWN_ADAPTER}/port.toml in {Path.cwd()}.",
            "Go to the top of your checkout. If it has none, `conform init PORT` writes one.",
        )
    port, at, version = name.rpartition("@")
    # A branch may have a slash in its name too.
    is_path = "/" in version and port not in port_names() and not Path(port, "port.toml").is_file()
    if not at or is_path or Path(name, "port.toml").is_file():
        return find_port(name), None
    if not version:
        raise UsageError(f"{name} names no version.", "Put one after the @, or leave it out.")
    return find_port(port), version


def tmuxes_from(args: argparse.Namespace) -> list[str]:
    return list(dict.fromkeys(args.tmux or [DEFAULT_TMUX]))
