"""A bug report: Markdown for a port's tracker, which is whole without the page."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from harness.model.recording import Recording
from harness.model.results import Cell, Evidence, Result, Run, Subject
from harness.report.causes import explanation_of, first_finding
from harness.report.exhibit import Exhibit, as_text, exhibit, stderr_of, trace_of
from harness.report.private import PrivatePaths
from harness.report.quoting import code, command_line, fenced, plain, prose
from harness.report.replay import disclosure
from harness.report.reproduce import reproduction
from harness.report.summary import (
    clause_of,
    rerun_note,
    rerun_of,
    served_before,
    server_of,
    web_link,
)
from harness.report.titles import title_of
from harness.report.values import shortened
from harness.support.text import brief

_LONGEST_SCRIPT = 40_000  # a GitHub issue holds 65,536 characters
_MOST_OTHERS = 10
_TROUBLE = re.compile(r"error|exception|traceback|panic|fatal|fail|warn", re.IGNORECASE)


def bug_report(run: Run, result: Result, recording: Recording | None) -> str:
    """An issue, ready to paste. `recording` is that of the result's cell."""
    paths = PrivatePaths(run)
    cell = next(cell for cell in run["cells"] if cell["id"] == result["cell"])
    subject = next(each for each in run["subjects"] if each["id"] == cell["subject"])
    cell, result = paths.hide_cell(cell, subject), paths.hide(result)
    recording = paths.hide_recording(recording) if recording else None
    evidence = first_finding(result)
    shown = exhibit(evidence, recording) if evidence else None
    return report_text(run, paths.hide(subject), cell, result, recording, shown)


def report_text(
    run: Run,
    subject: Subject,
    cell: Cell,
    result: Result,
    recording: Recording | None,
    shown: Exhibit | None,
    others: Sequence[str] = (),
) -> str:
    """As `bug_report`, from parts with no private paths. `others` are the fault's other titles."""
    setting = [subject.get("toolchain"), f"tmux {cell['tmux']}", f"MCP {cell['protocol']}"]
    parts = [
        f"### {code(title_of(result))}",
        f"- Server: {plain(cell['port'])} {plain(cell['version'])}, {plain(server_of(subject))}\n"
        f"- With: {plain(', '.join(filter(None, setting)))}\n"
        f"- Found by libtmux-conform in {code(cell['scenario'])}: {plain(cell['title'])}",
        f"**What should happen.** {_rule(run, result)}",
    ]
    if cause := explanation_of(result):
        parts.append(f"**The cause, as far as we know.** {prose(cause)}")
    if link := web_link(result.get("link", "")):
        parts.append(f"It is tracked at <{_address(link)}>.")
    if recording and (caveat := disclosure(recording)):
        parts.append(plain(caveat))
    if (evidence := first_finding(result)) and shown:
        parts += ["#### What happened", *_what_happened(evidence, shown)]
    stderr, was_answered = stderr_of(cell, recording), bool(shown and shown.reply)
    if stderr and (_TROUBLE.search(stderr) or not was_answered):
        parts += ["The end of the server's stderr, which may be about other calls:", fenced(stderr)]
    if others:
        listed = [f"- {code(title)}" for title in others[:_MOST_OTHERS]]
        if len(others) > _MOST_OTHERS:
            rest = len(others) - _MOST_OTHERS
            listed.append(f"- and {rest} more, which the `index.html` of a whole run lists")
        parts += ["#### Other ways in which it shows", "\n".join(listed)]
    parts += ["#### To see it again", "With libtmux-conform:"]
    parts.append(fenced(command_line(rerun_of(cell, result)), "sh"))
    if note := rerun_note(cell, result):
        parts.append(plain(note))
    parts += _script(result, recording)
    return "\n\n".join(parts) + "\n"


def _address(link: str) -> str:
    return quote(link, safe=":/#?=&%")


def _rule(run: Run, result: Result) -> str:
    clause = clause_of(run, result)
    authority = plain(clause["authority"])
    if clause["link"]:
        authority = f"[{authority}]({_address(clause['link'])})"
    rule = (
        f"{code(result['clause'])}, which {clause['level']} hold, on the authority of {authority}"
    )
    return f"{prose(clause['text'])} (Rule {rule}.) {prose(clause.get('reason', ''))}".rstrip()


def _what_happened(evidence: Evidence, shown: Exhibit) -> Iterator[str]:
    if "expected" in evidence:
        expected, actual = (shortened(evidence.get(key), 300) for key in ("expected", "actual"))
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
    if served_before(result):
        return ["There is no script: this shows only on a server that has served other scenarios."]
    script = reproduction(recording, first_finding(result)) if recording else None
    if not script:
        return ["There is no script: this cell has no recording of a live server."]
    if len(script) > _LONGEST_SCRIPT:
        return ["There is no script: this cell's requests are too long to paste."]
    how = (
        "Or with only bash and tmux: save this script as `repro.sh`, and run `bash repro.sh` "
        "followed by the command that starts your server. It prints the replies and tmux's state."
    )
    return [how, fenced(script, "bash")]
