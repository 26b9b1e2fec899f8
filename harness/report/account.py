"""The one view of a step: what was asked and answered, the tmux commands, and their effects.

replay.py, explanation.py and diagrams/sequence.py each lay it out for their own medium.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from harness.evidence.disturbed import point_in_words
from harness.evidence.view import Call, Step, View
from harness.model.recording import Line
from harness.model.results import Evidence
from harness.model.scenario import (
    FileStep,
    OperationStep,
    ProbeStep,
    ServerStep,
    ToolStep,
    operation_of,
    starts_the_server,
)
from harness.model.wire import Exchange
from harness.report.effects import WHOLE, StepEffects, effects_of
from harness.report.messages import RequestText, reply_text, request_text
from harness.report.quoting import command_line, one_line
from harness.support.text import brief

_SERVER_TITLES = {
    "start": "The server starts.",
    "stop": "The server's stdin is closed.",
    "visit": "A second server starts and stops.",
}


@dataclass(frozen=True)
class ReplyText:
    """How a request ended."""

    kind: Literal["reply", "refusal", "silence"]
    text: str


Message = RequestText | ReplyText


@dataclass(frozen=True)
class ServerCommands:
    """The commands that the server gave to tmux in one step."""

    ran: list[str] | None = None  # None where they were not recorded
    incomplete: str = ""  # why it may have run more
    plain: str = ""  # the same call as one tmux command

    @property
    def note(self) -> str:
        """Why there are no commands, or why there may have been more."""
        if self.incomplete and self.ran:
            return f"there may be more: {self.incomplete}"
        if self.incomplete:
            return f"not known: {self.incomplete}"
        if self.ran or not self.plain:
            return ""
        return "not recorded" if self.ran is None else "no tmux command"


class StepAccount:
    """What happened in one step, or in one exchange that belongs to no step.

    Get one from `accounts_of` or `account_of_finding`. The costly parts are worked out only if
    they are asked for, since a page replays thousands of steps and needs none of those.
    """

    def __init__(self, view: View, step: Step | None, exchanges: list[Exchange]) -> None:
        self._view = view
        self._step = step
        self.exchanges = exchanges
        self.why_not_done = ""
        self.harness_actions: list[str] = []  # what the harness did in the step, or instead of it
        if step is None:
            self.title = self.heading = one_line(exchanges[0].method)
            return
        self.title = one_line(_title(view, step))
        self.heading = f"{step.index + 1}. {self.title}"
        self.harness_actions = _harness_actions(step)
        if step.log.status != "done":
            self.why_not_done = f"{step.log.status}: {step.log.reason}"

    @property
    def harness_notes(self) -> list[str]:
        """Why the step was not done, if it was not, and then what the harness did itself."""
        notes = [self.why_not_done, *self.harness_actions]
        return [self._clean(note) for note in notes if note]

    @cached_property
    def messages(self) -> list[Message]:
        """The requests and their replies, in the order of the wire. A silence comes last."""
        by_position: list[tuple[float, Message]] = []
        for exchange in self.exchanges:
            name, arguments = request_text(exchange, WHOLE)
            request = RequestText(self._clean(name), self._clean(arguments))
            by_position.append((exchange.sent_at, request))
            text = self._clean(reply_text(exchange, WHOLE))
            if exchange.answered_at is None:
                by_position.append((float("inf"), ReplyText("silence", text)))
            elif exchange.refused:
                by_position.append((exchange.answered_at, ReplyText("refusal", text)))
            else:
                by_position.append((exchange.answered_at, ReplyText("reply", text)))
        by_position.sort(key=lambda each: each[0])
        return [message for _, message in by_position]

    @cached_property
    def commands(self) -> ServerCommands:
        if self._step is None:
            return ServerCommands()
        log = self._step.log
        plain = self._clean(command_line(["tmux", *log.plain])) if log.plain else ""
        if log.trace is None:
            return ServerCommands(plain=plain)
        ran = [self._clean(command) for command in log.trace.commands]
        return ServerCommands(ran, self._clean(log.trace.incomplete), plain)

    @cached_property
    def effects(self) -> StepEffects:
        if self._step is None:
            return StepEffects()
        return effects_of(self._step, self._view.live, self._clean)

    @property
    def is_eventful(self) -> bool:
        """Whether the server was asked something, or tmux changed."""
        return bool(self.exchanges or self.effects.changes)

    @property
    def ends_with_a_reply(self) -> bool:
        """Whether the last message is a proper answer, and no refusal or silence."""
        if not self.messages:
            return False
        last = self.messages[-1]
        return isinstance(last, ReplyText) and last.kind == "reply"

    def _clean(self, text: str) -> str:
        # A server may repeat where tmux is installed, which is nobody else's business.
        if program := self._view.recording.places.get("tmux"):
            text = text.replace(program, "tmux")
        return one_line(text)


def accounts_of(view: View) -> list[StepAccount]:
    """An account of each step, in order."""
    return [StepAccount(view, step, _exchanges_of(view, step)) for step in view.steps]


def account_of_finding(view: View, finding: Evidence) -> StepAccount | None:
    """The step that a finding is about, or else its one exchange. None if it has neither."""
    quoted = _quoted_exchange(view, finding)
    if finding.step is None or not 0 <= finding.step < len(view.steps):
        return StepAccount(view, None, [quoted]) if quoted else None
    step = view.steps[finding.step]
    exchanges = _exchanges_of(view, step)
    if quoted and not isinstance(step, Call):
        # A probe asks many things. Only a finding about the last needs what led up to it.
        is_the_last = bool(exchanges) and exchanges[-1] is quoted
        if not is_the_last:
            exchanges = [quoted]
    return StepAccount(view, step, exchanges)


def is_opening(view: View, step: Step) -> bool:
    """Whether the step's messages are the handshake and the first listing of tools."""
    return starts_the_server(step.spec) and view.live and bool(view.servers)


def _exchanges_of(view: View, step: Step) -> list[Exchange]:
    if is_opening(view, step):
        return view.servers[0].labelled("opening")
    return step.exchanges


def _quoted_exchange(view: View, finding: Evidence) -> Exchange | None:
    """The exchange whose request the finding quotes. If it quotes none, go by its reply."""
    for exchange in view.exchanges:
        if finding.request:
            if _begins_alike(exchange.line, finding.request):
                return exchange
        elif finding.reply and _begins_alike(exchange.reply_line, finding.reply):
            return exchange
    return None


def _begins_alike(line: Line | None, folded: str) -> bool:
    # A line's id is near its start, and only its middle is ever folded away.
    return line is not None and line.text[:200] == folded[:200]


def _title(view: View, step: Step) -> str:
    spec = step.spec
    if step.log.lookup:
        return f"{operation_of(spec)}, to learn an id"
    if starts_the_server(spec) and not view.starts_a_server(step):
        return "The server is still running from earlier scenarios."
    if isinstance(spec, ServerStep):
        return _SERVER_TITLES[spec.server]
    if spec.caption:
        return spec.caption
    if isinstance(spec, OperationStep):
        return spec.op
    if isinstance(spec, ProbeStep):
        return spec.probe
    if isinstance(spec, ToolStep):
        return f"{spec.tool}, called by its own name"
    if step.exchanges:
        first = step.exchanges[0]
        return f"A call of {first.tool or first.method}."
    return "The harness sets the scene."


def _harness_actions(step: Step) -> list[str]:
    actions = [command_line(words) for words in step.log.commands]
    for fed in step.observed.fed[:1]:  # a step may feed the same text many times
        actions.append(f"print {brief(fed.text)} in {fed.pane}")
    if isinstance(step.spec, FileStep):
        actions.append(f"create {brief(step.spec.file.path)}")
    if isinstance(step, Call) and step.spec.disturb:
        return _with_its_point(step, actions)
    return actions


def _with_its_point(call: Call, actions: list[str]) -> list[str]:
    """What the harness did during a disturbed call, under a line that says when."""
    assert call.spec.disturb
    if call.observed.disturbed_at is None and call.spec.disturb.at:
        return [f"nothing happens, as it starts no client for {' or '.join(call.spec.disturb.at)}"]
    if call.observed.disturbed_at is None:
        return [f"nothing happens {point_in_words(call)}, as it ends sooner"]
    if call.spec.disturb.rejects:
        return [f"until the reply, have tmux reject {' and '.join(call.spec.disturb.at)}", *actions]
    told = [f"{point_in_words(call)}:"]
    if call.does_during("stall"):
        told.append("stall tmux, with SIGSTOP")
    if call.does_during("detach"):
        told.append(f"detach the server's control clients ({call.observed.clients_lost})")
    if call.does_during("fail_command"):
        told.append(f"kill the tmux client of the server's command ({call.observed.clients_lost})")
    told += actions
    if call.observed.resumed_at is not None:
        seconds = call.observed.resumed_at - call.observed.disturbed_at
        told.append(f"resume tmux, {seconds:.1f} s later")
    return told
