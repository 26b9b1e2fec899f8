"""Spell a recording's words for a script that runs in another place, on another tmux."""

import json
import re
from collections import defaultdict

from harness.evidence.view import View
from harness.model.recording import Line
from harness.model.stored import to_json
from harness.model.tmux import ENTITIES
from harness.model.wire import Conversation, strings_in
from harness.report.quoting import shell_word

_PLACES = {"socket": '"$socket"', "tmux": '"$tmux"', "home": '"$HOME"', "tmp": '"$TMPDIR"'}
_REPEATS = re.compile(r"([\w .-]{1,16}?)\1{40,}", re.A)
_TOKEN = re.compile(r"[\w:.,+/=@%$-]{4,}", re.A)
_FIELD = re.compile(r'"(\w+)\\?": ?\\?"([^"\\]*)', re.A)  # as `field` in reproduce.sh reads it


class Speller:
    def __init__(self, view: View) -> None:
        recording = view.recording
        self._places = recording.places
        self._learned: dict[int, list[str]] = defaultdict(list)
        # What the recording says, and the shell's words for what it will be this time.
        self._spellings = {
            self._places[name]: spelt for name, spelt in _PLACES.items() if name in self._places
        }
        self._spellings |= _ids_from_zero(view)
        written = json.dumps(to_json([view.surface, [step.spec for step in view.steps]]))
        for server in view.servers:
            self._find_tokens(server, written)
        longest_first = sorted(filter(None, self._spellings), key=len, reverse=True)
        choices = "|".join(map(re.escape, longest_first)) or "(?!)"
        self._changing = re.compile(rf"(?<![\w/])({choices})(?![\w-])")

    def _find_tokens(self, server: Conversation, written: str) -> None:
        """Values that we only sent back, such as generations, are read from the new replies."""
        for exchange in server.exchanges:
            for token in filter(_TOKEN.fullmatch, strings_in(exchange.request.get("params"))):
                if token in self._spellings or token in written or token.startswith("/"):
                    continue
                for line in server.log.wire[: exchange.sent_at]:
                    if line.speaker == "client" and token in line.text:
                        break  # we said it first
                    if token in line.text and self._read_from(line, token):
                        break

    def _read_from(self, line: Line, token: str) -> bool:
        fields = _FIELD.findall(line.text)
        key = next((key for key, value in fields if value == token), None)
        if key is not None:
            position = [value for name, value in fields if name == key].index(token) + 1
            variable = f"said{sum(map(len, self._learned.values())) + 1}"
            self._learned[id(line)].append(f"{variable}=$(field {key} {position})")
            self._spellings[token] = f'"${variable}"'
        return key is not None

    def learned_from(self, line: Line) -> list[str]:
        """The assignments that follow this reply."""
        return self._learned.get(id(line), [])

    def word(self, text: str) -> str:
        parts = enumerate(self._changing.split(text))
        return "".join(self._spellings[p] if n % 2 else _shortened(p) for n, p in parts) or "''"


def _shortened(text: str) -> str:
    """A long run of one string becomes a loop, so that the script can be pasted."""
    words, done = [], 0
    for found in _REPEATS.finditer(text):
        times = len(found[0]) // len(found[1])
        words += [
            _quoted(text[done : found.start()]),
            f'"$(repeat {shell_word(found[1])} {times})"',
        ]
        done = found.end()
    return "".join([*words, _quoted(text[done:])])


def _quoted(text: str) -> str:
    return shell_word(text) if text else ""


def _ids_from_zero(view: View) -> dict[str, str]:
    """A borrowed tmux outlives its scenarios, so its ids began higher than a new one's will."""
    reused = any(server.log.reused_after is not None for server in view.servers)
    if not reused or not view.surface.launch.borrows_tmux:
        return {}
    spellings: dict[str, str] = {}
    for entity in ENTITIES:
        ids = {row.id_of(entity) for state in view.recording.states for row in state.rows}
        first = min((int(name[1:]) for name in ids), default=0)
        spellings |= {name: shell_word(f"{name[0]}{int(name[1:]) - first}") for name in ids}
    return spellings
