"""The sentences that sum up a run, whatever the medium of its report."""

from collections import Counter, defaultdict

from harness.model.exit_status import (
    exit_status,
    gated_faults,
    subjects_with_no_tool_judged,
    unexamined_subjects,
    unjudged_behind_known,
    untriaged_cells,
)
from harness.model.results import Outcome, Result
from harness.model.run import Run
from harness.model.subject import Subject
from harness.report.counts import (
    count_arguments,
    count_fields,
    count_passed_checks,
    count_tools,
    tally,
    unjudged_calls_in_words,
)
from harness.report.faults import faults_of, release_of, summary_of
from harness.report.origins import UNTRIAGED
from harness.report.outcomes import BROKEN
from harness.report.phrases import join_present
from harness.support.text import count


def verdict_of(run: Run) -> str:
    """The exit status, in words."""
    status = exit_status(run)
    untriaged = untriaged_in_words(run)
    if status == 3:
        sentences = [f"Incomplete: {why_incomplete(run)}", untriaged]
    elif status == 1:
        sentences = [_why_it_failed(run), untriaged]
    elif not untriaged:
        sentences = [f"Nothing {_what_did_not_fail(run)}"]
    elif len(untriaged_cells(run)) < len(run.cells):
        # The untriaged ports come first, or a reader would take the run for a clean one.
        sentences = [untriaged, f"Of the others, nothing {_what_did_not_fail(run)}"]
    else:
        sentences = [untriaged]
    return join_present(" ", *sentences, _note_on_baselines(run))


def _why_it_failed(run: Run) -> str:
    faults = _triaged_faults(run)
    words = f"Failed: {_fault_counts(run, faults)}."
    if faults["error"]:
        words += " Some cells have no verdict."
    return words


def _what_did_not_fail(run: Run) -> str:
    """The end of a sentence that starts with "Nothing"."""
    if counts := _fault_counts(run, _triaged_faults(run)):
        return f"new failed: {counts}."
    return "failed."


def _triaged_faults(run: Run) -> Counter[Outcome]:
    """How many faults have each outcome, leaving out the ports that are not yet triaged."""
    untriaged = untriaged_cells(run)
    faults: Counter[Outcome] = Counter()
    for fault in faults_of(run):
        if fault.result.cell in untriaged:
            continue
        # Under --no-baseline a listed fault fails the run, but it is still not new.
        outcome = "known" if fault.is_listed else fault.outcome
        faults[outcome] += 1
    return faults


def _fault_counts(run: Run, faults: Counter[Outcome]) -> str:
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
    return ", ".join(counts)


def _note_on_baselines(run: Run) -> str:
    """A sentence for a run whose failures need not be new, since it was held to no baseline."""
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
    """A sentence that names the releases whose faults do not count, or "" if there are none."""
    faults = Counter(map(release_of, run.faults))
    releases = [release_of(subject) for subject in run.subjects if subject.untriaged]
    if not releases:
        return ""
    named = [f"{each} ({count(faults[each], 'fault')})" for each in dict.fromkeys(releases)]
    return f"{UNTRIAGED.capitalize()}: {', '.join(named)}."


def why_incomplete(run: Run) -> str:
    """Why the exit status is 3, as the end of a sentence."""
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
    return _why_unexamined(run, unexamined)


def _why_unexamined(run: Run, subjects: list[str]) -> str:
    """Name the subjects that have no verdict, and give the first one's reason for all."""
    cells = {cell.id for cell in run.cells if cell.subject == subjects[0]}
    results = [result for result in run.results if result.cell in cells]
    whose = ""
    if len(subjects) < len(run.subjects):
        whose = f" on {', '.join(subjects)}"
    if subjects[0] not in subjects_with_no_tool_judged(run):
        why = _first_reason(results, "known", "blocked", "unsupported")
        return f"nothing was examined{whose}: {why}."
    why = _first_reason(results, "unsupported", "known", "blocked")
    words = f"no tool was judged{whose}: {why}."
    if not any(result.outcome in BROKEN for result in run.results):
        # This is how the rerun of a fault ends, if it is gone and the port lacks the rest.
        words += " No fault showed, but that is not a pass."
    return words


def _first_reason(results: list[Result], *outcomes: Outcome) -> str:
    """The summary of a result that has the earliest of these outcomes."""
    for outcome in outcomes:
        for result in results:
            if result.outcome == outcome:
                return summary_of(result)
    return "no clause applied"


def headline(run: Run) -> str:
    """The run's totals of cells, checks and calls."""
    sentences = [
        f"{count(len(run.cells), 'cell')}: {tally(run.cells)}.",
        f"{count(count_passed_checks(run), 'check')} passed.",
    ]
    if calls := unjudged_calls_in_words(run.cells):
        sentences.append(f"Not counted as passes: {calls}.")
    if unjudged := unjudged_behind_known(run):
        sentences.append(f"{count(unjudged, 'clause')} went unjudged behind known failures.")
    return " ".join(sentences)


def coverage_lines(run: Run) -> list[str]:
    """For each subject, how many of its tools were judged. A whole run names the rest."""
    from_transcripts = {subject.id for subject in run.subjects if not subject.isolation}
    lines = []
    for subject, coverage in run.coverage.items():
        tools = count_tools(coverage.tools)
        arguments = count_arguments(coverage.tools)
        line = (
            f"{subject}: judged {tools.judged} of {count(tools.listed, 'tool')}, "
            f"and {arguments.judged} of their {count(arguments.listed, 'argument')}."
        )
        fields = count_fields(coverage.tools)
        if fields.listed:
            line += f" It compared {fields.judged} of their {count(fields.listed, 'reply field')}."
        if subject in from_transcripts:
            line += " Its transcript names only those tools."
        unjudged: dict[str, list[str]] = defaultdict(list)  # the tools, by the reason
        for name, tool in coverage.tools.items():
            if tool.status != "judged":
                unjudged[tool.reason].append(name)
        if subject in run.whole:
            for reason, names in unjudged.items():
                line += f" Not judged ({reason}): {', '.join(names)}."
        lines.append(line)
    return lines


def exploration_lines(run: Run) -> list[str]:
    """How far an exploration got. Any other run has no such lines."""
    explored = run.exploration
    if explored is None:
        return []
    return [
        f"Seed {explored.seed}: {count(explored.steps, 'step')} played.",
        _how_many_were_reached("operation", explored.operations),
        _how_many_were_reached("world", explored.worlds),
    ]


def _how_many_were_reached(noun: str, calls: dict[str, int]) -> str:
    missed = [name for name, number in calls.items() if not number]
    line = f"Reached {len(calls) - len(missed)} of {count(len(calls), noun)}"
    if missed:
        line += f", and not: {', '.join(missed)}"
    return f"{line}."
