"""Options that several commands share."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from harness.adapters.ports import port_names
from harness.model.ports import DEFAULT_TMUX
from harness.model.results import WORST_HARM_FIRST
from harness.sandbox.choose import ISOLATIONS
from harness.support.errors import UsageError
from harness.support.paths import DEFAULT_OUT

OWN_ADAPTER = Path("conformance")  # where `conform init` puts a checkout's adapter


def completes(action: argparse.Action, choices: Callable[[], Iterable[str]]) -> None:
    """Offer `choices` to shell completion without restricting the option to them."""

    def completer(**_: Any) -> list[str]:
        return list(choices())

    action.completer = completer  # type: ignore[attr-defined]  # where argcomplete looks for it


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def output_path(text: str) -> Path:
    """Refuse an empty path. An unset shell variable gives one, and it means the current folder."""
    if not text.strip():
        raise argparse.ArgumentTypeError("the path is empty; write . for the current folder")
    return Path(text)


def add_target_options(parser: argparse.ArgumentParser, ports: str | int = "*") -> None:
    """`ports` is argparse's nargs: "*" for any number, 1 for exactly one."""
    about = "a port's name, or a folder with a port.toml"
    if ports == "*":
        about += f"; by default ./{OWN_ADAPTER} if there is one, or else all"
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


def add_run_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--run", type=Path, default=DEFAULT_OUT, metavar="DIR", help=f"default: {DEFAULT_OUT}"
    )


def add_no_baseline_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-baseline", action="store_true", help="excuse no known failure")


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
    """The real path of something that has to exist. `option` says where the user gave it."""
    if not path.expanduser().exists():
        raise UsageError(f"{option} {path}: no such file or folder.", "Check the path.")
    return path.expanduser().resolve()
