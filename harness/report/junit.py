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
from harness.report.quoting import command_line
from harness.report.summary import (
    WRONG,
    is_partial,
    origin_of,
    rerun_note,
    rerun_of,
    standing_of,
    why_incomplete,
    word_for,
)
from harness.report.values import shortened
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
    results: dict[str, list[Result]] = defaultdict(list)
    for result in run.results:
        if result.outcome != "pass":
            results[result.cell].append(result)
    root = Element("testsuites", name="libtmux-conform", time=f"{run.seconds:.2f}")
    suites = {subject.id: _suite(root, subject) for subject in run.subjects}
    for subject in run.subjects:
        suite, classname = suites[subject.id], _classname(subject, run.subjects)
        cells = [cell for cell in run.cells if cell.subject == subject.id]
        for cell in cells:
            _case(suite, classname, subject, cell, results[cell.id])
        for key, number in asdict(unjudged_calls(cells)).items():
            if number:
                _add(suite[0], "property", name=key, value=str(number))
    _whole_run(root, run)
    for group in (root, *root):
        group.set("tests", str(len(group.findall(".//testcase"))))
        for name, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            group.set(name, str(len(group.findall(f".//{tag}"))))
    del root.attrib["skipped"]  # Jenkins's schema allows it only on a suite
    for suite in root:
        seconds = sum(float(case.get("time", 0)) for case in suite.findall("testcase"))
        suite.set("time", f"{seconds:.2f}")
    indent(root, " ")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _add(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    """XML 1.0 cannot hold most control characters, even as references."""
    element = SubElement(parent, tag, {key: printable(each) for key, each in attributes.items()})
    element.text = printable(text) or None
    return element


def _suite(root: Element, subject: Subject) -> Element:
    standing = standing_of(subject)
    suite = _add(root, "testsuite", name=subject.id + f" ({standing})" * bool(standing))
    properties = _add(suite, "properties")
    _add(properties, "property", name="origin", value=origin_of(subject))
    _add(properties, "property", name="isolation", value=subject.isolation)
    return suite


def _classname(subject: Subject, subjects: list[Subject]) -> str:
    """CI keeps a test's history by this, so it names a version only to tell two apart."""
    siblings = [each for each in subjects if each.port == subject.port]
    name = subject.port
    if len({each.version for each in siblings}) > 1:
        name += f"@{subject.version}"
    if len({each.tmux for each in siblings}) > 1:
        name += f"/tmux-{subject.tmux}"
    standing = standing_of(subject)
    return name.replace(".", "_") + f" ({standing})" * bool(standing)  # Jenkins splits at dots


def _case(
    suite: Element, classname: str, subject: Subject, cell: Cell, results: list[Result]
) -> None:
    name = cell.id.removeprefix(cell.subject + "/")
    seconds = f"{cell.seconds or 0:.2f}"
    case = _add(suite, "testcase", classname=classname, name=name, time=seconds)
    outcome = cell.outcome
    if is_partial(cell):
        _add(case, "system-out", "It was judged only in part.")
    if outcome == "pass":
        return
    deciding = [result for result in results if result.outcome == outcome]
    deciding.sort(key=lambda result: not unjudged_calls([result]).total)
    lines = [line for result in results if result.outcome in WRONG for line in _told(result)]
    if lines and deciding:
        lines.append(f"rerun: {command_line(rerun_of(cell, deciding[0]))}")
        if note := rerun_note(cell) or rerun_note(cell, deciding[0]):
            lines.append(note)
    why = next((f"{each.clause}: {summary_of(each)}" for each in deciding), "nothing examined")
    message = {} if outcome == "warn" else {"message": fold(f"{word_for(cell)}: {why}", 400)}
    # As in the exit status, what a release with no baseline fails is told and not counted.
    tag = "skipped" if outcome == "fail" and subject.untriaged else _TAGS[outcome]
    _add(case, tag, "\n".join(lines), **message)
    if outcome in ("fail", "error") and cell.stderr:
        _add(case, "system-err", cell.stderr[-1000:])


def _told(result: Result) -> list[str]:
    head = f"{result.outcome} {result.clause}"
    lines = [] if result.findings else [f"{head}: {fold(result.reason, 600)}"]
    for evidence in result.findings:
        lines.append(f"{head}: {evidence.summary}")
        if evidence.fault:
            lines.append(f"  fault:    {evidence.fault}")
        if evidence.intermittent:
            lines.append("  seen once")
        if evidence.expected is not UNSET:
            expected, actual = compared_values(evidence)
            lines.append(f"  expected: {_value(expected)}")
            lines.append(f"  actual:   {_value(actual)}")
    return lines


def _value(value: object) -> str:
    return brief(shortened(value, 200), 1000)


def _whole_run(root: Element, run: Run) -> None:
    """What spoils a run and is in no cell, so that this file and the exit status agree."""
    cases = [(f"baseline of {each.port}: {each.fault}", "failure", each.why) for each in run.stale]
    for fault in gated_faults(run):
        name = f"--fail-on {run.fail_on}: {fault.port} {fault.name}"
        cases.append((name, "failure", fault.title))
    if exit_status(run) == 3:
        cases.append(("the run is complete", "error", why_incomplete(run)))
    if cases:
        suite = _add(root, "testsuite", name="run")
        for name, tag, message in cases:
            _add(_add(suite, "testcase", classname="run", name=name), tag, message=message)
