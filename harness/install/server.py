"""A server that the user has built, given as a command."""

import contextlib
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
    command = [str(program)]
    needed = list(programs.paths_needed_by(program))
    for previous, word in itertools.pairwise(words):
        option, value = _split_option(word)
        is_module_or_code = previous in ("-m", "-c")
        if not is_module_or_code and (path := _existing(value, base)):
            command.append(f"{option}{path}")
            needed += programs.paths_needed_by(path)
        else:
            command.append(word)
    folders_for_path = []
    if interpreter := programs.interpreter_of(program):
        if programs.looks_on_path(program):
            command.insert(0, str(interpreter))  # a sandbox's PATH starts with another Python
        if programs.mountable([interpreter]):  # it is not among the system's programs
            folders_for_path.append(str(interpreter.parent))
    return Installed(
        command=command,
        version=version or "local",
        origin="server",
        source=shlex.join(words),
        path=folders_for_path,
        mounts=programs.mountable(needed),
    )


def _split_option(word: str) -> tuple[str, str]:
    """`--config=FILE` as `--config=` and `FILE`. A word that is no option is all value."""
    if not word.startswith("-"):
        return "", word
    name, equals, value = word.partition("=")
    return name + equals, value


def _program(word: str, base: Path) -> Path:
    """The program that `word` names: on PATH if it is a bare name, and otherwise in `base`."""
    local = programs.absolute(base / os.path.expanduser(word))  # noqa: PTH111
    on_path = programs.find(word) if os.sep not in word else None
    if found := on_path or programs.find(str(local)):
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
    with contextlib.suppress(OSError):  # the word may be too long to be a path
        if path.is_file() or (like_path and path.is_dir()):
            return path
    return None
