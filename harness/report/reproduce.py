"""Turn a recording into a bash script that shows a finding again without this harness.

reproduce.sh holds the functions; the rest is the recording's own lines and commands, in order.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from harness.contract.files import home_fixtures
from harness.evidence.facts import TMUX
from harness.evidence.view import Step, View
from harness.model.recording import Line, Recording, ServerLog
from harness.model.results import Evidence
from harness.model.scenario import (
    STEP_KINDS,
    Action,
    Feed,
    FeedStep,
    FileStep,
    OperationStep,
    ProbeStep,
    ScenarioStep,
    ServerStep,
    TmuxStep,
    ToolStep,
    starts_the_server,
)
from harness.report.private import is_hidden
from harness.report.quoting import command_line, one_line
from harness.report.relocate import Speller
from harness.support.text import fold

_IS_REPLY = re.compile(r'"(result|error)" *:')  # as `hear` in reproduce.sh decides it
_ALWAYS = ("start", "send", "hear", "state", "settle", "printable", "show", "put", "tmux")
_FUNCTION = re.compile(r"^(\w+)\(\) \{(?:.*\}\n|(?s:.*?)^\}.*\n)", re.M)
_MOST_SERVERS = 90  # each takes two file descriptors, from ranges a hundred apart


def reproduction(recording: Recording, evidence: Evidence | None) -> str | None:
    """The script, up to the step of the evidence. None if the recording has no raw lines."""
    if recording.source != "live" or not 0 < len(recording.servers) < _MOST_SERVERS:
        return None
    view = View(recording)
    last_step, reply = len(view.steps), ""
    if evidence:
        last_step, reply = last_step if evidence.step is None else evidence.step, evidence.reply
    steps = view.steps[: last_step + 1]
    writer = _Writer(view, reply)
    body = [line for step in steps for line in writer.step(step, step is steps[-1])]
    text = "\n".join(body)
    cell, places = recording.cell, recording.places
    head = [
        "#!/usr/bin/env bash",
        one_line(f"# {cell.scenario}: {cell.port} {cell.version}, tmux {cell.tmux}"),
        "# Usage: bash repro.sh SERVER COMMAND...    TMUX_BIN chooses another tmux.",
        "# It uses a private socket and HOME, and removes them when it ends.",
        f"server=({command_line(_usual_command(writer.installed))})",
        "tmux=tmux",
        f"socket_name={command_line([Path(places.get('socket', 'conform')).name])}",
    ]
    tail = [
        '[ -s "$room/stderr" ] && show "== stderr"$\'\\n\'"$(tail -n 8 "$room/stderr")"',
        "exit 0",
    ]
    return "\n".join([*head, _functions(text), *_fixtures(text), text, *tail]) + "\n"


def _usual_command(installed: list[str]) -> list[str]:
    """Where the server was is our machine's business, but a lone program may be on the PATH."""
    return [Path(installed[0]).name] if len(installed) == 1 else []


def _functions(body: str) -> str:
    """reproduce.sh, without the functions that this script never calls."""

    def keep(found: re.Match[str]) -> str:
        return found[0] if found[1] in _ALWAYS or re.search(rf"\b{found[1]}\b", body) else ""

    return _FUNCTION.sub(keep, Path(__file__).with_suffix(".sh").read_text("utf-8"))


def _fixtures(body: str) -> Iterator[str]:
    for name, text in home_fixtures().items():
        # pytest finds its test file without being told the name.
        if name.startswith(".") or Path(name).name in body or ("pytest" in body and "test" in name):
            text = re.sub(r"(?m)^#(?!!).*\n", "", text)
            content = '"$PATH"'.join(command_line([part]) for part in text.split("@PATH@"))
            yield f'put "$HOME"/{command_line([name])} {content}'


class _Writer:
    def __init__(self, view: View, reply_at_issue: str) -> None:
        self.view = view
        self.speller = Speller(view)
        self.word = self.speller.word
        self.at_issue = reply_at_issue[:100]
        self.logs = view.recording.servers
        command = self.logs[0].command
        self.installed = command[: len(command) - len(view.surface.launch.args)]
        self.lines: dict[int, dict[int, list[Line]]] = defaultdict(dict)  # by step, then server
        for number, log in enumerate(self.logs):
            self._place(number, log)
        self.started: list[int] = []
        self.current: int | None = None

    def _place(self, number: int, log: ServerLog) -> None:
        """Only our lines say which step they are of, and those of the opening do not."""
        steps = self.view.steps
        starts = [step.index for step in steps if starts_the_server(step.spec)]
        noted = [line.step for line in log.wire if line.step is not None]
        probes = [step.index for step in steps if isinstance(step.spec, ProbeStep)]
        index = next(iter(starts[: number == 0] + noted + probes), len(steps) - 1)
        self.lines[index].setdefault(number, [])
        for line in log.wire:
            if line.step is not None:
                index = line.step
            elif line.label == "barrier":
                index = len(steps) - 1
            self.lines[index].setdefault(number, []).append(line)

    def step(self, step: Step, is_last: bool) -> Iterator[str]:
        spec = step.spec
        name = _name_of(spec)
        yield f"\nshow {command_line([f'== step {step.index + 1}: {fold(name, 60)}'])}"
        settings = [f'show "$(tmux {self._words(each)})"' for each in _changed_settings(step)]
        if is_last and step.before:
            yield from ['show "-- tmux before"; show "$(state)"', *settings]
        if isinstance(spec, FileStep):
            path = f'"$HOME"/project/{self.word(spec.file.path)}'
            path = self.word(spec.file.path) if spec.file.path[:1] == "/" else path
            text = spec.file.text
            yield f"mkdir -p {path}" if text is None else f"put {path} {self.word(text)}"
        if isinstance(spec, FeedStep):
            yield from self._feed(step, spec.feed, "")
        if not _actions_of(spec) or step.log.status != "done":
            yield from self._commands(step)
        for number, lines in self.lines[step.index].items():
            yield from self._talk(step, number, lines)
        until = spec.until if isinstance(spec, TmuxStep) else None
        if isinstance(spec, OperationStep) and not step.exchanges:
            until = spec.args.get("until")
        if until and step.log.commands:
            yield f"await_text {self.word(until)}"
        if step.before != step.after or is_last:
            yield "settle"
        if is_last:
            if step.observed.release:
                yield 'sleep 4; show "-- still running"; show "$(helpers)"'
            yield from ['show "-- tmux after"; show "$(state)"', *settings]
            if step.after and step.after.decoy is not None:
                yield 'show "-- the default socket"; show "$(tmux -L default list-panes -a 2>&1)"'

    def _words(self, words: list[str]) -> str:
        return " ".join(map(self.word, words))

    def _commands(self, step: Step) -> Iterator[str]:
        for words in step.log.commands:
            if words[1:2] == ["attach-session"]:  # it needs a terminal, and does not return
                client = self.word(command_line(words))
                yield f"sleep 600 | script -qc {client} /dev/null >/dev/null &"
            elif words == ["tmux", "kill-server"]:
                yield "stop_tmux"
            else:  # what tmux prints may hold a name or a text that the server chose
                yield f"{self._words(words)} 2>&1 | printable"

    def _feed(self, step: Step, feed: Feed, pause: str) -> Iterator[str]:
        if fed := step.observed.fed:
            text = '"$i"'.join(self.word(part) for part in feed.text.split("{{n}}"))
            once = f"feed {self.word(fed[0].pane)} {text}"
            if pause and feed.times is None:  # until the reply comes, as the harness does
                yield f"for i in {{1..200}}; do {once}; {pause}done & pids[99]=$!; disown"
            else:
                yield f"for i in {{1..{feed.times or 1:d}}}; do {once}; {pause}done"

    def _talk(self, step: Step, number: int, lines: list[Line]) -> Iterator[str]:
        if number not in self.started:
            self.started.append(number)
            yield self._start(number)
        elif number != self.current:
            yield f"n={number}"
        self.current = number
        calls = [line for line in lines if line.part is not None or line.label == "copy"]
        for line in lines:
            if line.speaker == "server":
                yield from self._hear(line)
            elif line.event == "eof":
                yield "close"
            else:
                yield f"send {self.word(line.text)}"
            if _actions_of(step.spec) and calls and line is calls[-1]:
                yield from self._meanwhile(step)
        if step.observed.fed and step.does_during("feed"):
            yield '[ "${pids[99]}" ] && kill -- "-${pids[99]}" 2>/dev/null'
        yield from self._unanswered(number, lines)

    def _start(self, number: int) -> str:
        log = self.logs[number]
        words = [f"-u {command_line([name])}" for name, to in log.env.items() if to is None]
        for name, value in log.env.items():
            # A variable that points into our installation would only mislead the reader's.
            if value is not None and (self.word(value) == '"$tmux"' or not is_hidden(value)):
                words.append(f"{command_line([name])}={self.word(value)}")
        arguments = self._words(log.command[len(self.installed) :])
        return " ".join(
            [f"start {number}", *words, '"$program" "${server[@]:1}"', arguments]
        ).strip()

    def _hear(self, line: Line) -> Iterator[str]:
        if _IS_REPLY.search(line.text):
            at_issue = self.at_issue and line.text.startswith(self.at_issue)
            yield "hear 60" + (" 1000000" if at_issue else " 300")
            yield from self.speller.learned_from(line)

    def _meanwhile(self, step: Step) -> Iterator[str]:
        yield "sleep 0.5" if step.does_during("feed") else "sleep 1.5"
        for action in _actions_of(step.spec):
            if action.feed is not None:
                yield from self._feed(step, action.feed, "sleep 0.3; ")
        yield from self._commands(step)

    def _unanswered(self, number: int, lines: list[Line]) -> Iterator[str]:
        """Wait for what did not come, and for lines that were no reply."""
        ours = set(map(id, lines))
        silent = [
            each
            for each in self.view.servers[number].exchanges
            if id(each.line) in ours and each.response is None
        ]
        if any(each.cancelled_at is None and not each.line.optional for each in silent):
            yield "hear 20"
        elif silent or (lines and lines[-1].speaker == "server" and self._is_noise(lines[-1])):
            yield "hear 2"
        log = self.logs[number]
        last = not log.wire or id(log.wire[-1]) in ours
        closed = any(line.event == "eof" for line in lines)
        if closed or (last and log.exit_status is not None and not log.killed):
            yield "await_exit"

    @staticmethod
    def _is_noise(line: Line) -> bool:
        return bool(line.text) and not _IS_REPLY.search(line.text)


def _name_of(spec: ScenarioStep) -> str:
    if isinstance(spec, OperationStep):
        return spec.op
    if isinstance(spec, ProbeStep):
        return spec.probe
    if isinstance(spec, ToolStep):
        return spec.tool
    if isinstance(spec, ServerStep):
        return f"server {spec.server}"
    for key, kind in STEP_KINDS.items():
        if isinstance(spec, kind):
            return key
    return ""


def _actions_of(spec: ScenarioStep) -> list[Action]:
    """What the harness does while the step's call is pending."""
    return spec.during if isinstance(spec, OperationStep) else []


def _changed_settings(step: Step) -> list[list[str]]:
    """The tmux commands that show the options or environments which the step changed."""
    if step.before is None or step.after is None:
        return []
    before = step.before.configuration or {}
    after = step.after.configuration or {}
    commands = []
    for owner in sorted(before.keys() & after.keys()):
        for name in sorted(before[owner].keys() | after[owner].keys()):
            if before[owner].get(name) != after[owner].get(name):
                commands += _commands_that_show(owner, name)
    return commands


def _commands_that_show(owner: str, setting: str) -> list[list[str]]:
    """`setting` is as a state names it, such as `variable DISPLAY` or `window option mouse`."""
    kind, _, name = setting.removeprefix("window ").partition(" ")
    scope = ["-g"] if owner == TMUX else ["-t", owner]
    if kind == "variable":
        return [["show-environment", *scope, "--", name]]
    if kind == "key":
        return []
    if setting.startswith("window ") or owner.startswith("@"):
        scope.append("-w")
    elif owner.startswith("%"):
        scope.append("-p")
    return [["show-options", "-Hq", *scope, "--", name]]
