"""A server that the user has built, given as a command."""

import itertools
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from harness.install import programs
from harness.model.ports import Installed
from harness.support.errors import UsageError


def describe(words: Sequence[str], version: str | None, base: Path) -> Installed:
    """Make the command work from any folder. Relative paths start at `base`."""
    if not words or not words[0]:
        raise UsageError("The server command is empty.", "Give --server a program to run.")
    program = _program(words[0], base)
    command, needed = [str(program)], list(programs.needs(program))
    for previous, word in itertools.pairwise(words):
        option, equals, value = word.partition("=") if word[:1] == "-" else ("", "", word)
        path = None if previous in ("-m", "-c") else _existing(value, base)
        command.append(f"{option}{equals}{path}" if path else word)
        needed += programs.needs(path) if path else ()
    interpreter = programs.interpreter_of(program)
    if interpreter and programs.looks_on_path(program):
        command.insert(0, str(interpreter))  # a sandbox's PATH starts with another Python
    folders = programs.mountable([interpreter]) if interpreter else []
    return Installed(
        command=command,
        version=version or "local",
        origin="server",
        source=shlex.join(words),
        path=[str(Path(file).parent) for file in folders],
        mounts=programs.mountable(needed),
    )


def _program(word: str, base: Path) -> Path:
    local = programs.absolute(base / os.path.expanduser(word))  # noqa: PTH111
    if found := (os.sep not in word and programs.find(word)) or programs.find(str(local)):
        # /usr/bin/java and its like lead through /etc, which a sandbox makes up.
        via_etc = found.is_symlink() and found.readlink().is_relative_to("/etc")
        return found.resolve() if via_etc else found
    if os.path.lexists(local):
        raise UsageError(
            f"The server {local} is not a program that can be run.",
            "Make it executable, or put its interpreter first, as in --server 'python server.py'.",
        )
    where = f"at {local}" if os.sep in word else f"on PATH or in {base}"
    raise UsageError(
        f"The server program {word!r} was not found {where}.",
        "Build it first, or give --server its full path.",
    )


def _existing(word: str, base: Path) -> Path | None:
    """The file or folder that an argument names. Sockets and devices are never mounted."""
    if not word:
        return None
    path = programs.absolute(base / os.path.expanduser(word))  # noqa: PTH111
    # A bare word such as `serve` is a subcommand, even beside a folder of that name.
    like_path = os.sep in word or word in (".", "..")
    try:
        return path if path.is_file() or (like_path and path.is_dir()) else None
    except OSError:
        return None
