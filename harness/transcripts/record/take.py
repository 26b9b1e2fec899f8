"""Play the examples and read the protocol snapshot, once, and put in the stand-ins."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness.conductor.connection import Connection
from harness.conductor.play import play
from harness.conductor.player import BORROWED_SESSION
from harness.contract.files import home_fixtures
from harness.contract.scenarios import Scenario
from harness.evidence.view import Call, View
from harness.model.adapter import Surface
from harness.model.recording import DEFAULT_REVISION, CellKey, Recording
from harness.model.scenario import (
    OperationStep,
    ScenarioData,
    ScenarioSettings,
    ServerStep,
)
from harness.model.stored import to_json
from harness.model.subject import Subject
from harness.model.tmux import ENTITIES
from harness.model.wire import Exchange, strings_in
from harness.sandbox.backend import Environment
from harness.scheduling.kept import sandbox_for
from harness.scheduling.prepared import PreparedSubject
from harness.support.errors import SandboxError
from harness.support.files import Json
from harness.support.progress import Progress
from harness.transcripts.record import host, trim, vetting
from harness.transcripts.record.leaks import Secret, time_secret
from harness.transcripts.record.rewrite import Rewriter
from harness.transcripts.record.rules import Rule, Rules
from harness.transcripts.record.snapshot import read_protocol
from harness.transcripts.record.vetting import UnfitRecording

_ONLY_START = ScenarioData(ScenarioSettings(title="Start the server"), [ServerStep(server="start")])


class Example(NamedTuple):
    """One example scenario, recorded and found fit to keep."""

    scenario: Scenario
    recording: Recording  # with stand-ins, and with the server's prose
    rewrites: list[Json]  # the disclosure of each rule that applied
    generations: set[str]  # the stand-ins of the generations that it holds


@dataclass
class Take:
    """All that is recorded in one go. `conform record` makes several, which have to be the same."""

    examples: list[Example] = field(default_factory=list)
    protocol: Json = field(default_factory=dict)
    protocol_rewrites: list[Json] = field(default_factory=list)
    secrets: list[Secret] = field(default_factory=list)  # real values, which no file may hold


def tool_calls(recording: Recording) -> list[Exchange]:
    return [exchange for exchange in View(recording).exchanges if exchange.tool]


@dataclass(frozen=True)
class Recorder:
    """Makes takes of one installed subject. It raises UnfitRecording rather than keep a bad one."""

    prepared: PreparedSubject
    rules: Rules
    progress: Progress

    @property
    def subject(self) -> Subject:
        return self.prepared.subject

    @property
    def surface(self) -> Surface:
        assert self.subject.surface, "a subject that was installed has a surface"
        return self.subject.surface

    @property
    def environment(self) -> Environment:
        assert self.prepared.environment, "a subject that was not installed is never recorded"
        return self.prepared.environment

    def take(self, scenarios: list[Scenario]) -> Take:
        self._refuse_stand_ins_in_the_adapter()
        take = Take()
        started = time.time()
        for scenario in scenarios:
            self._add_example(take, scenario)
        self._add_snapshot(take)
        take.secrets.append(time_secret(started, time.time()))
        return take

    def _refuse_stand_ins_in_the_adapter(self) -> None:
        constants = set(strings_in(to_json(self.surface.operations)))
        for rule in self.rules.rules:
            if rule.kind == "generation" and rule.stand_in in constants:
                raise UnfitRecording(
                    f"The adapter would send the stand-in {rule.stand_in}, which no reply listed.",
                    "Send {pane.handle}, and map it in a listing.",
                )

    @contextmanager
    def _playing(
        self, name: str, scenario: ScenarioData
    ) -> Iterator[tuple[Recording, Connection | None]]:
        """Play the scenario. Its sandbox and server stay open until the `with` block ends."""
        subject = self.subject
        cell = CellKey(
            port=subject.port,
            version=subject.version,
            tmux=subject.tmux,
            protocol=self.surface.launch.protocol or DEFAULT_REVISION,
            scenario=name,
        )
        with sandbox_for(self.prepared) as sandbox:
            shell_lines = [f"{rule.shell}\n" for rule in self.rules.rules if rule.shell]
            if shell_lines:
                text = home_fixtures()[".shrc"] + "".join(shell_lines)
                sandbox.driver.write(path=f"{sandbox.places['home']}/.shrc", text=text)
            recording, server = play(sandbox, cell, scenario, self.surface)
            if recording.trouble:
                raise SandboxError(f"{name}: {recording.trouble}")
            yield recording, server

    def _rewriter(self, real: Recording) -> Rewriter:
        places = {**real.places, "host": host.host_seen_in(self.environment)}
        return Rewriter(self.rules.rules, places)

    def _add_example(self, take: Take, scenario: Scenario) -> None:
        with self._playing(scenario.id, scenario.data) as (real, _):
            rewriter = self._rewriter(real)
            trimmed = trim.without_volatile_parts(trim.without_unused_parts(real))
        stored = rewriter.recording(trimmed)
        trim.merge_equal_states(stored)
        generations = rewriter.generations
        self._require_fit(scenario, real, set(generations))
        self._require_same_verdicts(scenario, trimmed, stored)
        rewrites = [rule.disclosure() for rule in rewriter.applied]
        take.examples.append(Example(scenario, stored, rewrites, set(generations.values())))
        take.secrets += host.run_secrets(real, rewriter)

    def _require_fit(self, scenario: Scenario, real: Recording, generations: set[str]) -> None:
        faults = vetting.faults_in(real, self.prepared.excusing)
        faults += vetting.unlisted_targets(tool_calls(real), generations)
        if faults:
            next_step = f"See the evidence with `conform run` and --scenario {scenario.id}."
            raise UnfitRecording.because(f"{scenario.id} is not fit to keep", faults, next_step)

    def _require_same_verdicts(
        self, scenario: Scenario, trimmed: Recording, stored: Recording
    ) -> None:
        changes = vetting.changed_verdicts(trimmed, stored)
        if not changes:
            # Native files also have hashes for prose, which must not break a clause either.
            hashed = trim.with_hashed_prose(stored, self.rules.prose)
            changes = vetting.faults_in(hashed, self.prepared.excusing)
        if changes:
            heading = f"Rewriting would change the verdicts of {scenario.id}"
            raise UnfitRecording.because(heading, changes, "Narrow the rule in stand-ins.toml.")

    def _add_snapshot(self, take: Take) -> None:
        """Read the protocol snapshot from a new server.

        If requests carry a generation, the same server first has to refuse the stand-in.
        """
        trial = _trial_of_stand_in(take.examples)
        with self._playing("snapshot", trial or _ONLY_START) as (real, server):
            if trial:
                rule = next(rule for rule in self.rules.rules if rule.kind == "generation")
                refused_as = _require_refusal(real, rule)
                for example in take.examples:
                    _disclose_refusal(example, rule, refused_as)
            if server is None:
                raise UnfitRecording(
                    "The server stopped before its snapshot.", "Run its scenarios."
                )
            rewriter = self._rewriter(real)
            take.protocol = rewriter.data(self._read_protocol(server))
        take.protocol_rewrites = [rule.disclosure() for rule in rewriter.applied if not rule.shell]
        take.secrets += host.run_secrets(real, rewriter)

    def _read_protocol(self, server: Connection) -> Json:
        """If a listing fails while no tmux runs, the server gets a second try with one."""
        driver = server.sandbox.driver
        try:
            return read_protocol(server)
        except UnfitRecording as refusal:
            if not server.usable or driver.state()["rows"]:
                raise
            self.progress(f"With no tmux, {refusal.message:.60}... Listing with one session.")
            driver.tmux(words=BORROWED_SESSION)
            driver.state()  # this returns once the new pane has settled
            return read_protocol(server)


def _trial_of_stand_in(examples: list[Example]) -> ScenarioData | None:
    """A scenario that sends the stand-in generation, or None if no request carries a generation.

    It is an example as far as its first call that carries one, which is then made up.
    """
    for example in examples:
        steps = example.scenario.data.steps
        for call in View(example.recording).calls():
            spec = call.spec
            if not isinstance(spec, OperationStep) or spec not in steps:
                continue  # it is a listing that the harness added
            if call.target and _carries(call, example.generations):
                earlier = steps[: steps.index(spec)]
                return ScenarioData(_ONLY_START.settings, [*earlier, _with_made_up_handle(spec)])
    return None


def _with_made_up_handle(step: OperationStep) -> OperationStep:
    args = dict(step.args)
    for entity in args.keys() & ENTITIES:
        args[entity] = {"of": args[entity], "handle": "made-up"}
    return OperationStep(op=step.op, args=args)


def _carries(call: Call, generations: set[str]) -> bool:
    """Whether any of the call's requests has one of these generations among its arguments."""
    arguments = [vetting.arguments_of(exchange) for exchange in call.exchanges]
    return not generations.isdisjoint(strings_in(arguments))


def _require_refusal(trial: Recording, rule: Rule) -> Any:
    """The error code with which the server refused the stand-in, or "an error" if it gave none."""
    tried = [call for call in View(trial).calls() if _carries(call, {rule.stand_in})]
    if not tried or tried[0].answer.status != "refusal":
        raise UnfitRecording(
            f"The server was not seen to refuse the stand-in generation {rule.stand_in}.",
            "A reader could take it for a real one. Run the restart scenarios to see why.",
        )
    code = tried[0].answer.error_code
    if code is not None and rule.refused_as not in ("", code):
        raise UnfitRecording(
            f"The server refuses the stand-in generation as {code}, not {rule.refused_as}.",
            "If that is its code for a stale target, set `refused_as` in stand-ins.toml.",
        )
    return code or "an error"


def _disclose_refusal(example: Example, rule: Rule, refused_as: Any) -> None:
    """Add to the rule's disclosure which tool lists a generation, and how the stand-in fails."""
    for disclosure in example.rewrites:
        if disclosure["rule"] == rule.name:
            disclosure["listed_by"] = _first_tool_to_return(rule.stand_in, example.recording)
            disclosure["refused_as"] = refused_as
            disclosure["says"] += f" The server refuses that value, as {refused_as}."


def _first_tool_to_return(value: str, recording: Recording) -> str:
    for call in tool_calls(recording):
        if any(value in text for text in strings_in(call.result)):
            return call.tool
    return ""
