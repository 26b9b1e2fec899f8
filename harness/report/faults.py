"""The faults of a run, each with its examples, as every report takes them."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from harness.findings.names import free_name, slug
from harness.model.recording import CellKey
from harness.model.results import Cell, Evidence, Outcome, Result, key_of
from harness.model.run import ExampleRef, FaultRecord, Run
from harness.model.subject import Subject
from harness.report.quoting import one_line
from harness.report.shortening import cut
from harness.support.errors import UsageError, did_you_mean

_LONGEST_TITLE = 240


def release_of(item: Subject | CellKey | FaultRecord) -> str:
    """PORT@VERSION, as a command line names a release."""
    return f"{item.port}@{item.version}"


@dataclass(eq=False)
class Fault:
    """One bug of one release. With no `record`, it is trouble that left cells with no verdict."""

    name: str
    examples: list[Result]  # each with one finding, or with none for some errors. The best is first
    cells: list[Cell]  # in the order of the examples
    record: FaultRecord | None = None

    @property
    def result(self) -> Result:
        """Its best example."""
        return self.examples[0]

    @property
    def evidence(self) -> Evidence | None:
        """The finding of its best example."""
        return finding_of(self.result)

    @property
    def outcome(self) -> Outcome:
        return self.record.outcome if self.record else "error"

    @property
    def clause(self) -> str:
        return self.result.clause

    @property
    def trap(self) -> str:
        """The name of the trap that the port fell into, or ""."""
        return self.record.trap if self.record else ""

    @property
    def summary(self) -> str:
        """The summary of its best example."""
        return summary_of(self.result)

    @property
    def title(self) -> str:
        """The title of its trap, or else that of its best example."""
        if self.record and self.record.trap:
            return one_line(self.record.title)
        return title_of(self.result)

    @property
    def is_listed(self) -> bool:
        """Whether the port's baseline has it as still there, even under --no-baseline."""
        if self.record is None:
            return False
        return bool(self.record.reason) and not self.record.returned

    @cached_property
    def scenarios(self) -> list[str]:
        return list(dict.fromkeys(cell.scenario for cell in self.cells))

    @property
    def earlier_ids(self) -> list[str]:
        """What a run of release 0.1.0 called its findings."""
        ids = [_earlier_id_of(example) for example in self.examples]
        return [id for id in dict.fromkeys(ids) if id]

    def cell_of(self, example: Result) -> Cell:
        return next(cell for cell in self.cells if cell.id == example.cell)


def finding_of(example: Result) -> Evidence | None:
    return example.findings[0] if example.findings else None


def _earlier_id_of(example: Result) -> str:
    return (finding_of(example) or example).id


def summary_of(result: Result) -> str:
    finding = finding_of(result)
    return finding.summary if finding else result.reason


def compared_values(finding: Evidence) -> tuple[Any, Any]:
    """What was expected and what came. Either is None if the finding does not give it."""
    expected = None if finding.expected is UNSET else finding.expected
    actual = None if finding.actual is UNSET else finding.actual
    return expected, actual


def title_of(result: Result) -> str:
    if finding := finding_of(result):
        return _as_title(finding.summary, [result.port, finding.tool, finding.operation])
    return _as_title(result.reason, [result.port])


def title_of_finding(finding: Evidence) -> str:
    return _as_title(finding.summary, [finding.tool, finding.operation])


def _as_title(summary: str, names: list[str]) -> str:
    """A summary as one line, which starts with a capital unless it starts with a name."""
    first_line = summary.strip().partition("\n")[0]
    title = cut(one_line(first_line), _LONGEST_TITLE)
    names = ["tmux", "stdout", *names]
    first_word = title.partition(" ")[0].rstrip(",:")
    if first_word in names or not first_word.isalpha() or not first_word.islower():
        return title
    return title[0].upper() + title[1:]


def faults_of(run: Run) -> list[Fault]:
    """Errors first, then new faults, then known ones; and of those, the worst first."""
    cells = {cell.id: cell for cell in run.cells}
    by_name: dict[tuple[str, str], list[Result]] = defaultdict(list)  # by release and fault
    by_reference: dict[ExampleRef, Result] = {}
    for result in run.results:
        if result.outcome == "error":
            continue
        for index, finding in enumerate(result.findings):
            example = _example(result, finding)
            by_reference[ExampleRef(result.cell, result.clause, index)] = example
            by_name[release_of(result), finding.fault].append(example)
    faults = _errors_of(run, cells)
    for record in run.faults:
        first = by_reference[record.example]
        others = [each for each in by_name[release_of(record), record.name] if each is not first]
        others.sort(key=lambda each: each.outcome == "known")  # what is new matters more
        examples = [first, *others]
        faults.append(Fault(record.name, examples, _cells_of(examples, cells), record))
    return faults


def _example(result: Result, finding: Evidence) -> Result:
    """The result, as if this were its only finding."""
    example = replace(result, findings=[finding])
    if result.outcome == "error":
        return example  # its `reason` is the next step
    example = replace(example, reason=finding.reason, link=finding.link)
    if finding.known:
        example = replace(example, outcome="known")
    if finding.intermittent or not finding.after_use:
        example = replace(example, served_before=[])
    return example


def _errors_of(run: Run, cells: dict[str, Cell]) -> list[Fault]:
    """The run's errors, as faults with no record."""
    # An adapter's errors have findings, and go by their clause. The others go by their words.
    groups: dict[tuple[str, str, str], list[Result]] = defaultdict(list)
    for result in run.results:
        if result.outcome != "error":
            continue
        if not result.findings:
            groups[release_of(result), result.clause, result.reason].append(result)
        for finding in result.findings:
            groups[release_of(result), result.clause, ""].append(_example(result, finding))
    # run.json names only real faults, so an error gets a name that its release has not taken.
    taken: dict[str, list[str]] = defaultdict(list)
    for record in run.faults:
        taken[release_of(record)].append(record.name)
    errors = []
    for (release, clause, _), examples in groups.items():
        name = free_name(slug("error", clause.removeprefix("harness.")), taken[release])
        taken[release].append(name)
        errors.append(Fault(name, examples, _cells_of(examples, cells)))
    return errors


def _cells_of(examples: list[Result], cells: dict[str, Cell]) -> list[Cell]:
    return [cells[id] for id in dict.fromkeys(example.cell for example in examples)]


def faults_by_word(run: Run) -> dict[str, Fault]:
    """Each fault by the shortest word that picks it: NAME, PORT:NAME or PORT@VERSION:NAME."""
    faults = faults_of(run)
    with_name = Counter(fault.name for fault in faults)
    with_port = Counter((fault.result.port, fault.name) for fault in faults)
    found = {}
    for fault in faults:
        port = fault.result.port
        if with_name[fault.name] == 1:
            found[fault.name] = fault
        elif with_port[port, fault.name] == 1:
            found[f"{port}:{fault.name}"] = fault
        else:
            found[f"{release_of(fault.result)}:{fault.name}"] = fault
    return found


def look_up_fault(run: Run, word: str) -> Fault | None:
    """The fault that the word names. If several ports have one of that name, the first."""
    faults = faults_of(run)
    for fault in faults:
        port, release = fault.result.port, release_of(fault.result)
        if word in (fault.name, f"{port}:{fault.name}", f"{release}:{fault.name}"):
            return fault
    # Release 0.1.0 put a number after an id that it gave to two findings.
    earlier_id = "-".join(word.split("-")[:2])
    for fault in faults:
        for example in fault.examples:
            if earlier_id and _earlier_id_of(example) == earlier_id:
                return led_by(fault, example)
    return None


def find_fault(run: Run, word: str) -> Fault:
    """As `look_up_fault`, but a word that names no fault is a UsageError."""
    if fault := look_up_fault(run, word):
        return fault
    raise UsageError(f"This run has no fault {word!r}.", did_you_mean(word, faults_by_word(run)))


def led_by(fault: Fault, example: Result) -> Fault:
    """The same fault, with this example first."""
    cell = fault.cell_of(example)
    examples = [example, *(each for each in fault.examples if each is not example)]
    cells = [cell, *(each for each in fault.cells if each is not cell)]
    return Fault(fault.name, examples, cells, fault.record)


def distinct_examples(fault: Fault) -> list[Result]:
    """One example for each call, on whichever tmux, revision or repeat showed it first."""
    distinct: dict[object, Result] = {}
    for example in fault.examples:
        distinct.setdefault(call_of(example), example)
    return list(distinct.values())


def call_of(example: Result) -> tuple[object, ...]:
    """What identifies an example in every run, and on every tmux and revision."""
    finding = finding_of(example)
    if finding is None:
        return example.scenario, example.clause
    key = key_of(example, finding)
    if finding.kind in ("", "unfit"):  # its key says too little to tell it from another
        return example.scenario, key, finding.summary
    return example.scenario, key, ""
