"""What every report says of a run, whatever its medium."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import structs
from msgspec.structs import asdict, replace

from harness.model.exit_status import (
    exit_status,
    gated_faults,
    subjects_with_no_tool_judged,
    unexamined_subjects,
    unjudged_behind_known,
    untriaged_cells,
)
from harness.model.recording import MODERN_REVISION, REVISIONS
from harness.model.results import (
    WORST_FIRST,
    Cell,
    Outcome,
    Result,
    is_intermittent,
    unjudged_calls,
    worst,
)
from harness.model.run import Run, StoredClause
from harness.model.subject import Subject
from harness.report.faults import faults_of, release_of, summary_of
from harness.support.errors import UsageError, did_you_mean
from harness.support.text import count

BROKEN: frozenset[Outcome] = frozenset({"fail", "warn", "known"})
WRONG: frozenset[Outcome] = BROKEN | {"error"}
SIGNS: dict[Outcome, str] = {
    "pass": "✓",
    "fail": "✗",
    "warn": "▲",
    "known": "◆",
    "unsupported": "–",
    "blocked": "⊘",
    "error": "?",
}
PARTIAL_SIGN = "◐"
LEGEND = [
    *(f"{sign} {outcome}" for outcome, sign in SIGNS.items()),
    f"{PARTIAL_SIGN} judged only in part",
]
MEANINGS: dict[Outcome, str] = {
    "pass": "nothing wrong was found",
    "fail": "it breaks a rule that must hold, and is not a known fault",
    "warn": "it breaks a rule that should hold, and is not a known fault",
    "known": "a fault that the port's baseline lists",
    "unsupported": "the port lacks it, or may refuse it",
    "blocked": "an earlier step failed",
    "error": "no verdict",
}
AUTHORITIES = {
    "mcp": "the MCP specification",
    "tmux": "tmux itself",
    "declaration": "the port's own declaration",
    "convention": "convention among the ports",
    "harness": "the harness's own conditions",
}
# For each count of `Apart`: the word for a cell that has it, and for one such call.
_APART = {
    "refusals": ("refused", "allowed refusal"),
    "limits": ("limited", "declared limit"),
    "choices": ("declared", "declared choice"),
}
UNTRIAGED = "not yet triaged"
_TMUX_MANUAL = "https://man.openbsd.org/tmux.1"
_ORIGINS = {
    "commit": "unreleased {source}",
    "checkout": "local checkout {source}",
    "package": "local package {source}",
    "server": "local server {source}",
    "recording": "judged from a recording, not run",
    "bundled": "not a port",
}


def origin_of(subject: Subject) -> str:
    """Where the server came from, in words that cannot be taken for a release if it was not one."""
    is_judged_again = bool(subject.recorded_origin) and not subject.error
    return server_of(subject) + ", judged again from a recording" * is_judged_again


def server_of(subject: Subject) -> str:
    """Its origin, whenever it was judged."""
    if subject.error:
        return "did not run"
    origin = subject.recorded_origin or subject.origin
    words = _ORIGINS.get(origin, "release {source}")
    words = words.format(source=subject.source)
    if origin != "recording" and (commit := subject.commit):
        words += f" at {commit[:10]}"
    if subject.dirty:
        words += ", with uncommitted changes"
    for library in subject.libraries:
        words += f"; with the library {library.source}"
        if library.commit:
            words += f" at {library.commit[:10]}"
        if library.dirty:
            words += ", with uncommitted changes"
    return words


def clause_of(run: Run, result: Result) -> StoredClause:
    return clause_for_revision(run.clauses[result.clause], result.protocol)


def clause_for_revision(clause: StoredClause, revision: str) -> StoredClause:
    """The clause, with its authority in words and its link for that revision."""
    modern = revision == MODERN_REVISION and clause.modern_link
    first = revision == REVISIONS[0] and clause.first_link
    link = (modern or first or clause.link).replace("{revision}", revision)
    link = link or _TMUX_MANUAL * (clause.authority == "tmux")
    authority = AUTHORITIES.get(clause.authority, clause.authority)
    return structs.replace(clause, link=web_link(link), authority=authority)


def rerun_of(cell: Cell, result: Result) -> list[str]:
    """The command that shows this result again, as a failure."""
    if result.outcome == "known" and not cell.rerun_by:
        return [*cell.rerun, "--no-baseline"]
    return list(cell.rerun)


def rerun_note(cell: Cell, result: Result | None = None) -> str:
    """What must be said beside a rerun command that has not shown the result, or the cell."""
    # An exploration marks only the cell, which it makes for one failure.
    goes_by_cell = result is None or cell.scenario.startswith("explore/")
    if (goes_by_cell and cell.intermittent) or (result and is_intermittent(result)):
        return (
            "Intermittent: a finding was seen once, and this command did not show it again. "
            "It still counts, and the cell's recording has it."
        )
    if result and result.rerun_untried and not cell.rerun_by:
        return "It was seen on a server that had served other scenarios. This command is untried."
    return ""


def web_link(link: str) -> str:
    """`link` if it leads to a web page. A run from elsewhere could hold any scheme."""
    return link if link.startswith(("https://", "http://")) else ""


def repository_link(subject: Subject) -> str:
    """A port.toml names its repository as GitHub's `owner/name`."""
    name = subject.repository
    return f"https://github.com/{name}" if re.fullmatch(r"[\w-]+/[\w.-]+", name) else web_link(name)


def area_of(scenario: str) -> str:
    return scenario.partition("/")[0]


def by_area(run: Run) -> dict[str, dict[str, list[Cell]]]:
    """Cells by area, then by subject."""
    grid: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in run.cells:
        grid[area_of(cell.scenario)][cell.subject].append(cell)
    return dict(sorted(grid.items()))


def is_partial(cell: Cell) -> bool:
    """Whether it passed, but some of its checks could not be made."""
    return cell.outcome == "pass" and bool(cell.gaps or cell.in_part)


def score(cells: list[Cell]) -> tuple[Outcome, str]:
    """The worst outcome of some cells, and how many have it: `✗ 2/14`, or `✓ 14`."""
    outcome = worst(cell.outcome for cell in cells)
    having = sum(cell.outcome == outcome for cell in cells)
    sign = SIGNS[outcome]
    if outcome == "pass" and (partial := sum(map(is_partial, cells))):
        sign, having = PARTIAL_SIGN, partial
    return outcome, f"{sign} {having}" + (f"/{len(cells)}" if having < len(cells) else "")


def standing_of(subject: Subject) -> str:
    """A short warning for a row that is not a triaged release, installed and run; or nothing."""
    untriaged = UNTRIAGED if subject.untriaged else ""
    return ", ".join(filter(None, [_what_ran(subject), untriaged]))


def _what_ran(subject: Subject) -> str:
    if subject.error:
        return "did not run"
    if subject.origin == "recording":
        return "from a recording"
    if not subject.is_port:
        return "not a port"
    if subject.origin == "commit":
        return "unreleased"
    is_release = subject.origin in ("registry", "repository")
    return "" if is_release and not subject.libraries else "local build"


def cautions_of(subject: Subject) -> str:
    """All that a row of the matrix must say of itself."""
    exposed = "not isolated" * (subject.isolation == "none" and not subject.error)
    return ", ".join(filter(None, [standing_of(subject), exposed]))


def only(run: Run, names: Iterable[str]) -> Run:
    """The part of a run that is about these ports, each given as PORT or PORT@VERSION."""
    names = set(names)
    known = {name for each in run.subjects for name in (each.port, release_of(each))}
    for name in sorted(names - known):
        raise UsageError(f"The run has no port {name!r}.", did_you_mean(name, known))
    subjects = [each for each in run.subjects if names & {each.port, release_of(each)}]
    releases = set(map(release_of, subjects))
    ports = {subject.port for subject in subjects}
    ids = {subject.id for subject in subjects}
    return replace(
        run,
        coverage={name: each for name, each in run.coverage.items() if name in ids},
        fixed=[entry for entry in run.fixed if entry.port in ports],
        faults=[fault for fault in run.faults if release_of(fault) in releases],
        progress=[each for each in run.progress if each.port in ports],
        subjects=subjects,
        cells=[cell for cell in run.cells if release_of(cell) in releases],
        results=[result for result in run.results if release_of(result) in releases],
        stale=[entry for entry in run.stale if entry.port in ports],
        flaky=[cell for cell in run.flaky if cell.partition("/")[0] in releases],
    )


def why_incomplete(run: Run) -> str:
    if run.interrupted:
        return "the run was interrupted."
    for subject in run.subjects:
        if subject.stopped_early:
            return f"{release_of(subject)} was stopped after the worked examples."
    if any(result.outcome == "error" for result in run.results):
        return "some cells have no verdict."
    unexamined = unexamined_subjects(run)
    if not run.cells or not unexamined:
        return "nothing was examined: there were no cells."
    cells = {cell.id for cell in run.cells if cell.subject == unexamined[0]}
    results = [result for result in run.results if result.cell in cells]
    whose = ""
    if len(unexamined) < len(run.subjects):
        whose = f" on {', '.join(unexamined)}"
    if unexamined[0] not in subjects_with_no_tool_judged(run):
        why = _first_reason(results, "known", "blocked", "unsupported")
        return f"nothing was examined{whose}: {why}."
    why = _first_reason(results, "unsupported", "known", "blocked")
    words = f"no tool was judged{whose}: {why}."
    if not any(result.outcome in BROKEN for result in run.results):
        # This is how the rerun of a fault ends, if it is gone and the port lacks the rest.
        words += " No fault showed, but that is not a pass."
    return words


def _first_reason(results: list[Result], *outcomes: Outcome) -> str:
    for outcome in outcomes:
        for result in results:
            if result.outcome == outcome:
                return summary_of(result)
    return "no clause applied"


def verdict_of(run: Run) -> str:
    """The exit status, in words."""
    status, untriaged = exit_status(run), untriaged_in_words(run)
    if status == 3:
        sentences = [f"Incomplete: {why_incomplete(run)}", untriaged]
    elif status == 1 or not untriaged:
        sentences = [_verdict_on_triaged(run), untriaged]
    elif len(untriaged_cells(run)) < len(run.cells):
        rest = _verdict_on_triaged(run)
        sentences = [untriaged, f"Of the others, {rest[0].lower()}{rest[1:]}"]
    else:
        sentences = [untriaged]
    sentences.append(baseline_in_words(run))
    return " ".join(sentence for sentence in sentences if sentence)


def baseline_in_words(run: Run) -> str:
    """A sentence for a run whose failures need not be new, since no baseline was held to it."""
    if any(subject.no_baseline for subject in run.subjects):
        listed = [each for each in faults_of(run) if each.is_listed and each.outcome != "known"]
        if not listed:
            return "The baseline was switched off."
        return f"The baseline was switched off, so {count(len(listed), 'known fault')} counted too."
    lacking = [release_of(each) for each in without_baseline(run) if not each.untriaged]
    if lacking:
        return f"There is no baseline for {', '.join(lacking)}, so every fault is new."
    return ""


def without_baseline(run: Run) -> list[Subject]:
    """A subject for each release that has faults, and no baseline to list them."""
    faulty = {release_of(fault) for fault in run.faults}
    found: dict[str, Subject] = {}
    for subject in run.subjects:
        if subject.accept_with and release_of(subject) in faulty:
            found.setdefault(release_of(subject), subject)
    return list(found.values())


def untriaged_in_words(run: Run) -> str:
    releases = [release_of(subject) for subject in run.subjects if subject.untriaged]
    told = []
    for release in dict.fromkeys(releases):
        faults = [fault for fault in run.faults if release_of(fault) == release]
        told.append(f"{release} ({count(len(faults), 'fault')})")
    if not told:
        return ""
    return f"{UNTRIAGED.capitalize()}: {', '.join(told)}."


def _verdict_on_triaged(run: Run) -> str:
    untriaged = untriaged_cells(run)
    faults: Counter[Outcome] = Counter()
    for fault in faults_of(run):
        if fault.result.cell not in untriaged:
            faults["known" if fault.is_listed else fault.outcome] += 1
    counts = []
    if faults["fail"]:
        counts.append(count(faults["fail"], "new fault"))
    if gated := gated_faults(run):
        counts.append(f"{count(len(gated), 'fault')} stopped by --fail-on {run.fail_on}")
    if run.stale:
        counts.append(count(len(run.stale), "stale baseline entry", "stale baseline entries"))
    if faults["warn"]:
        counts.append(count(faults["warn"], "warning"))
    if faults["known"]:
        counts.append(count(faults["known"], "known fault"))
    if run.fixed:
        counts.append(f"{len(run.fixed)} fixed")
    if exit_status(run) != 1:
        return f"Nothing new failed: {', '.join(counts)}." if counts else "Nothing failed."
    words = f"Failed: {', '.join(counts)}."
    if faults["error"]:
        words += " Some cells have no verdict."
    return words


def word_for(cell: Cell) -> str:
    """Its outcome; or, for a cell that was played and let off, the way in which it was."""
    if cell.outcome == "unsupported":
        for key, (word, _) in _APART.items():
            if getattr(cell, key):
                return word
    return cell.outcome


def tally(cells: list[Cell]) -> str:
    counts = Counter(map(word_for, cells))
    words = [*WORST_FIRST[:-1], *(word for word, _ in _APART.values()), "unsupported"]
    told = {word: f"{counts[word]} {word}" for word in words if counts[word]}
    if partial := sum(map(is_partial, cells)):
        told["pass"] += f" ({partial} in part)"
    return ", ".join(told.values())


def set_apart(cells: list[Cell]) -> str:
    """The calls that were neither passed nor failed, such as `3 allowed refusals`."""
    counts = asdict(unjudged_calls(cells))
    return ", ".join(count(counts[key], noun) for key, (_, noun) in _APART.items() if counts[key])


def headline(run: Run) -> str:
    passed = sum(result.outcome == "pass" for result in run.results)
    sentences = [f"{count(len(run.cells), 'cell')}: {tally(run.cells)}."]
    sentences.append(f"{count(passed, 'check')} passed.")
    if apart := set_apart(run.cells):
        sentences.append(f"Not counted as passes: {apart}.")
    if unjudged := unjudged_behind_known(run):
        sentences.append(f"{count(unjudged, 'clause')} went unjudged behind known failures.")
    return " ".join(sentences)


def coverage_lines(run: Run) -> list[str]:
    """For each subject, how many of its tools were judged. A whole run names the rest."""
    lines = []
    transcribed = {subject.id for subject in run.subjects if not subject.isolation}
    for subject, coverage in run.coverage.items():
        tools = coverage.tools
        rest = {name: tool for name, tool in tools.items() if tool.status != "judged"}
        arguments = [reach for tool in tools.values() for reach in tool.arguments.values()]
        line = (
            f"{subject}: judged {len(tools) - len(rest)} of {count(len(tools), 'tool')}, "
            f"and {arguments.count('judged')} of their {count(len(arguments), 'argument')}."
        )
        if subject in transcribed:
            line += " Its transcript names only those tools."
        if rest and subject in run.whole:
            named = [f"{name} ({tool.reason})" for name, tool in rest.items()]
            line += f" Not judged: {', '.join(named)}."
        lines.append(line)
    return lines


def exploration_lines(run: Run) -> list[str]:
    if run.exploration is None:
        return []
    explored = run.exploration
    lines = [f"Seed {explored.seed}: {count(explored.steps, 'step')} played."]
    for noun, calls in (("operation", explored.operations), ("world", explored.worlds)):
        missed = [name for name in calls if not calls[name]]
        line = f"Reached {len(calls) - len(missed)} of {count(len(calls), noun)}"
        lines.append(f"{line}, and not: {', '.join(missed)}." if missed else f"{line}.")
    return lines
