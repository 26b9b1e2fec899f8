"""A bug report: Markdown for a port's tracker, which is whole without the page."""

from collections.abc import Iterator
from urllib.parse import quote

from msgspec import UNSET

from harness.contract.traps import traps
from harness.model.recording import Recording
from harness.model.results import Evidence, Result
from harness.model.run import Run
from harness.model.subject import Subject
from harness.report.clause_text import clause_of
from harness.report.exhibit import Exhibit, exhibit_of, stderr_of
from harness.report.faults import Fault, compared_values, finding_of, title_of
from harness.report.links import web_link
from harness.report.marked_lines import as_diff
from harness.report.origins import server_of
from harness.report.phrases import join_present
from harness.report.private import PrivatePaths
from harness.report.quoting import code, command_line, fenced, plain, prose
from harness.report.replay import disclosure
from harness.report.reproduce import reproduction
from harness.report.rerun import rerun_note, rerun_of
from harness.report.shortening import shorten_strings
from harness.report.tmux_commands import trace_of
from harness.report.worklist import HARMS, cause_of
from harness.support.text import brief

_LONGEST_SCRIPT = 40_000  # a GitHub issue holds 65,536 characters
_MOST_OTHERS = 10


def bug_report(run: Run, fault: Fault, recording: Recording | None) -> str:
    """An issue on the fault's first example, ready to paste. `recording` is of that one's cell."""
    paths = PrivatePaths(run)
    subjects = {subject.id: subject for subject in run.subjects}
    hidden = Fault(
        fault.name,
        paths.hide(fault.examples),
        [paths.hide_cell(cell, subjects[cell.subject]) for cell in fault.cells],
        paths.hide(fault.record),
    )
    subject = paths.hide(subjects[fault.cells[0].subject])
    recording = paths.hide_recording(recording) if recording else None
    exhibit = exhibit_of(hidden.evidence, recording) if hidden.evidence else None
    return report_text(run, subject, hidden, recording, exhibit)


def report_text(
    run: Run, subject: Subject, fault: Fault, recording: Recording | None, exhibit: Exhibit | None
) -> str:
    """As `bug_report`, from parts whose private paths are hidden already."""
    cell = fault.cells[0]
    result = fault.result
    setting = join_present(", ", subject.toolchain, f"tmux {cell.tmux}", f"MCP {cell.protocol}")
    parts = [
        f"### {code(title_of(result))}",
        f"- Server: {plain(cell.port)} {plain(cell.version)}, {plain(server_of(subject))}\n"
        f"- With: {plain(setting)}\n"
        f"- Found by {_harness(run)}, as the fault {code(fault.name)}\n"
        f"- Scenario: {code(cell.scenario)}: {plain(cell.title)}",
        f"**What should happen.** {_rule(run, result)}",
        *_cause_and_remedy(fault),
    ]
    if recording and (caveat := disclosure(recording)):
        parts.append(plain(caveat))
    if fault.evidence and exhibit:
        parts += ["#### What happened", *_what_happened(fault.evidence, exhibit)]
    # A log is about every call that the server has had, so it helps only where no reply came.
    was_answered = exhibit is not None and bool(exhibit.reply)
    if not was_answered and (stderr := stderr_of(cell, recording)):
        parts += ["The end of the server's stderr:", fenced(stderr)]
    if others := _other_examples(fault):
        parts += ["#### Other ways in which it shows", others]
    parts += ["#### To see it again", "With libtmux-conform:"]
    parts.append(fenced(command_line(rerun_of(cell, result)), "sh"))
    if note := rerun_note(cell, result):
        parts.append(plain(note))
    parts += _script(result, recording)
    return "\n\n".join(parts) + "\n"


def _harness(run: Run) -> str:
    name = f"libtmux-conform {plain(run.harness)}"
    if run.harness_from:
        return f"[{name}](https://github.com/{_address(run.harness_from)})"
    return f"{name}, the conformance harness of the libtmux MCP servers"


def _cause_and_remedy(fault: Fault) -> Iterator[str]:
    if fault.record is None:
        return
    yield f"**The harm.** {HARMS[fault.record.harm]} {prose(fault.record.pattern)}"
    if cause := cause_of(fault):
        yield f"**The cause, as far as we know.** {prose(cause)}"
    if trap := traps().get(fault.record.trap):
        yield f"**[{plain(trap.title)}]({trap.source}).** {prose(trap.why)} {prose(trap.remedy)}"
    if link := web_link(fault.record.link):
        yield f"It is tracked at <{_address(link)}>."


def _other_examples(fault: Fault) -> str:
    _, *titles = dict.fromkeys(map(title_of, fault.examples))  # the first is the report's own
    lines = [f"- {code(title)}" for title in titles[:_MOST_OTHERS]]
    if rest := len(titles[_MOST_OTHERS:]):
        lines.append(f"- and {rest} more, which the `index.html` of a whole run lists")
    return "\n".join(lines)


def _address(link: str) -> str:
    """A link in which no bracket or space can end the Markdown around it."""
    return quote(link, safe=":/#?=&%")


def _rule(run: Run, result: Result) -> str:
    clause = clause_of(run, result)
    authority = plain(clause.authority)
    if clause.link:
        authority = f"[{authority}]({_address(clause.link)})"
    rule = f"{code(result.clause)}, which {clause.level} hold, on the authority of {authority}"
    return f"{prose(clause.text)} (Rule {rule}.) {prose(clause.reason)}".rstrip()


def _what_happened(finding: Evidence, exhibit: Exhibit) -> Iterator[str]:
    if finding.expected is not UNSET:
        expected, actual = shorten_strings(list(compared_values(finding)), 300)
        if finding.compares:
            yield f"These are {plain(finding.compares)}:"
        yield fenced(f"expected: {brief(expected, 3000)}\nactual:   {brief(actual, 3000)}")
    if exhibit.request:
        yield "Request:"
        yield fenced(exhibit.request_line, "json")
    if exhibit.reply:
        yield "Reply:"
        yield fenced(exhibit.reply_line, "json")
    elif exhibit.request:
        yield "Reply: none came."
    yield from _tmux_commands(finding)
    if exhibit.state:
        changed = any(line.kind in ("added", "removed") for line in exhibit.state)
        yield "tmux, before (-) and after (+):" if changed else "tmux, the same before and after:"
        yield fenced(as_diff(exhibit.state), "diff")


def _tmux_commands(finding: Evidence) -> Iterator[str]:
    """Paragraphs on the call in plain tmux, and on what the server gave to tmux."""
    trace = trace_of(finding)
    if trace.plain:
        yield "The same call in plain tmux:"
        yield fenced(trace.plain, "sh")
    if trace.commands:
        yield "The tmux commands that the server ran:"
        yield fenced("\n".join(trace.commands))
    if trace.caveat:
        yield plain(trace.caveat)


def _script(result: Result, recording: Recording | None) -> list[str]:
    """The paragraphs that hold the script, or say why there is none."""
    if result.served_before:
        return ["There is no script: this shows only on a server that has served other scenarios."]
    script = reproduction(recording, finding_of(result)) if recording else None
    if not script:
        return ["There is no script: this cell has no recording of a live server."]
    if len(script) > _LONGEST_SCRIPT:
        return ["There is no script: this cell's requests are too long to paste."]
    how = (
        "Or with only bash and tmux: save this script as `repro.sh`, and run `bash repro.sh` "
        "followed by the command that starts your server. It prints the replies and tmux's state."
    )
    return [how, fenced(script, "bash")]
