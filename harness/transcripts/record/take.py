"""Play the examples and read the protocol snapshot, once, and put in the stand-ins."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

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
    ScenarioStep,
    ServerStep,
)
from harness.model.stored import to_json
from harness.model.subject import Subject
from harness.model.tmux import ENTITIES
from harness.model.wire import Exchange, strings_in
from harness.sandbox.backend import Environment
from harness.scheduling.cells import sandbox_for
from harness.scheduling.prepared import PreparedSubject
from harness.support.errors import SandboxError
from harness.support.files import Json
from harness.support.progress import Progress
from harness.transcripts.record import host, trim, vetting
from harness.transcripts.record.leaks import Secret, time_secret
from harness.transcripts.record.rewrite import Rewriter
from harness.transcripts.record.rules import Rules
from harness.transcripts.record.snapshot import read_protocol
from harness.transcripts.record.vetting import Refused

_ONLY_START = ScenarioData(ScenarioSettings(title="Start the server"), [ServerStep(server="start")])


class Example(NamedTuple):
    scenario: Scenario
    recording: Recording  # with stand-ins, and with the server's prose
    rewrites: list[Json]
    generations: set[str]  # as stored


@dataclass
class Take:
    examples: list[Example] = field(default_factory=list)
    protocol: Json = field(default_factory=dict)
    protocol_rewrites: list[Json] = field(default_factory=list)
    secrets: list[Secret] = field(default_factory=list)


def tool_calls(recording: Recording) -> list[Exchange]:
    return [exchange for exchange in View(recording).exchanges if exchange.tool]


@dataclass(frozen=True)
class Recorder:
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
        take, started = Take(), time.time()
        for scenario in scenarios:
            take.examples.append(self._example(scenario, take.secrets))
        self._snapshot(take)
        take.secrets.append(time_secret(started, time.time()))
        return take

    def _refuse_stand_ins_in_the_adapter(self) -> None:
        constants = set(strings_in(to_json(self.surface.operations)))
        for rule in self.rules.rules:
            if rule.kind == "generation" and rule.stand_in in constants:
                raise Refused(
                    f"The adapter would send the stand-in {rule.stand_in}, which no reply listed.",
                    "Send {pane.handle}, and map it in a listing.",
                )

    @contextmanager
    def _playing(
        self, name: str, scenario: ScenarioData
    ) -> Iterator[tuple[Recording, Connection | None]]:
        subject = self.subject
        cell = CellKey(
            port=subject.port,
            version=subject.version,
            tmux=subject.tmux,
            protocol=self.surface.launch.protocol or DEFAULT_REVISION,
            scenario=name,
        )
        with sandbox_for(self.prepared) as sandbox:
            if lines := [f"{rule.shell}\n" for rule in self.rules.rules if rule.shell]:
                text = "".join([home_fixtures()[".shrc"], *lines])
                sandbox.driver.write(path=f"{sandbox.places['home']}/.shrc", text=text)
            recording, server = play(sandbox, cell, scenario, self.surface)
            if recording.trouble:
                raise SandboxError(f"{name}: {recording.trouble}")
            yield recording, server

    def _rewriter(self, real: Recording) -> Rewriter:
        places = {**real.places, "host": host.host_seen_in(self.environment)}
        return Rewriter(self.rules.rules, places)

    def _example(self, scenario: Scenario, secrets: list[Secret]) -> Example:
        with self._playing(scenario.id, scenario.data) as (real, _):
            rewriter, trimmed = self._rewriter(real), trim.steady(trim.focused(real))
        stored = rewriter.recording(trimmed)
        trim.merge_equal_states(stored)
        generations = {
            value: stand_in
            for rule, found in rewriter.found.items()
            for value, stand_in in found.items()
            if rule.kind == "generation"
        }
        faults = vetting.faults_in(real, self.prepared.excusing)
        if faults := faults + vetting.unlisted(tool_calls(real), set(generations)):
            next_step = f"See the evidence with `conform run` and --scenario {scenario.id}."
            raise Refused.because(f"{scenario.id} is not fit to keep", faults, next_step)
        hashed = trim.with_hashed_prose(stored, self.rules.prose)
        changed = vetting.changed_verdicts(trimmed, stored)
        if changed := changed or vetting.faults_in(hashed, self.prepared.excusing):
            heading = f"Rewriting would change the verdicts of {scenario.id}"
            raise Refused.because(heading, changed, "Narrow the rule in stand-ins.toml.")
        secrets += host.run_secrets(real, rewriter)
        rewrites = [rule.disclosure() for rule in rewriter.applied]
        return Example(scenario, stored, rewrites, set(generations.values()))

    def _snapshot(self, take: Take) -> None:
        """The same server shows that it refuses the stand-in generation, if requests carry one."""
        trials = (_with_made_up_generation(example) for example in take.examples)
        trial = next(filter(None, trials), None)
        with self._playing("snapshot", trial or _ONLY_START) as (real, server):
            if trial:
                self._disclose_refusal(take, list(View(real).calls()))
            if server is None:
                raise Refused("The server stopped before its snapshot.", "Run its scenarios.")
            rewriter = self._rewriter(real)
            take.protocol = rewriter.data(self._read_protocol(server))
        take.protocol_rewrites = [rule.disclosure() for rule in rewriter.applied if not rule.shell]
        take.secrets += host.run_secrets(real, rewriter)

    def _read_protocol(self, server: Connection) -> Json:
        try:
            return read_protocol(server)
        except Refused as refusal:
            if not server.usable or server.sandbox.driver.state()["rows"]:
                raise
            self.progress(f"With no tmux, {refusal.message:.60}... Listing with one session.")
            server.sandbox.driver.tmux(words=BORROWED_SESSION)
            server.sandbox.driver.state()
            return read_protocol(server)

    def _disclose_refusal(self, take: Take, calls: list[Call]) -> None:
        rule = next(rule for rule in self.rules.rules if rule.kind == "generation")
        tried = [call for call in calls if _carries(call, {rule.stand_in})]
        if not tried or tried[0].answer.status != "refusal":
            raise Refused(
                f"The server was not seen to refuse the stand-in generation {rule.stand_in}.",
                "A reader could take it for a real one. Run the restart scenarios to see why.",
            )
        code = tried[0].answer.error_code
        if code is not None and rule.refused_as not in ("", code):
            raise Refused(
                f"The server refuses the stand-in generation as {code}, not {rule.refused_as}.",
                "If that is its code for a stale target, set `refused_as` in stand-ins.toml.",
            )
        for example in take.examples:
            for entry in (each for each in example.rewrites if each["rule"] == rule.name):
                listings = (
                    call.tool
                    for call in tool_calls(example.recording)
                    if any(rule.stand_in in text for text in strings_in(call.result))
                )
                entry |= {"listed_by": next(listings, ""), "refused_as": code or "an error"}
                entry["says"] += f" The server refuses that value, as {entry['refused_as']}."


def _carries(call: Call, generations: set[str]) -> bool:
    sent = (text for each in call.exchanges for text in strings_in(vetting.arguments_of(each)))
    return not generations.isdisjoint(sent)


def _with_made_up_generation(example: Example) -> ScenarioData | None:
    """The example as far as its first call that carries a generation, which is now made up."""
    steps = example.scenario.data.steps
    for call in View(example.recording).calls():
        if not isinstance(call.spec, OperationStep):
            continue
        if call.target and call.spec in steps and _carries(call, example.generations):
            args = {
                key: {"of": value, "handle": "made-up"} if key in ENTITIES else value
                for key, value in call.spec.args.items()
            }
            last: ScenarioStep = OperationStep(op=call.name, args=args)
            return ScenarioData(_ONLY_START.settings, [*steps[: steps.index(call.spec)], last])
    return None
