"""Spell a recording's words for a script that runs in another place, on another tmux."""

import json
import re
from collections import Counter, defaultdict

from harness.evidence.view import View
from harness.model.recording import Line
from harness.model.state import ids_of
from harness.model.stored import to_json
from harness.model.tmux import ENTITIES
from harness.model.wire import Conversation, strings_in
from harness.report.patterns import any_of, longest_first
from harness.report.quoting import shell_word

_PLACES = {"socket": '"$socket"', "tmux": '"$tmux"', "home": '"$HOME"', "tmp": '"$TMPDIR"'}
_REPEATS = re.compile(r"([\w .-]{1,16}?)\1{40,}", re.A)  # a short string, over forty times
_TOKEN = re.compile(r"[\w:.,+/=@%$-]{4,}", re.A)
_FIELD = re.compile(r'"(\w+)\\?": ?\\?"([^"\\]*)', re.A)  # as `field` in reproduce.sh reads it


class ShellSpeller:
    """Turns a recording's texts into words of bash.

    Three things will differ when the script runs: the sandbox's paths, tmux's ids, and tokens
    that the server makes up, such as a generation or a cursor. `word` puts a variable or the new
    value in the place of each.
    """

    def __init__(self, view: View) -> None:
        # What the recording says, and the shell's words for what it will be this time.
        self._spellings: dict[str, str] = {}
        for name, variable in _PLACES.items():
            if path := view.recording.places.get(name):
                self._spellings[path] = variable
        self._spellings |= _ids_from_zero(view)

        self._assignments: dict[int, list[str]] = defaultdict(list)  # by the id() of a reply
        self._variable_count = 0
        our_own_texts = json.dumps(to_json([view.surface, [step.spec for step in view.steps]]))
        for call in view.calls():
            # A step holds its cursor as a reply gave it.
            if cursor := call.answer.fields.get("cursor"):
                our_own_texts = our_own_texts.replace(str(cursor), "")
        for server in view.servers:
            self._find_tokens(server, our_own_texts)

        choices = any_of(map(re.escape, longest_first(self._spellings)))
        self._changing = re.compile(rf"(?<![\w/])({choices})(?![\w-])")

    def word(self, text: str) -> str:
        word = ""
        # `split` puts what its group matched at the odd indexes.
        for index, part in enumerate(self._changing.split(text)):
            word += self._spellings[part] if index % 2 else _with_repeats_as_loops(part)
        return word or "''"

    def words(self, texts: list[str]) -> str:
        return " ".join(map(self.word, texts))

    def assignments_after(self, reply: Line) -> list[str]:
        """The lines of bash that read tokens from this reply into their variables."""
        return self._assignments.get(id(reply), [])

    def _find_tokens(self, server: Conversation, our_own_texts: str) -> None:
        """Find the values that we only sent back, so that the script reads them anew."""
        for exchange in server.exchanges:
            for text in strings_in(exchange.request.get("params")):
                if not _TOKEN.fullmatch(text) or text.startswith("/"):
                    continue
                if text not in self._spellings and text not in our_own_texts:
                    self._trace_token(text, server.log.wire[: exchange.sent_at])

    def _trace_token(self, token: str, earlier: list[Line]) -> None:
        """Give the token a variable, if the server said it in a field before we said it."""
        for line in earlier:
            if token not in line.text:
                continue
            if line.speaker == "client":
                return
            if command := _command_that_reads(token, line):
                self._variable_count += 1
                variable = f"said{self._variable_count}"
                self._assignments[id(line)].append(f"{variable}=$({command})")
                self._spellings[token] = f'"${variable}"'
                return


def _command_that_reads(token: str, reply: Line) -> str:
    """The call of reproduce.sh's `field` that prints the token, or "" if it is in no field."""
    seen: Counter[str] = Counter()
    for key, value in _FIELD.findall(reply.text):
        seen[key] += 1
        if value == token:
            return f"field {key} {seen[key]}"
    return ""


def _with_repeats_as_loops(text: str) -> str:
    """`text` quoted, with a loop for each long run of one string, so that it can be pasted."""
    word = ""
    position = 0
    for found in _REPEATS.finditer(text):
        times = len(found[0]) // len(found[1])
        word += _quoted(text[position : found.start()])
        word += f'"$(repeat {shell_word(found[1])} {times})"'
        position = found.end()
    return word + _quoted(text[position:])


def _quoted(text: str) -> str:
    return shell_word(text) if text else ""


def _ids_from_zero(view: View) -> dict[str, str]:
    """A borrowed tmux outlives its scenarios, so its ids began higher than a new one's will."""
    reused = any(server.log.reused_after is not None for server in view.servers)
    if not reused or not view.surface.launch.borrows_tmux:
        return {}
    spellings = {}
    for entity in ENTITIES:
        ids: set[str] = set()
        for state in view.recording.states:
            ids.update(ids_of(state, entity))
        # An id is a sign and a number, such as %7.
        lowest = min((int(id[1:]) for id in ids), default=0)
        for id in ids:
            spellings[id] = shell_word(f"{id[0]}{int(id[1:]) - lowest}")
    return spellings
