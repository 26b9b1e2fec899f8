"""Whether a scenario is played with a twin.

The twin's panes run no programs. So if a program in a pane runs tmux itself, the twin cannot
follow, and the server would be blamed for the difference.
"""

import contextlib
import getopt
import re
import shlex
from collections import defaultdict
from pathlib import PurePosixPath

from harness.contract.operations import operations
from harness.contract.plain import plain_form
from harness.driver.tmux import split_commands
from harness.model.scenario import (
    FileStep,
    NewFile,
    OperationStep,
    ScenarioData,
    ScenarioStep,
    TmuxStep,
    ToolStep,
)

# The tmux commands that start a program in a pane, and their flags as getopt spells them.
_PROGRAM_FLAGS = {
    "new-session": "Ac:dDe:EF:f:n:Ps:t:x:Xy:",
    "new-window": "abc:de:F:kn:PSt:",
    "split-window": "bc:de:fF:hIl:p:Pt:vZ",
    "respawn-pane": "c:e:kt:",
    "respawn-window": "c:e:kt:",
}
# Likewise, those that put text where a pane's shell may read it.
_INPUT_FLAGS = {
    "send-keys": "c:FHKlMN:Rt:X",
    "set-buffer": "ab:n:t:w",
    "paste-buffer": "b:dprs:t:",
}
_FLAGS = _PROGRAM_FLAGS | _INPUT_FLAGS
_ALIASES = {
    "new": "new-session",
    "neww": "new-window",
    "splitw": "split-window",
    "respawnp": "respawn-pane",
    "respawnw": "respawn-window",
    "send": "send-keys",
    "setb": "set-buffer",
    "pasteb": "paste-buffer",
}
_KEYS_THAT_TYPE = {"Enter": "\n", "C-m": "\n", "C-j": "\n", "Space": " "}
_KEY_NAME = re.compile(r"[CMS]-.+|[A-Z]\w+")  # such as C-c or Up
_NAMED_PANE = re.compile(r"\{\{(\w+)\.pane\}\}")

_SEPARATORS = "();|&`\n"  # after any of these, a shell expects a command
# The word after one of these is still in command position.
_KEYWORDS = {"!", "{", "if", "then", "elif", "else", "while", "until", "do"}
_WRAPPERS = {"exec", "command", "env", "nohup", "time"}
_ASSIGNMENT = re.compile(r"\w+=")
_COMMENT_LINE = re.compile(r"^\s*#.*", re.MULTILINE)


def has_twin(scenario: ScenarioData) -> bool:
    """What the scenario states, or else whether none of its panes is given a tmux command."""
    if scenario.settings.twin is not None:
        return scenario.settings.twin
    return not any(_runs_tmux(text) for text in _shell_texts(scenario.steps))


def _shell_texts(steps: list[ScenarioStep]) -> list[str]:
    """Each command line or script that the steps give to a shell in a pane."""
    texts = []
    commands = []
    for step in steps:
        if isinstance(step, FileStep) and _is_a_script(step.file):
            texts.append(step.file.text or "")
        elif isinstance(step, ToolStep) and "command" in step.arguments:
            # No adapter says what this tool does, so we go by the usual name of the argument.
            texts.append(str(step.arguments["command"]))
        commands += _tmux_commands_of(step)
    return texts + _command_lines_in(commands)


def _is_a_script(file: NewFile) -> bool:
    # A pane's shell reads .shrc as it starts.
    return file.path.endswith((".sh", ".shrc")) or (file.text or "").startswith("#!")


def _tmux_commands_of(step: ScenarioStep) -> list[list[str]]:
    """The tmux commands that the step gives, or that do the same as its call."""
    if isinstance(step, TmuxStep):
        return split_commands(step.tmux)
    if isinstance(step, ToolStep):
        return split_commands(step.expect.same_as)
    if not isinstance(step, OperationStep):
        return []
    commands = split_commands(plain_form(operations()[step.op], step.args))
    for action in step.actions:
        commands += split_commands(action.tmux)
    return commands


def _command_lines_in(commands: list[list[str]]) -> list[str]:
    """The programs that these tmux commands start, and the lines that they type or paste."""
    lines = []
    typed: dict[str, str] = defaultdict(str)  # by pane
    buffer = ""  # the one that was set last, which is the one that a scenario pastes
    for command in commands:
        name = _ALIASES.get(command[0], command[0])
        if name not in _FLAGS:
            continue
        try:
            options, words = getopt.getopt(command[1:], _FLAGS[name])
        except getopt.GetoptError:
            continue  # it has a flag of a newer tmux, so we cannot tell where its flags end
        flags = dict(options)
        # An operation calls a pane `work`, where a tmux step calls it `{{work.pane}}`.
        pane = _NAMED_PANE.sub(r"\1", flags.get("-t", ""))
        if name in _PROGRAM_FLAGS:
            # tmux gives one word to a shell, and runs several as a program and its arguments.
            lines.append(words[0] if len(words) == 1 else shlex.join(words))
        elif name == "set-buffer":
            buffer = "".join(words)
        elif name == "paste-buffer":
            typed[pane] += buffer
        elif "-l" in flags:
            typed[pane] += "".join(words)
        elif "-X" not in flags:  # with -X, the words are a command of copy mode
            typed[pane] += "".join(_typed_by(word) for word in words)
    for text in typed.values():
        # What follows the last Enter is never run.
        entered, _, _ = text.replace("\r", "\n").rpartition("\n")
        lines.append(entered)
    return lines


def _typed_by(word: str) -> str:
    """The text for one argument of `send-keys`, which types a word that is no key's name."""
    if _KEY_NAME.fullmatch(word):
        return _KEYS_THAT_TYPE.get(word, "")
    return word


def _runs_tmux(shell_text: str) -> bool:
    """Whether a command line or a script has tmux in command position."""
    if "tmux" not in shell_text:
        return False  # shlex is slow, and some values are very long
    for words in _simple_commands(shell_text):
        program = PurePosixPath(words[0]).name
        # `wait-for` changes nothing that is compared with the twin.
        if program == "tmux" and words[1:2] != ["wait-for"]:
            return True
        runs_a_script = program in ("sh", "bash") and words[1:2] == ["-c"] and len(words) > 2
        if runs_a_script and _runs_tmux(words[2]):
            return True
    return False


def _simple_commands(shell_text: str) -> list[list[str]]:
    """The words of each command in the text, from the name of its program on."""
    commands: list[list[str]] = [[]]
    for word in _shell_words(shell_text):
        if word and not word.strip(_SEPARATORS):
            commands.append([])
        elif commands[-1] or not _comes_before_the_program(word):
            commands[-1].append(word)
    return [words for words in commands if words]


def _comes_before_the_program(word: str) -> bool:
    return word in _KEYWORDS or word in _WRAPPERS or bool(_ASSIGNMENT.match(word))


def _shell_words(shell_text: str) -> list[str]:
    """The text's words without their quotes. Each run of separators is a word too."""
    # shlex would take any # for a comment, even that of a tmux format, and drop the line's end.
    text = _COMMENT_LINE.sub("", shell_text)
    lexer = shlex.shlex(text, posix=True, punctuation_chars=_SEPARATORS)
    lexer.commenters = ""
    lexer.whitespace = " \t"
    lexer.whitespace_split = True
    words = []
    # After a quote that is never closed, a shell runs nothing more.
    with contextlib.suppress(ValueError):
        for word in lexer:
            words.append(word)
    return words
