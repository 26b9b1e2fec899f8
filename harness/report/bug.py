"""A bug report: Markdown for a port's tracker, which is whole without the page."""

from collections.abc import Iterator
from urllib.parse import quote

from msgspec import UNSET

from harness.contract.traps import traps
from harness.model.recording import Recording
from harness.model.results import Evidence, Result
from harness.model.run import Run
from harness.model.subject import Subject
from harness.report.exhibit import Exhibit, as_text, exhibit, stderr_of, trace_of
from harness.report.faults import Fault, compared_values, finding_of, title_of
from harness.report.private import PrivatePaths
from harness.report.quoting import code, command_line, fenced, plain, prose
from harness.report.replay import disclosure
from harness.report.reproduce import reproduction
from harness.report.summary import clause_of, rerun_note, rerun_of, server_of, web_link
from harness.report.values import shortened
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
    shown = exhibit(hidden.evidence, recording) if hidden.evidence else None
    return report_text(run, subject, hidden, recording, shown)


def report_text(
    run: Run, subject: Subject, fault: Fault, recording: Recording | None, shown: Exhibit | None
) -> str:
    """As `bug_report`, from parts with no private paths."""
    cell, result = fault.cells[0], fault.result
    setting = [subject.toolchain, f"tmux {cell.tmux}", f"MCP {cell.protocol}"]
    parts = [
        f"### {code(title_of(result))}",
        f"- Server: {plain(cell.port)} {plain(cell.version)}, {plain(server_of(subject))}\n"
        f"- With: {plain(', '.join(filter(None, setting)))}\n"
        f"- Found by {_harness(run)}, as the fault {code(fault.name)}\n"
        f"- Scenario: {code(cell.scenario)}: {plain(cell.title)}",
        f"**What should happen.** {_rule(run, result)}",
        *_cause_and_remedy(fault),
    ]
    if recording and (caveat := disclosure(recording)):
        parts.append(plain(caveat))
    if fault.evidence and shown:
        parts += ["#### What happened", *_what_happened(fault.evidence, shown)]
    # A log is about every call that the server has had, so it helps only where no reply came.
    if (stderr := stderr_of(cell, recording)) and not (shown and shown.reply):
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
    titles = list(dict.fromkeys(title_of(example) for example in fault.examples))[1:]
    lines = [f"- {code(title)}" for title in titles[:_MOST_OTHERS]]
    if rest := len(titles[_MOST_OTHERS:]):
        lines.append(f"- and {rest} more, which the `index.html` of a whole run lists")
    return "\n".join(lines)


def _address(link: str) -> str:
    return quote(link, safe=":/#?=&%")


def _rule(run: Run, result: Result) -> str:
    clause = clause_of(run, result)
    authority = plain(clause.authority)
    if clause.link:
        authority = f"[{authority}]({_address(clause.link)})"
    rule = f"{code(result.clause)}, which {clause.level} hold, on the authority of {authority}"
    return f"{prose(clause.text)} (Rule {rule}.) {prose(clause.reason)}".rstrip()


def _what_happened(evidence: Evidence, shown: Exhibit) -> Iterator[str]:
    if evidence.expected is not UNSET:
        expected, actual = (shortened(each, 300) for each in compared_values(evidence))
        if evidence.compares:
            yield f"These are {plain(evidence.compares)}:"
        yield fenced(f"expected: {brief(expected, 3000)}\nactual:   {brief(actual, 3000)}")
    if shown.request:
        yield from ("Request:", fenced(shown.request_line, "json"))
    if shown.reply:
        yield from ("Reply:", fenced(shown.reply_line, "json"))
    elif shown.request:
        yield "Reply: none came."
    yield from _tmux_commands(evidence)
    if shown.state:
        changed = any(line.kind in ("added", "removed") for line in shown.state)
        yield "tmux, before (-) and after (+):" if changed else "tmux, the same before and after:"
        yield fenced(as_text(shown.state), "diff")


def _tmux_commands(evidence: Evidence) -> Iterator[str]:
    """Paragraphs on the call in plain tmux, and on what the server gave to tmux."""
    plain_form, commands, caveat = trace_of(evidence)
    if plain_form:
        yield from ("The same call in plain tmux:", fenced(plain_form, "sh"))
    if commands:
        yield from ("The tmux commands that the server ran:", fenced("\n".join(commands)))
    if caveat:
        yield plain(caveat)


def _script(result: Result, recording: Recording | None) -> list[str]:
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
