"""junit.xml: a suite for each subject, and a case for each cell."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from msgspec import UNSET
from msgspec.structs import asdict

from harness.model.exit_status import exit_status, gated_faults
from harness.model.results import Cell, Outcome, Result, unjudged_calls
from harness.model.run import Run
from harness.model.subject import Subject
from harness.report.faults import compared_values, summary_of
from harness.report.origins import origin_of, standing_of
from harness.report.outcomes import BROKEN, is_partial, word_for
from harness.report.phrases import with_note
from harness.report.quoting import command_line
from harness.report.rerun import rerun_note, rerun_of
from harness.report.shortening import shorten_strings
from harness.report.summary import why_incomplete
from harness.support.text import brief, fold, printable

# A warning does not fail a run, so it does not fail a case. A known failure is not a pass.
_TAGS: dict[Outcome, str] = {
    "fail": "failure",
    "error": "error",
    "known": "skipped",
    "unsupported": "skipped",
    "blocked": "skipped",
    "warn": "system-out",
}


def junit_xml(run: Run) -> str:
    not_passed: dict[str, list[Result]] = defaultdict(list)  # by cell
    for result in run.results:
        if result.outcome != "pass":
            not_passed[result.cell].append(result)

    root = Element("testsuites", name="libtmux-conform", time=f"{run.seconds:.2f}")
    for subject in run.subjects:
        cells = [cell for cell in run.cells if cell.subject == subject.id]
        suite = _add_suite(root, subject, cells)
        classname = _classname(subject, run.subjects)
        for cell in cells:
            _add_case(suite, classname, subject, cell, not_passed[cell.id])
    _add_suite_for_run(root, run)

    _set_totals(root)
    for suite in root:
        _set_totals(suite)
        suite.set("skipped", _how_many(suite, "skipped"))  # Jenkins allows it only on a suite
        seconds = sum(float(case.get("time", 0)) for case in suite.findall("testcase"))
        suite.set("time", f"{seconds:.2f}")
    indent(root, " ")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _add(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    # XML 1.0 cannot hold most control characters, even as references.
    element = SubElement(parent, tag, {key: printable(each) for key, each in attributes.items()})
    element.text = printable(text) or None
    return element


def _set_totals(group: Element) -> None:
    group.set("tests", _how_many(group, "testcase"))
    group.set("failures", _how_many(group, "failure"))
    group.set("errors", _how_many(group, "error"))


def _how_many(group: Element, tag: str) -> str:
    return str(len(group.findall(f".//{tag}")))


def _add_suite(root: Element, subject: Subject, cells: list[Cell]) -> Element:
    suite = _add(root, "testsuite", name=with_note(subject.id, standing_of(subject)))
    properties = _add(suite, "properties")
    _add(properties, "property", name="origin", value=origin_of(subject))
    _add(properties, "property", name="isolation", value=subject.isolation)
    for name, number in asdict(unjudged_calls(cells)).items():
        if number:
            _add(properties, "property", name=name, value=str(number))
    return suite


def _classname(subject: Subject, subjects: list[Subject]) -> str:
    """CI keeps a test's history by this, so it names a version only to tell two apart."""
    siblings = [each for each in subjects if each.port == subject.port]
    name = subject.port
    if any(sibling.version != subject.version for sibling in siblings):
        name += f"@{subject.version}"
    if any(sibling.tmux != subject.tmux for sibling in siblings):
        name += f"/tmux-{subject.tmux}"
    return with_note(name.replace(".", "_"), standing_of(subject))  # Jenkins splits it at dots


def _add_case(
    suite: Element, classname: str, subject: Subject, cell: Cell, results: list[Result]
) -> None:
    """Add the cell's case. `results` are those of the cell that did not pass."""
    name = cell.id.removeprefix(cell.subject + "/")
    case = _add(suite, "testcase", classname=classname, name=name, time=f"{cell.seconds or 0:.2f}")
    if is_partial(cell):
        _add(case, "system-out", "It was judged only in part.")
    if cell.outcome == "pass":
        return

    tag = _TAGS[cell.outcome]
    if cell.outcome == "fail" and subject.untriaged:
        tag = "skipped"  # as in the exit status, it is told and not counted
    deciding = _deciding_result(cell, results)
    details = _details(cell, results, deciding)
    if cell.outcome == "warn":
        _add(case, tag, details)  # system-out takes no message
    else:
        why = f"{deciding.clause}: {summary_of(deciding)}" if deciding else "nothing examined"
        _add(case, tag, details, message=fold(f"{word_for(cell)}: {why}", 400))
    if cell.outcome in ("fail", "error") and cell.stderr:
        _add(case, "system-err", cell.stderr[-1000:])


def _deciding_result(cell: Cell, results: list[Result]) -> Result | None:
    """The result that gave the cell its outcome. One with an allowed refusal explains it best."""
    candidates = [result for result in results if result.outcome == cell.outcome]
    for result in candidates:
        if unjudged_calls([result]).total:
            return result
    return candidates[0] if candidates else None


def _details(cell: Cell, results: list[Result], deciding: Result | None) -> str:
    lines = []
    for result in results:
        if result.outcome in BROKEN or result.outcome == "error":
            lines += _result_lines(result)
    if lines and deciding:
        lines.append(f"rerun: {command_line(rerun_of(cell, deciding))}")
        if note := rerun_note(cell) or rerun_note(cell, deciding):
            lines.append(note)
    return "\n".join(lines)


def _result_lines(result: Result) -> list[str]:
    head = f"{result.outcome} {result.clause}"
    if not result.findings:
        return [f"{head}: {fold(result.reason, 600)}"]
    lines = []
    for finding in result.findings:
        lines.append(f"{head}: {finding.summary}")
        if finding.fault:
            lines.append(f"  fault:    {finding.fault}")
        if finding.intermittent:
            lines.append("  seen once")
        if finding.expected is not UNSET:
            expected, actual = compared_values(finding)
            lines.append(f"  expected: {_value(expected)}")
            lines.append(f"  actual:   {_value(actual)}")
    return lines


def _value(value: object) -> str:
    return brief(shorten_strings(value, 200), 1000)


def _add_suite_for_run(root: Element, run: Run) -> None:
    """Add what spoils a run and is in no cell, so that this file and the exit status agree."""
    suite = Element("testsuite", name="run")

    def add_case(name: str, tag: str, message: str) -> None:
        case = _add(suite, "testcase", classname="run", name=name)
        _add(case, tag, message=message)

    for entry in run.stale:
        add_case(f"baseline of {entry.port}: {entry.fault}", "failure", entry.why)
    for fault in gated_faults(run):
        add_case(f"--fail-on {run.fail_on}: {fault.port} {fault.name}", "failure", fault.title)
    if exit_status(run) == 3:
        add_case("the run is complete", "error", why_incomplete(run))
    if len(suite):
        root.append(suite)
