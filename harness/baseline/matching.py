"""Known failures, from a port's known.toml: which results they excuse, and which are stale."""

import copy
import fnmatch
import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from harness.contract.clauses import applies, clauses
from harness.contract.generated import DEFAULT_AREAS
from harness.contract.scenarios import SCENARIOS, all_scenarios, has_scenario
from harness.model.ports import Port
from harness.model.recording import CellKey
from harness.model.results import Evidence, KnownFailure, Outcome, Result, Stale, cell_id
from harness.support.errors import did_you_mean
from harness.support.files import Json, read_text, read_toml
from harness.support.schemas import invalid_key, validate_file
from harness.support.versions import release_matches, release_order


def baseline_path(port: Port) -> Path:
    return port.baseline or port.folder / "known.toml"


def load_baseline(port: Port) -> list[KnownFailure]:
    return read_baseline(baseline_path(port))[0]


def read_baseline(path: Path) -> tuple[list[KnownFailure], list[Json]]:
    """The file's [[known]] and [[fixed]] entries."""
    if not path.exists():
        return [], []
    return copy.deepcopy(_checked(path, read_text(path)))


@functools.lru_cache(maxsize=16)
def _checked(path: Path, text: str) -> tuple[list[KnownFailure], list[Json]]:
    """A run asks several times. `text` keeps an edited file from counting as checked."""
    data = read_toml(path)
    validate_file(data, "known", path)
    entries: list[KnownFailure] = data.get("known", [])
    for index, fix in enumerate(data.get("fixed", [])):
        if fix["clause"] not in clauses():
            cause, advice = "there is no such clause", did_you_mean(fix["clause"], clauses())
            raise invalid_key(path, ["fixed", index, "clause"], cause, advice)
    for index, entry in enumerate(entries):
        try:
            SpecifierSet(entry.get("versions", ""))
        except InvalidSpecifier:
            raise invalid_key(
                path,
                ["known", index, "versions"],
                f"{entry['versions']!r} is not a range of versions",
                'Write one such as "==0.1.2" or ">=0.1.0a19,<0.2".',
            ) from None
    return entries, data.get("fixed", [])


def for_release(entries: list[KnownFailure], port: Port, version: str) -> list[KnownFailure]:
    """A server whose version is unknown is taken for the current release, as its surface is."""
    release = version if release_order(version) else port.version
    return [e for e in entries if "versions" not in e or release_matches(release, e["versions"])]


def is_triaged(port: Port, version: str) -> bool:
    """Whether a baseline was ever made for this release. An empty one says that none fails."""
    entries = load_baseline(port)
    if not entries:
        return baseline_path(port).exists()
    return bool(for_release(entries, port, version))


def failures_of(entry: KnownFailure) -> list[str]:
    return one_or_more(entry["failure"])


def one_or_more(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def matches(entry: KnownFailure, result: Result, finding: Evidence) -> bool:
    """Whether the entry lists this fault. With no fingerprint it can go only by the summary."""
    names = [(result["clause"], finding["summary"])]
    names += [(former["clause"], former["summary"]) for former in finding.get("former", [])]
    if "fingerprint" in entry:
        is_pinned = finding.get("fingerprint") in one_or_more(entry["fingerprint"])
        return is_pinned and any(clause == entry["clause"] for clause, _ in names)
    return any((entry["clause"], failure) in names for failure in failures_of(entry))


def covers(entry: KnownFailure, cell: CellKey) -> bool:
    fixed_in = cast(Json, entry).get("fixed", [])  # only a release's entry has it: see layers.py
    return (
        fnmatch.fnmatchcase(cell["scenario"], entry["scenario"])
        and not any(fnmatch.fnmatchcase(cell["scenario"], pattern) for pattern in fixed_in)
        and cell["tmux"] in entry.get("tmux", [cell["tmux"]])
        and cell["protocol"] in entry.get("revisions", [cell["protocol"]])
    )


def excuse(results: list[Result], entries: list[KnownFailure]) -> None:
    """Mark as known each fail or warn whose every finding is listed. An error is never excused."""
    for result in results:
        if result["outcome"] not in ("fail", "warn"):
            continue
        matching = [entry for entry in entries if covers(entry, result) and shows(entry, result)]
        if not unlisted_findings(result, matching):
            result["outcome"] = "known"
            result["reason"] = " ".join(dict.fromkeys(entry["reason"] for entry in matching))
            if link := next((entry["link"] for entry in matching if "link" in entry), None):
                result["link"] = link
        elif matching:  # the new faults come first, so that they are what a report shows
            new = unlisted_findings(result, matching)
            listed = [finding for finding in result["findings"] if finding not in new]
            for finding in listed:
                finding["known"] = True
            result["findings"] = new + listed


class ResultIndex:
    """One subject's results, so that an entry need not be tried on each of them."""

    def __init__(self, results: Iterable[Result]) -> None:
        self.by_scenario: dict[str, dict[str, list[Result]]] = {}  # and then by cell
        self._failing: list[Result] = []
        for result in results:
            cells = self.by_scenario.setdefault(result["scenario"], {})
            cells.setdefault(cell_id(result), []).append(result)
            if result.get("findings"):
                self._failing.append(result)

    def covered(self, entry: KnownFailure, scenario: str) -> list[Result]:
        covered = []
        for results in self.by_scenario.get(scenario, {}).values():
            if covers(entry, results[0]):
                covered += results
        return covered

    def all_covered(self, entry: KnownFailure) -> list[Result]:
        names = fnmatch.filter(self.by_scenario, entry["scenario"])
        return [result for name in names for result in self.covered(entry, name)]

    def still_shows(self, entry: KnownFailure) -> bool:
        return any(shows(entry, result) and covers(entry, result) for result in self._failing)


def stale_entries(
    port: Port,
    everything: list[KnownFailure],
    applying: list[KnownFailure],
    results: Iterable[Result],
) -> Iterator[Stale]:
    """`results` are one subject's; `applying` are the entries for its release."""
    index = ResultIndex(results)
    for entry in everything:
        why = unknown_reference(entry, index.by_scenario)
        is_standing = is_pattern(entry["scenario"]) and index.still_shows(entry)
        may_be_stale = entry in applying and not is_standing
        covered = index.all_covered(entry) if may_be_stale else []
        if not why and (clear := cleared_cells(entry, covered)):
            why = f"it no longer fails this way on tmux {clear[0]['tmux']}, {clear[0]['protocol']}"
        if why:
            yield Stale(
                port=port.name,
                file=str(baseline_path(port)),
                scenario=entry["scenario"],
                clause=entry["clause"],
                failure=failures_of(entry)[0],
                why=why,
            )


def unknown_reference(entry: KnownFailure, other_scenarios: Iterable[str] = ()) -> str | None:
    """What the entry names that does not exist, in words."""
    if entry["clause"] not in clauses():
        return f"there is no such clause. {did_you_mean(entry['clause'], clauses())}"
    if entry["scenario"] == "*" or fnmatch.filter(other_scenarios, entry["scenario"]):
        return None
    # In an area that is not ours it may be the user's own, which this run did not load.
    is_ours = entry["scenario"].partition("/")[0] in areas() or "/" not in entry["scenario"]
    if is_ours and not has_scenario(entry["scenario"]):
        return f"there is no such scenario. {did_you_mean(entry['scenario'], all_scenarios())}"
    return None


def areas() -> set[str]:
    """Those of a default run."""
    return {*DEFAULT_AREAS, *(folder.name for folder in SCENARIOS.iterdir())}


def cleared_cells(
    entry: KnownFailure, covered: list[Result], counting: frozenset[Outcome] = frozenset({"pass"})
) -> list[CellKey]:
    """The cells that make an entry stale, from the results of one release that it covers.

    `counting` is the outcomes of the entry's clause that may show the fault to be gone.
    """
    if entry.get("intermittent"):
        return []
    if covered and is_pattern(entry["scenario"]):
        # A pattern stands for one fault that shows here and there, so a whole run clears it, or
        # one of all the scenarios that it was seen in.
        if any(shows(entry, result) for result in covered):
            return []
        ran = {result["scenario"] for result in covered}
        if not ran.issuperset(seen_in(entry)):
            return []
        where_seen = [[r for r in covered if r["scenario"] == name] for name in seen_in(entry)]
        if where_seen and all(is_gone(entry, results) for results in where_seen):
            return list({cell_id(r): r for results in where_seen for r in results}.values())
        if not ran.issuperset(fnmatch.filter(all_scenarios(), entry["scenario"])):
            return []
    cells: dict[str, list[Result]] = defaultdict(list)  # repeats count as one
    for result in covered:
        cells[cell_id(result)].append(result)
    return [results[0] for results in cells.values() if _is_clear(entry, results, counting)]


def is_pattern(scenario: str) -> bool:
    return any(character in scenario for character in "*?[")


def seen_in(entry: KnownFailure) -> list[str]:
    return entry.get("shows_in", [])


def is_gone(entry: KnownFailure, covered: list[Result]) -> bool:
    """Whether a scenario in which the entry was seen has lost it. `covered` are its results.

    A generated scenario judges many calls under one clause, so other known failures may remain.
    """
    if not covered or entry.get("intermittent"):
        return False
    judged = any(result["clause"] == entry["clause"] for result in covered)
    return judged and _is_clear(entry, covered, frozenset({"pass", "known"}))


def shows(entry: KnownFailure, result: Result) -> bool:
    return "findings" in result and any(matches(entry, result, f) for f in result["findings"])


def unlisted_findings(result: Result, entries: list[KnownFailure]) -> list[Evidence]:
    """The result's findings that none of the entries lists."""
    return [
        finding
        for finding in result["findings"]
        if not any(matches(entry, result, finding) for entry in entries)
    ]


def _is_clear(entry: KnownFailure, results: list[Result], counting: frozenset[Outcome]) -> bool:
    """Whether the cell had its chance to fail in this way, and did not."""
    for result in results:
        if result["outcome"] in ("error", "blocked") or shows(entry, result):
            return False
    clause = clauses()[entry["clause"]]
    if clause.level == "note" or not applies(clause, results[0]["protocol"]):
        return False  # it can no longer fail here, which is no news about the port
    if own := {result["outcome"] for result in results if result["clause"] == entry["clause"]}:
        return own <= counting
    return all(result["outcome"] != "unsupported" for result in results)
