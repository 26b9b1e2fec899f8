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
    NewFile,
    OperationStep,
    ProbeStep,
    ScenarioStep,
    ServerStep,
    TmuxStep,
    ToolStep,
    starts_the_server,
)
from harness.model.wire import Conversation
from harness.report.phrases import join_present
from harness.report.private import is_hidden
from harness.report.quoting import command_line, one_line, shell_word
from harness.report.relocate import ShellSpeller
from harness.report.reproduce_disturbance import DisturbanceWriter
from harness.support.text import fold

_IS_REPLY = re.compile(r'"(result|error)" *:')  # as `hear` in reproduce.sh decides it
# reproduce.sh's own lines call these, so every script has them.
_ALWAYS = ("start", "send", "hear", "state", "settle", "printable", "show", "put", "tmux")
# A function of reproduce.sh, on one line or on several.
_FUNCTION = re.compile(r"^(?P<name>\w+)\(\) \{(?:.*\}\n|(?s:.*?)^\}.*\n)", re.M)
_MOST_SERVERS = 90  # each takes two file descriptors, from ranges a hundred apart
_NOT_LOCKED = "Nothing is locked for root, so a fault may not show. Run this as another user."


def reproduction(recording: Recording, finding: Evidence | None) -> str | None:
    """The script, up to the step of the finding. None if the recording has no raw lines."""
    if recording.source != "live" or not 0 < len(recording.servers) < _MOST_SERVERS:
        return None
    view = View(recording)
    steps = view.steps
    if finding and finding.step is not None:
        steps = steps[: finding.step + 1]
    writer = _ScriptWriter(view, reply_at_issue=finding.reply if finding else "")
    lines: list[str] = []
    for step in steps:
        lines += writer.step(step, is_last=step is steps[-1])
    body = "\n".join(lines)

    cell = recording.cell
    socket_name = Path(recording.places.get("socket", "conform")).name
    head = [
        "#!/usr/bin/env bash",
        one_line(f"# {cell.scenario}: {cell.port} {cell.version}, tmux {cell.tmux}"),
        "# Usage: bash repro.sh SERVER COMMAND...    TMUX_BIN chooses another tmux.",
        "# It uses a private socket and HOME, and removes them when it ends.",
        f"server=({_default_command(_installed_command(view))})",
        "tmux=tmux",
        *_choice_of_the_servers_tmux(recording),
        *[_requirement(program) for program in recording.scenario.programs],
        f"socket_name={shell_word(socket_name)}",
    ]
    tail = [
        '[ -s "$room/stderr" ] && show "== stderr"$\'\\n\'"$(tail -n 8 "$room/stderr")"',
        "exit 0",
    ]
    return "\n".join([*head, _functions(body), *_home_files(body), body, *tail]) + "\n"


def _requirement(program: str) -> str:
    word = shell_word(program)
    return f"command -v {word} >/dev/null || {{ echo Install {word}.; exit 2; }}"


def _choice_of_the_servers_tmux(recording: Recording) -> list[str]:
    """The lines that set `server_tmux`. If it is empty, the server finds our own tmux."""
    versions = recording.scenario.tmux_versions
    if versions is None:
        return ["server_tmux="]
    program = f"${{SERVER_TMUX_BIN:?name a tmux {versions.program}}}"
    return [
        f"# This needs tmux {versions.running} as TMUX_BIN, to hold the sessions,",
        f"# and tmux {versions.program} as SERVER_TMUX_BIN, for the server to find on its PATH.",
        f'server_tmux=$(command -v "{program}") || exit 2',
    ]


def _installed_command(view: View) -> list[str]:
    """The command that started the server, without the arguments that its adapter adds."""
    command = view.recording.servers[0].command
    return command[: len(command) - len(view.surface.launch.args)]


def _default_command(installed: list[str]) -> str:
    """Where the server was is our machine's business, but a lone program may be on the PATH."""
    return shell_word(Path(installed[0]).name) if len(installed) == 1 else ""


def _functions(body: str) -> str:
    """reproduce.sh, without the functions that this script never calls."""

    def if_called(function: re.Match[str]) -> str:
        name = function["name"]
        is_called = name in _ALWAYS or re.search(rf"\b{name}\b", body)
        return function[0] if is_called else ""

    return _FUNCTION.sub(if_called, Path(__file__).with_suffix(".sh").read_text("utf-8"))


def _home_files(body: str) -> Iterator[str]:
    """The lines that write those files of the sandbox's HOME which this script needs."""
    for name, text in home_fixtures().items():
        is_configuration = name.startswith(".")
        is_named = Path(name).name in body
        is_found_by_pytest = "pytest" in body and "test" in name
        if is_configuration or is_named or is_found_by_pytest:
            without_comments = re.sub(r"(?m)^#(?!!).*\n", "", text)
            content = '"$PATH"'.join(map(shell_word, without_comments.split("@PATH@")))
            yield f'put "$HOME"/{shell_word(name)} {content}'


def _lines_by_step(view: View) -> dict[int, dict[int, list[Line]]]:
    """The lines of the wire by the index of their step, and then by the number of their server."""
    by_step: dict[int, dict[int, list[Line]]] = defaultdict(dict)
    for number, log in enumerate(view.recording.servers):
        index = _step_that_starts(view, number, log)
        by_step[index][number] = []  # a server that was told nothing is still started
        for line in log.wire:
            # Only our own lines say which step they are of. Any other goes with the one before.
            if line.step is not None:
                index = line.step
            elif line.label == "barrier":
                index = len(view.steps) - 1
            by_step[index].setdefault(number, []).append(line)
    return by_step


def _step_that_starts(view: View, number: int, log: ServerLog) -> int:
    """The index of the step in which a server starts. The lines of its opening do not say."""
    if number == 0:
        for step in view.steps:
            if starts_the_server(step.spec):
                return step.index
    for line in log.wire:
        if line.step is not None:
            return line.step
    for step in view.steps:  # a probe may start a server of its own
        if isinstance(step.spec, ProbeStep):
            return step.index
    return len(view.steps) - 1


class _ScriptWriter:
    """Writes the bash for each step. Call `step` for the steps in order."""

    def __init__(self, view: View, reply_at_issue: str) -> None:
        self._view = view
        self._speller = ShellSpeller(view)
        self._word = self._speller.word
        self._start_of_reply_at_issue = reply_at_issue[:100]
        self._lines = _lines_by_step(view)
        self._started_servers: set[int] = set()
        self._current_server: int | None = None  # the one that `send` and `hear` talk to

    def step(self, step: Step, is_last: bool) -> Iterator[str]:
        """The step's lines of bash. The last step also shows tmux before and after itself."""
        spec = step.spec
        title = f"== step {step.index + 1}: {fold(_name_of(spec), 60)}"
        yield f"\nshow {shell_word(title)}"
        if is_last and step.before:
            yield from self._show_tmux(step, "before")

        if isinstance(spec, FileStep):
            yield self._create(spec.file)
        if isinstance(spec, FeedStep):
            yield from self._feed(step, spec.feed, is_during_call=False)
        # Commands that ran while a call was pending are written after its request.
        is_quiet = not isinstance(spec, OperationStep) or not spec.actions
        if is_quiet or step.log.status != "done":
            yield from self._commands(step)
        for number, lines in self._lines[step.index].items():
            yield from self._talk(step, number, lines)

        until = _text_awaited_by(step)
        if until and step.log.commands:
            yield f"await_text {self._word(until)}"
        if step.before != step.after or is_last:
            yield "settle"
        if is_last:
            yield from self._show_outcome(step)

    def _show_tmux(self, step: Step, when: str) -> Iterator[str]:
        yield f'show "-- tmux {when}"; show "$(state)"'
        for command in _changed_settings(step):
            yield f'show "$(tmux {self._speller.words(command)})"'

    def _show_outcome(self, step: Step) -> Iterator[str]:
        if step.observed.release:
            yield 'sleep 4; show "-- still running"; show "$(helpers)"'
        yield from self._show_tmux(step, "after")
        if step.after and step.after.decoy is not None:
            yield 'show "-- the default socket"; show "$(tmux -L default list-panes -a 2>&1)"'

    def _create(self, file: NewFile) -> str:
        path = self._word(file.path)
        if not file.path.startswith("/"):
            path = f'"$HOME"/project/{path}'
        command = f"mkdir -p {path}"
        if file.text is not None:
            command = f"put {path} {self._word(file.text)}"
        if file.locked:
            command += f" && chmod 000 {path}"
            command += f"\n[ -r {path} ] && show {shell_word(_NOT_LOCKED)}"
        return command

    def _commands(self, step: Step) -> Iterator[str]:
        """The commands that the harness ran itself."""
        for words in step.log.commands:
            if words[1:2] == ["attach-session"]:  # it needs a terminal, and does not return
                client = self._word(command_line(words))
                yield f"sleep 600 | script -qc {client} /dev/null >/dev/null &"
            elif words == ["tmux", "kill-server"]:
                yield "stop_tmux"
            else:  # what tmux prints may hold a name or a text that the server chose
                yield f"{self._speller.words(words)} 2>&1 | printable"

    def _feed(self, step: Step, feed: Feed, is_during_call: bool) -> Iterator[str]:
        if not step.observed.fed:
            return
        text = '"$i"'.join(map(self._word, feed.text.split("{{n}}")))
        body = f"feed {self._word(step.observed.fed[0].pane)} {text}"
        if is_during_call:
            body += "; sleep 0.3"
        if is_during_call and feed.times is None:
            # Feed until the reply comes, as the harness does. No server has the number 99.
            yield f"for i in {{1..200}}; do {body}; done & pids[99]=$!; disown"
        else:
            yield f"for i in {{1..{feed.times or 1}}}; do {body}; done"

    def _talk(self, step: Step, number: int, lines: list[Line]) -> Iterator[str]:
        """Send our lines of one step to one server, and wait for its replies."""
        if number not in self._started_servers:
            self._started_servers.add(number)
            yield self._start(number)
        elif number != self._current_server:
            yield f"n={number}"
        self._current_server = number

        calls = [line for line in lines if line.part is not None or line.label == "copy"]
        disturbance = DisturbanceWriter(step, self._word)
        for line in lines:
            is_the_call = bool(calls) and line is calls[-1]
            if is_the_call:
                yield from disturbance.before_the_request()
            yield from disturbance.before_line(line)
            if line.speaker == "server":
                yield from self._hear(line)
            elif line.event == "eof":
                yield "close"
            else:
                yield f"send {self._word(line.text)}"
            if is_the_call:
                yield from disturbance.after_the_request()
            if is_the_call and _actions_of(step.spec):
                yield from self._while_pending(step)
        yield from disturbance.before_line(None)
        if step.observed.fed and step.does_during("feed"):
            yield '[ "${pids[99]}" ] && kill -- "-${pids[99]}" 2>/dev/null'

        server = self._view.servers[number]
        if seconds := _seconds_to_listen(server, lines):
            yield f"hear {seconds}"
        if _ends_with(server.log, lines):
            yield "await_exit"

    def _start(self, number: int) -> str:
        log = self._view.recording.servers[number]
        unset = []  # `env` takes these before any setting
        settings = []
        for name, value in log.env.items():
            if value is None:
                unset.append(f"-u {shell_word(name)}")
            # A variable that points into our installation would only mislead the reader's.
            elif self._word(value) == '"$tmux"' or not is_hidden(value):
                settings.append(f"{shell_word(name)}={self._word(value)}")
        program = '"$program" "${server[@]:1}"'
        arguments = self._speller.words(log.command[len(_installed_command(self._view)) :])
        return join_present(" ", f"start {number}", *unset, *settings, program, arguments)

    def _hear(self, line: Line) -> Iterator[str]:
        if not _IS_REPLY.search(line.text):
            return  # `hear` prints it on its way to the next reply
        start = self._start_of_reply_at_issue
        if start and line.text.startswith(start):
            yield "hear 60 1000000"  # only this reply is printed whole
        else:
            yield "hear 60 300"
        yield from self._speller.assignments_after(line)

    def _while_pending(self, step: Step) -> Iterator[str]:
        """What the harness did between a request and its reply."""
        yield "sleep 0.5" if step.does_during("feed") else "sleep 1.5"
        for action in _actions_of(step.spec):
            if action.feed is not None:
                yield from self._feed(step, action.feed, is_during_call=True)
        if step.observed.disturbed_at is None:  # a disturbance's commands have their own place
            yield from self._commands(step)
        if step.does_during("terminate"):
            yield 'show "-- SIGTERM"; kill "${pids[n]}"'


def _seconds_to_listen(server: Conversation, lines: list[Line]) -> int:
    """How long to wait after these lines, for a reply that did not come or for other output."""
    # Two lines may be equal, so they are told apart by identity.
    line_ids = set(map(id, lines))
    seconds = 0
    for exchange in server.exchanges:
        if id(exchange.line) in line_ids and exchange.response is None:
            if exchange.cancelled_at is None and not exchange.line.optional:
                return 20  # a reply was owed
            seconds = 2
    if lines and _is_stray_output(lines[-1]):
        seconds = 2
    return seconds


def _is_stray_output(line: Line) -> bool:
    return line.speaker == "server" and bool(line.text) and not _IS_REPLY.search(line.text)


def _ends_with(log: ServerLog, lines: list[Line]) -> bool:
    """Whether these lines close the server's stdin, or are the last before it exited itself."""
    if any(line.event == "eof" for line in lines):
        return True
    are_the_last = not log.wire or any(line is log.wire[-1] for line in lines)
    return are_the_last and log.exit_status is not None and not log.killed


def _text_awaited_by(step: Step) -> str | None:
    """The text that the harness waited for itself, after its commands."""
    if isinstance(step.spec, TmuxStep):
        return step.spec.until
    if isinstance(step.spec, OperationStep) and not step.exchanges:  # it stood in for the server
        return step.spec.args.get("until")
    return None


def _name_of(spec: ScenarioStep) -> str:
    """What the step asks for, or else the key that gives its kind in a scenario's file."""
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
    """The tmux command that shows a setting, such as `variable TZ` or `window option mouse`."""
    kind, _, name = setting.removeprefix("window ").partition(" ")
    scope = ["-g"] if owner == TMUX else ["-t", owner]
    if kind == "variable":
        return [["show-environment", *scope, "--", name]]
    if kind == "key":  # the script does not show key bindings
        return []
    if setting.startswith("window ") or owner.startswith("@"):
        scope.append("-w")
    elif owner.startswith("%"):
        scope.append("-p")
    return [["show-options", "-Hq", *scope, "--", name]]
