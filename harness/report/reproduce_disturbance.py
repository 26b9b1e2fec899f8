"""The lines of a bug report's script that disturb a call. reproduce.sh has their functions."""

from collections.abc import Callable, Iterator

from harness.contract.rejection import start_rejecting, stop_rejecting
from harness.evidence.view import Step
from harness.model.recording import Line
from harness.model.scenario import Action, Disturbance, OperationStep


class DisturbanceWriter:
    """Writes one step's disturbance. Each method gives nothing for a step that met none."""

    def __init__(self, step: Step, word: Callable[[str], str]) -> None:
        """`word` spells some text for bash."""
        self._step = step
        self._word = word
        self._disturbance: Disturbance | None = None
        if isinstance(step.spec, OperationStep) and step.observed.disturbed_at is not None:
            self._disturbance = step.spec.disturb
        self._resumed_at = step.observed.resumed_at  # None once that has been written
        self._last_at = 0.0

    def before_the_request(self) -> Iterator[str]:
        if self._disturbance is None:
            return
        if self._disturbance.rejects:
            yield self._tmux(start_rejecting(self._disturbance.at))
        elif self._disturbance.after == 0:
            yield from self._actions(self._disturbance.actions, turn=0)
        elif self._disturbance.after or self._disturbance.at:
            yield "stall"

    def after_the_request(self) -> Iterator[str]:
        disturbance = self._disturbance
        if disturbance is None or disturbance.rejects:
            return
        if disturbance.at:
            passed = self._step.observed.commands_passed
            for _ in range(passed):
                yield "sleep 0.7; hold; resume; sleep 0.3; stall; release"
            yield f"sleep 0.7; show '-- command {passed + 1} of the call is waiting for tmux'"
            yield from self._actions(disturbance.actions, turn=0)
            if any(action.fail_command for action in disturbance.actions):
                yield "release"
            return
        if disturbance.after is None:
            yield f"sleep {disturbance.seconds or 1}; hold"
            yield from self._actions(disturbance.actions, turn=0)
            yield "release"
            return
        last = disturbance.after
        if disturbance.each:
            last = len(self._step.observed.fed) or last  # the call may have ended sooner
        for passed in range(1, last + 1):
            yield "sleep 0.7; hold; resume; sleep 0.3"
            yield f"show '-- tmux has done command {passed} of the call'"
            if passed == last or disturbance.each:
                yield from self._actions(disturbance.actions, passed - 1 if disturbance.each else 0)
            yield "release" if passed == last else "stall; release"

    def before_line(self, line: Line | None) -> Iterator[str]:
        """End the stall, if that came before this line of the wire. None stands for the end."""
        if line is None and self._disturbance and self._disturbance.rejects:
            yield self._tmux(stop_rejecting(self._disturbance.at))
        at = None if line is None else line.at
        if self._resumed_at is not None and (at is None or at > self._resumed_at):
            yield f"sleep {self._resumed_at - self._last_at + 0.5:.1f}; resume; sleep 1"
            self._resumed_at = None
        elif self._resumed_at is not None and line and line.speaker == "client":
            yield "sleep 0.5"  # for the server to get as far as it can
        self._last_at = at or self._last_at

    def _tmux(self, words: list[str]) -> str:
        return f"tmux {' '.join(map(self._word, words))} 2>&1 | printable"

    def _actions(self, actions: list[Action], turn: int) -> Iterator[str]:
        for action in actions:
            if action.feed:
                fed = self._step.observed.fed[turn]
                yield f"feed {self._word(fed.pane)} {self._word(fed.text)}; sleep 0.2"
            elif action.tmux:
                yield self._tmux(action.tmux)
            elif action.stop_tmux and self._disturbance and self._disturbance.at:
                yield 'kill -9 "$stalled"; stalled='
            elif action.stop_tmux:
                yield "stop_tmux"
            elif action.stall:
                yield "stall"
            elif action.detach:
                yield "detach"
            elif action.fail_command:
                yield 'stall; release; sleep 0.3; pkill -9 -g "${pids[n]}" tmux; hold; resume'
            elif action.close_stdin:
                yield "close"
            elif action.await_reply:
                yield f"sleep {action.await_reply}"
