"""Markdown: the matrix, a replay, a bug report, and the summary of a run."""

from urllib.parse import quote

from harness.model.recording import Recording
from harness.model.results import Result, Run
from harness.report.quoting import code, command_line, fenced, plain, table
from harness.report.replay import disclosure, frames_of
from harness.report.scene import Scene
from harness.report.summary import (
    SIGNS,
    Fault,
    by_area,
    cautions_of,
    clause_of,
    findings_of,
    headline,
    origin_of,
    rerun_of,
    score,
    served_before,
    summary_of,
    verdict_of,
)
from harness.support.text import brief, count, fold

_LONGEST_SCRIPT = 50_000  # a GitHub issue holds 65,536 characters
_MOST_SUMMARY_BYTES = 200_000


def matrix_table(run: Run) -> str:
    """Ports down and areas across, with a legend."""
    grid = by_area(run)
    rows = []
    for subject in run["subjects"]:
        standing = cautions_of(subject)
        name = plain(f"{subject['port']} {subject['version']}") + f" **({standing})**" * bool(
            standing
        )
        cells = (area.get(subject["id"]) for area in grid.values())
        rows.append([name, plain(subject["tmux"]), *(score(c)[1] if c else "" for c in cells)])
    legend = ", ".join(f"{sign} {outcome}" for outcome, sign in SIGNS.items())
    how = "Each entry is an area's worst outcome, and how many of its cells have it"
    return f"{table(['port', 'tmux', *map(plain, grid)], rows)}\n\n{how}: {legend}."


def replay_table(recording: Recording) -> str:
    """A row for each step."""
    rows = [
        [
            code(f"{frame.step + 1}. {frame.title}"),
            code(frame.call),
            code(frame.answer),
            code(_in_words(frame.scene)) if frame.scene and frame.changed else "",
        ]
        for frame in frames_of(recording)
    ]
    steps = table(["step", "call", "answer", "tmux, if it changed"], rows)
    return "\n\n".join(filter(None, [steps, plain(disclosure(recording))]))


def _in_words(scene: Scene) -> str:
    windows = [
        f"{window.session} {window.tabs[window.position]} "
        + ", ".join(
            pane.label + (f" {brief(list(pane.lines[-3:]), 120)}" if pane.lines else "")
            for pane in window.panes
        )
        for window in scene.windows
    ]
    others = [count(scene.left_out, "other window")] * bool(scene.left_out)
    return fold("; ".join(each.strip() for each in windows + others), 400) or "no session"


def bug_report(run: Run, result: Result, recording: Recording | None) -> str:
    """An issue for the port's tracker, ready to paste. `recording` is that of the result's cell."""
    cell = next(cell for cell in run["cells"] if cell["id"] == result["cell"])
    subject = next(each for each in run["subjects"] if each["id"] == cell["subject"])
    clause = clause_of(run, result)
    evidence = next(iter(result.get("findings", [])), None)
    authority = plain(clause["authority"])
    if clause["link"]:
        authority = f"[{authority}]({quote(clause['link'], safe=':/#?=&%')})"
    setting = [subject.get("toolchain"), f"tmux {cell['tmux']}", f"MCP {cell['protocol']}"]
    parts = [
        f"### {plain(result['clause'])}: {code(summary_of(result))}",
        f"{plain(clause['text'])} ({clause['level']}; on the authority of {authority}) "
        f"{plain(clause.get('reason', ''))}".rstrip(),
        f"- Server: {plain(cell['port'])} {plain(cell['version'])}, {plain(origin_of(subject))}\n"
        f"- With: {plain(', '.join(filter(None, setting)))}\n"
        f"- Scenario: {code(cell['scenario'])}. {plain(cell['title'])}",
    ]
    if evidence:
        for title, key in (("Request", "request"), ("Reply", "reply")):
            if key in evidence:
                parts += [f"{title}:", fenced(str(evidence.get(key)), "json")]
        if "plain" in evidence:
            parts += ["In plain tmux:", fenced(command_line(["tmux", *evidence["plain"]]), "sh")]
        if "expected" in evidence:
            expected, actual = (
                brief(evidence["expected"], 1500),
                brief(evidence.get("actual"), 1500),
            )
            parts.append(fenced(f"expected: {expected}\nactual:   {actual}"))
    if stderr := cell.get("stderr", "").strip():
        parts += ["The end of stderr:", fenced(stderr[-1000:])]
    parts += ["#### To see it again", *_ways_to_reproduce(result, recording)]
    parts += ["With libtmux-conform:", fenced(command_line(rerun_of(cell, result)), "sh")]
    return "\n\n".join(parts) + "\n"


def _ways_to_reproduce(result: Result, recording: Recording | None) -> list[str]:
    from harness.report.reproduce import reproduction

    if served_before(result):
        return ["There is no script: this shows only on a server that has served other scenarios."]
    evidence = next(iter(result.get("findings", [])), None)
    script = reproduction(recording, evidence) if recording else None
    if not recording or not script:
        return ["There is no script: this cell has no recording of a live server."]
    if len(script) > _LONGEST_SCRIPT:
        return ["There is no script: this cell's requests are too long to paste."]
    how = (
        "Save this as `repro.sh` and run `bash repro.sh`, followed by your server's command if it "
        "is not at the recorded path. It needs bash and tmux. It prints replies and tmux's state."
    )
    return [*filter(None, [how, plain(disclosure(recording))]), fenced(script, "bash")]


def summary(run: Run, room: int = _MOST_SUMMARY_BYTES) -> str:
    """The run in at most `room` bytes: the matrix, then as many findings as fit, worst first."""
    verdict = f"**{plain(verdict_of(run))}** {headline(run)}"
    parts = [f"## libtmux-conform\n\n{verdict}", matrix_table(run)]
    parts += [
        f"**Stale baseline entry** of {plain(entry['port'])}: {code(entry['scenario'])} "
        f"{code(entry['clause'])}. {plain(entry['why'])}"
        for entry in run["stale"]
    ]
    parts += [f"**Flaky**: {code(cell)}" for cell in run["flaky"]]
    parts += [_finding(name, fault) for name, fault in findings_of(run).items()]
    cut = "The rest does not fit here: index.html has it.\n"
    room = min(room, _MOST_SUMMARY_BYTES) - len(cut)
    kept: list[str] = []
    for part in parts:
        room -= len(part.encode()) + 2
        if room < 0:
            return "".join(kept) + cut if kept else ""
        kept.append(part + "\n\n")
    return "".join(kept)


def _finding(name: str, fault: Fault) -> str:
    cell = fault.cells[0]
    others = f" and {count(len(fault.cells) - 1, 'other cell')}" if len(fault.cells) > 1 else ""
    line = (
        f"- {SIGNS[fault.outcome]} **{fault.outcome}** {plain(cell['port'])} "
        f"{plain(cell['version'])}, {plain(fault.clause)}: {code(fold(fault.summary, 400))} "
        f"in {code(cell['scenario'])}{others} ({code('index.html#' + name)})"
    )
    rerun = code(command_line(rerun_of(cell, fault.result)))
    return line if fault.outcome == "known" else f"{line}\\\n  {rerun}"
