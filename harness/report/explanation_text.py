"""A fault, a clause or a scenario, for a person at a terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping

from rich.console import Console
from rich.text import Text

from harness.baseline.entries import Entry
from harness.contract.traps import Trap, traps
from harness.evidence.view import View
from harness.model.recording import Recording
from harness.model.results import WORST_FIRST, Cell, Result
from harness.model.run import FaultRecord, Run, StoredClause
from harness.model.scenario import ScenarioData
from harness.model.stored import to_json
from harness.report.account import accounts_of
from harness.report.explanation import Explanation, Happenings, TextLimits, happenings_of
from harness.report.faults import Fault, faults_by_word, release_of, title_of
from harness.report.quoting import command_line, one_line
from harness.report.summary import rerun_note, word_for
from harness.report.terminal import STYLES
from harness.report.worklist import HARMS, cause_of, owner_of
from harness.support.text import brief, count, fold

_INDENT = 13
_WIDEST = 100


class Printer:
    def __init__(self, out: Console, room: TextLimits) -> None:
        self._out = out
        self._room = room

    def heading(self, text: str, style: str = "bold") -> None:
        for line in self._wrapped(text, 0):
            self._out.print(Text(line, style))

    def blank(self) -> None:
        self._out.print()

    def prose(self, label: str, text: str) -> None:
        self.verbatim(label, *self._wrapped(text, _INDENT))

    def verbatim(self, label: str, *lines: str) -> None:
        """Commands and values get no line break of ours, so that they can be copied."""
        for line in filter(None, lines):
            self._out.print(Text.assemble((f"  {label}".ljust(_INDENT), "dim"), one_line(line)))
            label = ""

    def _wrapped(self, text: str, indent: int) -> list[str]:
        width = max(min(self._out.width, _WIDEST) - indent, 20)
        return textwrap.wrap(one_line(text), width, break_long_words=False, break_on_hyphens=False)

    def fault(self, word: str, fault: Fault, told: Explanation) -> None:
        """`told` explains its first example."""
        cell = fault.cells[0]
        self.heading(f"{fault.outcome.upper()} {release_of(cell)} {word}", STYLES[fault.outcome])
        self.heading(fault.title)
        self.blank()
        if fault.record:
            self._cause_and_remedy(fault, fault.record)
            self.blank()
        if fault.evidence is None:
            self.verbatim("cause", *fault.summary.splitlines())
        elif title_of(fault.result) != fault.title:
            self.prose("example", title_of(fault.result))
        step = fault.evidence.step if fault.evidence else None
        where = cell.scenario if step is None else f"{cell.scenario}, step {step + 1}"
        self.prose("in", f"{where} (tmux {cell.tmux}, MCP {cell.protocol}): {cell.title}")
        if told.served_before:
            self.prose("only after", ", ".join(told.served_before))
        self._happenings(told.happenings)
        self.prose("comparing", told.compares)
        self.verbatim("expected", told.expected)
        self.verbatim("actual", told.actual)
        self.verbatim("stderr", *told.stderr)
        self.blank()
        rule = f"{fault.clause}: {told.rule}"
        self._rule(rule, told.level, told.authority, told.why, told.link)
        if fault.record is None and fault.evidence:
            self.verbatim("next", *fault.result.reason.splitlines())
        self.verbatim("rerun", told.rerun)
        self.prose("note", told.rerun_note)

    def _cause_and_remedy(self, fault: Fault, record: FaultRecord) -> None:
        self.prose("harm", f"{record.harm.capitalize()}. {HARMS[record.harm]}")
        self.prose("owner", owner_of(fault).removeprefix("of "))
        self.prose("tools", self._listed(record.tools))
        self.prose("pattern", record.pattern)
        self.prose("cause", cause_of(fault))
        if trap := traps().get(record.trap):
            self.prose("trap", trap.why)
            self.prose("remedy", trap.remedy)
            self.verbatim("", trap.source)

    def examples(self, word: str, examples: list[Result]) -> None:
        if len(examples) < 2:
            return
        self.blank()
        self.heading(
            f"Its {len(examples)} examples. `conform explain {word} --example N` shows one."
        )
        for number, example in enumerate(examples[: self._room.lines], 1):
            line = f"{example.scenario}: {title_of(example)}"
            self.verbatim(str(number), fold(line, self._room.line))
        if more := len(examples[self._room.lines :]):
            self.prose("", f"and {more} more, which --full lists")

    def trap(self, trap: Trap) -> None:
        self.heading(f"{trap.name}: {trap.title}")
        self.prose("why", trap.why)
        self.prose("remedy", trap.remedy)
        self.verbatim("naive", trap.proof.naive)
        self.verbatim("right", trap.proof.right)
        self.verbatim("source", trap.source)

    def entry(self, port: str, entry: Entry) -> None:
        """A known fault, as the baseline has it."""
        self.heading(f"KNOWN {port} {entry.name}", STYLES["known"])
        self.prose("owner", entry.owner)
        self.prose("cause", entry.reason)
        self.verbatim("link", entry.link)
        self.verbatim("run", command_line(["conform", "run", port, "--fault", entry.name]))

    def _listed(self, names: list[str]) -> str:
        more = len(names[self._room.lines :])
        return ", ".join(names[: self._room.lines]) + (f" and {more} more" if more else "")

    def _happenings(self, happenings: Happenings) -> None:
        self.verbatim("asked", *happenings.asked)
        self.verbatim("answered", *happenings.answered)
        self.verbatim("it ran", *happenings.commands)
        if happenings.commands_note:
            self.prose("" if happenings.commands else "it ran", f"({happenings.commands_note})")
        self.verbatim("in tmux", happenings.plain)
        self.verbatim("tmux shows", *happenings.tmux_shows)

    def _rule(self, text: str, level: str, authority: str, why: str, link: str) -> None:
        self.prose("rule", f"{text} ({level}; on the authority of {authority})")
        self.prose("why", why)
        self.verbatim("source", link)

    def faults(self, findings: Mapping[str, Fault]) -> None:
        for name, fault in list(findings.items())[: self._room.lines]:
            self.prose(fault.outcome, f"{name} of {release_of(fault.result)}: {fault.title}")
        if more := len(list(findings)[self._room.lines :]):
            self.prose("", f"and {more} more, which --full lists")

    def clause(self, name: str, clause: StoredClause, run: Run | None) -> None:
        """`clause` has its authority in words, and its link filled in."""
        self.heading(name)
        reason = clause.reason
        self._rule(clause.text, clause.level, clause.authority, reason, clause.link)
        self.prose("revisions", ", ".join(clause.revisions))
        self.prose("unchecked", clause.unchecked)
        if run is None:
            return
        self.blank()
        outcomes: dict[str, Counter[str]] = {}
        for result in run.results:
            if result.clause == name:
                outcomes.setdefault(release_of(result), Counter())[result.outcome] += 1
        for release, counts in outcomes.items():
            tally = ", ".join(f"{counts[each]} {each}" for each in WORST_FIRST if counts[each])
            self.prose("judged", f"{release}: {tally}")
        if not outcomes:
            self.prose("judged", "not in this run")
        breaking = {}
        for word, fault in faults_by_word(run).items():
            if any(example.clause == name for example in fault.examples):
                breaking[word] = fault
        self.faults(breaking)

    def scenario(self, name: str, data: ScenarioData) -> None:
        """As the contract has it."""
        self.heading(f"{name}: {data.settings.title}")
        self.prose("prompt", data.settings.prompt)
        for number, step in enumerate(data.steps, 1):
            spec = {key: value for key, value in to_json(step).items() if key != "caption"}
            self.verbatim(f"step {number}", brief(spec, self._room.value))
            self.prose("", step.caption)
        self.verbatim("run", command_line(["conform", "run", "PORT", "--scenario", name]))

    def cell(self, run: Run, cell: Cell, recording: Recording | None) -> None:
        """A scenario as it was played."""
        self.heading(f"{word_for(cell).upper()} {cell.id}", STYLES[cell.outcome])
        self.heading(cell.title)
        results = [result for result in run.results if result.cell == cell.id]
        for index, account in enumerate(accounts_of(View(recording)) if recording else ()):
            self.blank()
            self.heading(account.title)
            self.verbatim("harness", *(fold(each, self._room.value) for each in account.by_harness))
            if account.messages:
                self._happenings(happenings_of(account, self._room))
            for result in results:
                for evidence in result.findings:
                    if evidence.step == index:
                        self.prose(result.outcome, f"{result.clause}: {evidence.summary}")
        self.blank()
        self.prose("passed", count(sum(each.outcome == "pass" for each in results), "check"))
        for result in results:
            if result.outcome in ("unsupported", "blocked"):
                why = f"{result.clause}, {result.outcome}: {result.reason}"
                self.prose("not judged", why)
        self.faults(_shown_in(faults_by_word(run).items(), cell))
        others = [each for each in run.cells if each.scenario == cell.scenario]
        elsewhere = [f"{each.id} ({word_for(each)})" for each in others if each is not cell]
        self.prose("also run", self._listed(elsewhere))
        self.verbatim("rerun", command_line(cell.rerun))
        self.prose("note", rerun_note(cell))


def _shown_in(findings: Iterable[tuple[str, Fault]], cell: Cell) -> dict[str, Fault]:
    return {name: fault for name, fault in findings if cell in fault.cells}
