"""Have the user's coding agent revise one file, in a folder that holds only copies."""

import contextlib
import importlib.util
import re
import time
from pathlib import Path
from typing import Self

from harness.install import programs
from harness.support.errors import ConformError, InvalidFile, UsageError
from harness.support.files import read_text, write_atomic

_FAREWELL_SECONDS = 10


def require_agent(words: tuple[str, ...]) -> tuple[str, ...]:
    """The agent's command, made to work from any folder."""
    if importlib.util.find_spec("acp") is None:
        raise UsageError(
            "--agent needs the agent-client-protocol package.",
            "Install the extra: in a clone, pip install '.[agent]'.",
        )
    if (program := programs.find(words[0])) is None:
        raise UsageError(
            f"The agent {words[0]!r} was not found, or cannot be run.",
            "Give --agent the command that starts it, or leave that option out.",
        )
    return (str(program), *map(_absolute_if_a_file, words[1:]))


def _absolute_if_a_file(word: str) -> str:
    with contextlib.suppress(OSError):  # a word may be too long to be a path
        if Path(word).is_file():
            return str(programs.absolute(word))
    return word


class AgentConversation:
    """A conversation about one file. Leaving its `with` block has the agent delete it."""

    def __init__(self, command: tuple[str, ...], folder: Path, file: Path, if_late: str) -> None:
        """`if_late` is the advice for an agent that runs out of time."""
        # That module needs an optional package, which `require_agent` has looked for.
        from harness.adapt.agent import Agent

        self._agent = Agent(command, folder, if_late)
        self._folder = folder
        self._file = file

    def revise(self, draft: str, brief: str, problems: list[str], deadline: float) -> str:
        """The file as the agent edited it, or else the last fenced block of its answer.

        `brief` is left out for an agent that remembers it. Raises ConformError if the agent fails.
        """
        write_atomic(self._folder / self._file, draft)
        found = ""
        if problems:
            found = "Validation found:\n" + "".join(f"- {problem}\n" for problem in problems)
        said = self._agent.turn(brief + found, f"{found}\nRevise {self._file} again.", deadline)
        try:
            edited = read_text(self._folder / self._file)
        except InvalidFile:
            edited = ""  # validation reports an empty file
        language = self._file.suffix.removeprefix(".")
        blocks = re.findall(rf"^```{language}[ \t]*\n(.*?)^```", said, re.S | re.M)
        if blocks and edited == draft:
            return str(blocks[-1])
        return edited

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            with contextlib.suppress(ConformError):
                self._agent.forget(time.monotonic() + _FAREWELL_SECONDS)
