"""A fault, a clause or a scenario, for a person at a terminal."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Mapping

from rich.console import Console
from rich.text import Text

from harness.baseline.entries import Entry
from harness.contract.traps import Trap, traps
from harness.evidence.view import View
from harness.model.recording import Recording
from harness.model.results import WORST_FIRST, Cell, Result
from harness.model.run import FaultRecord, Run, StoredClause
from harness.report.account import StepAccount, accounts_of
from harness.report.explanation import Explanation, StepText, TextLimits, step_text
from harness.report.faults import Fault, faults_by_word, release_of, title_of
from harness.report.outcomes import word_for
from harness.report.phrases import first_few
from harness.report.quoting import command_line, one_line
from harness.report.rerun import rerun_note
from harness.report.terminal import STYLES
from harness.report.worklist import HARMS, cause_of, owner_of
from harness.support.files import Json
from harness.support.text import brief, count, fold

_INDENT = 13
_WIDEST = 100


class Printer:
    """Prints what `conform explain` says: headings, and rows that each start with a label."""

    def __init__(self, out: Console, limits: TextLimits) -> None:
        self._out = out
        self._limits = limits

    def heading(self, text: str, style: str = "bold") -> None:
        for line in self._wrapped(text, 0):
            self._out.print(Text(line, style))

    def blank(self) -> None:
        self._out.print()

    def prose(self, label: str, text: str) -> None:
        """Print a row whose text is wrapped. A row with no text is left out."""
        self.verbatim(label, *self._wrapped(text, _INDENT))

    def verbatim(self, label: str, *lines: str) -> None:
        """Commands and values get no line break of ours, so that they can be copied."""
        for line in lines:
            if not line:
                continue
            self._out.print(Text.assemble((f"  {label}".ljust(_INDENT), "dim"), one_line(line)))
            label = ""  # only the first line has it

    def _wrapped(self, text: str, indent: int) -> list[str]:
        width = max(min(self._out.width, _WIDEST) - indent, 20)
        return textwrap.wrap(one_line(text), width, break_long_words=False, break_on_hyphens=False)

    def fault(self, word: str, fault: Fault, explanation: Explanation) -> None:
        """Print a fault, with the explanation of its first example."""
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
        where = cell.scenario
        if fault.evidence and fault.evidence.step is not None:
            where += f", step {fault.evidence.step + 1}"
        self.prose("in", f"{where} (tmux {cell.tmux}, MCP {cell.protocol}): {cell.title}")
        if explanation.served_before:
            self.prose("only after", ", ".join(explanation.served_before))
        self._step(explanation.happenings)
        self.prose("comparing", explanation.compares)
        self.verbatim("expected", explanation.expected)
        self.verbatim("actual", explanation.actual)
        self.verbatim("stderr", *explanation.stderr)
        self.blank()
        rule = f"{fault.clause}: {explanation.rule}"
        self._rule(
            rule, explanation.level, explanation.authority, explanation.why, explanation.link
        )
        if fault.record is None and fault.evidence:  # an adapter's error says what to do
            self.verbatim("next", *fault.result.reason.splitlines())
        self.verbatim("rerun", explanation.rerun)
        self.prose("note", explanation.rerun_note)

    def _cause_and_remedy(self, fault: Fault, record: FaultRecord) -> None:
        self.prose("harm", f"{record.harm.capitalize()}. {HARMS[record.harm]}")
        self.prose("owner", owner_of(fault))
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
        for number, example in enumerate(examples[: self._limits.lines], 1):
            line = f"{example.scenario}: {title_of(example)}"
            self.verbatim(str(number), fold(line, self._limits.line))
        self._note_on_the_rest(len(examples))

    def trap(self, trap: Trap) -> None:
        self.heading(f"{trap.name}: {trap.title}")
        self.prose("why", trap.why)
        self.prose("remedy", trap.remedy)
        self.verbatim("naive", trap.proof.naive)
        self.verbatim("right", trap.proof.right)
        self.verbatim("source", trap.source)

    def entry(self, port: str, entry: Entry) -> None:
        """Print a known fault, as the baseline has it."""
        self.heading(f"KNOWN {port} {entry.name}", STYLES["known"])
        self.prose("owner", entry.owner)
        self.prose("cause", entry.reason)
        self.verbatim("link", entry.link)
        self.verbatim("run", command_line(["conform", "run", port, "--fault", entry.name]))

    def _listed(self, names: list[str]) -> str:
        return first_few(names, self._limits.lines)

    def _step(self, step: StepText) -> None:
        self.verbatim("asked", *step.asked)
        self.verbatim("answered", *step.answered)
        self.verbatim("it ran", *step.commands)
        if step.commands_note:
            self.prose("" if step.commands else "it ran", f"({step.commands_note})")
        self.verbatim("in tmux", step.plain)
        self.verbatim("tmux shows", *step.tmux_shows)

    def _rule(self, text: str, level: str, authority: str, why: str, link: str) -> None:
        self.prose("rule", f"{text} ({level}; on the authority of {authority})")
        self.prose("why", why)
        self.verbatim("source", link)

    def faults(self, faults: Mapping[str, Fault]) -> None:
        """Print a row for each fault. They are given by the word that picks each."""
        for word, fault in list(faults.items())[: self._limits.lines]:
            self.prose(fault.outcome, f"{word} of {release_of(fault.result)}: {fault.title}")
        self._note_on_the_rest(len(faults))

    def _note_on_the_rest(self, total: int) -> None:
        if total > self._limits.lines:
            self.prose("", f"and {total - self._limits.lines} more, which --full lists")

    def clause(self, name: str, clause: StoredClause, run: Run | None) -> None:
        """Print a clause from `clause_for_revision`, and how it fared in the run, if any."""
        self.heading(name)
        self._rule(clause.text, clause.level, clause.authority, clause.reason, clause.link)
        self.prose("revisions", ", ".join(clause.revisions))
        self.prose("unchecked", clause.unchecked)
        if run is None:
            return
        self.blank()
        outcomes: dict[str, Counter[str]] = defaultdict(Counter)
        for result in run.results:
            if result.clause == name:
                outcomes[release_of(result)][result.outcome] += 1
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

    def scenario(self, name: str, document: Json) -> None:
        """Print a scenario from its file's own JSON, so that each step reads as it is written."""
        self.heading(f"{name}: {document['title']}")
        self.prose("prompt", document.get("prompt", ""))
        for number, step in enumerate(document["steps"], 1):
            spec = dict(step)
            caption = spec.pop("caption", "")
            self.verbatim(f"step {number}", brief(spec, self._limits.value))
            self.prose("", caption)
        self.verbatim("run", command_line(["conform", "run", "PORT", "--scenario", name]))

    def cell(self, run: Run, cell: Cell, recording: Recording | None) -> None:
        """Print a scenario as it was played."""
        self.heading(f"{word_for(cell).upper()} {cell.id}", STYLES[cell.outcome])
        self.heading(cell.title)
        results = [result for result in run.results if result.cell == cell.id]
        if recording:
            for index, account in enumerate(accounts_of(View(recording))):
                self._played_step(index, account, results)
        self.blank()
        self.prose("passed", count(sum(each.outcome == "pass" for each in results), "check"))
        for result in results:
            if result.outcome in ("unsupported", "blocked"):
                self.prose("not judged", f"{result.clause}, {result.outcome}: {result.reason}")
        faults = faults_by_word(run)
        self.faults({word: fault for word, fault in faults.items() if cell in fault.cells})
        elsewhere = []
        for other in run.cells:
            if other.scenario == cell.scenario and other is not cell:
                elsewhere.append(f"{other.id} ({word_for(other)})")
        self.prose("also run", self._listed(elsewhere))
        self.verbatim("rerun", command_line(cell.rerun))
        self.prose("note", rerun_note(cell))

    def _played_step(self, index: int, account: StepAccount, results: list[Result]) -> None:
        self.blank()
        self.heading(account.heading)
        notes = [fold(note, self._limits.value) for note in account.harness_notes]
        self.verbatim("harness", *notes)
        if account.messages:
            self._step(step_text(account, self._limits))
        for result in results:
            for finding in result.findings:
                if finding.step == index:
                    self.prose(result.outcome, f"{result.clause}: {finding.summary}")
