"""Bring a known.toml in line with a run, touching only the entries that have to change."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import cast

import tomlkit

from harness.baseline import matching as baseline
from harness.baseline.layers import Baseline, fixed_entries, release_file
from harness.contract.clauses import clauses
from harness.model.ports import DEFAULT_TMUX, Port
from harness.model.recording import REVISIONS
from harness.model.results import (
    DRAFT_REASON,
    EXAMINED,
    KnownFailure,
    Result,
    cell_id,
    is_generated,
)
from harness.support.errors import InvalidFile
from harness.support.files import Json, read_text
from harness.support.versions import release_order, tmux_order

_HEADER = re.compile(r"^(?=[ \t]*\[\[\s*(?:known|fixed)\s*\]\])", re.M)
_FIX = re.compile(r"\s*\[\[\s*fixed")
_TRAILING_COMMENTS = re.compile(r"(?:^[ \t]*(?:#.*)?\n)*\Z", re.M)
_MOST_SCENARIOS_NAMED = 10
_KEYS_OF_A_FIX = ("scenario", "clause", "failure", "fingerprint")


@dataclass
class Edit:
    text: str = ""
    added: list[KnownFailure] = field(default_factory=list)
    narrowed: list[KnownFailure] = field(default_factory=list)
    removed: list[KnownFailure] = field(default_factory=list)
    fixed: list[Json] = field(default_factory=list)


def revise(port: Port, results: list[Result], reason: str = "", pin: bool = False) -> Edit:
    """`results` are the port's own, from a run with or without its baseline."""
    path, entries = baseline.baseline_path(port), baseline.load_baseline(port)
    text = read_text(path) if path.exists() else "format = 1\n"
    head, *blocks = _HEADER.split(text if text.endswith("\n") else text + "\n")
    if sum(not _FIX.match(block) for block in blocks) != len(entries):
        raise InvalidFile(
            f"{path}: its entries cannot be told apart.", "Start each with [[known]]."
        )
    edit = Edit(head)
    kept: list[KnownFailure] = []
    waiting = iter(entries)
    for block in blocks:
        if _FIX.match(block):
            edit.text += block
            continue
        entry = next(waiting)
        limits = _limits_that_hold(port, entry, results)
        if limits is None:
            edit.removed.append(entry)
            # These comments stand above the next entry, or end the file.
            trailing = _TRAILING_COMMENTS.search(block)
            edit.text += trailing[0].lstrip("\n") if trailing else ""
            continue
        if pin:
            limits |= _pins(entry, results) | _sightings(entry, results)
        kept.append(cast(KnownFailure, {**entry, **limits}))
        if limits:
            edit.narrowed.append(kept[-1])
        edit.text += _with_keys(block, limits) if limits else block
    for version in dict.fromkeys(result["version"] for result in results):
        of_release = [result for result in results if result["version"] == version]
        inherited = _inherited(port, version)
        excusing = [*baseline.for_release(kept, port, version), *inherited.get("entries", [])]
        edit.added += _drafts(port, of_release, excusing, reason)
        for found in fixed_entries(port.name, inherited, of_release):
            fix = {key: value for key, value in found.items() if key in _KEYS_OF_A_FIX}
            if fix not in edit.fixed:
                edit.fixed.append(fix)
    tables = [{"fixed": [_styled(cast(KnownFailure, fix))]} for fix in edit.fixed]
    tables += [{"known": [_styled(entry)]} for entry in edit.added]
    for table in tables:
        edit.text = edit.text.rstrip("\n") + "\n\n" + tomlkit.dumps(table)
    return edit


def _is_authors_file(port: Port) -> bool:
    """Whether it lies over a release's file. Then it describes a checkout, at any version."""
    return release_file(port) not in (None, baseline.baseline_path(port))


def _inherited(port: Port, version: str) -> Json:
    return (Baseline.of(port, version).inherited or {}) if _is_authors_file(port) else {}


def _limits_that_hold(port: Port, entry: KnownFailure, results: list[Result]) -> Json | None:
    """The keys to set so that the entry is not stale; None if nothing is left of it."""
    if baseline.unknown_reference(entry, (result["scenario"] for result in results)):
        return None
    versions = dict.fromkeys(result["version"] for result in results)
    limits: Json = {}
    for version in versions:
        if not baseline.for_release([entry], port, version):
            continue
        mine = [r for r in results if r["version"] == version and baseline.covers(entry, r)]
        # A cell that now fails in another way counts too, since that gets a draft of its own.
        clear = []
        for tmux in dict.fromkeys(result["tmux"] for result in mine):
            on_this_tmux = [result for result in mine if result["tmux"] == tmux]
            clear += baseline.cleared_cells(entry, on_this_tmux, EXAMINED)
        if not clear:
            continue
        showing = [result for result in mine if baseline.shows(entry, result)]
        tmuxes = set(entry.get("tmux", [DEFAULT_TMUX])) | {result["tmux"] for result in showing}
        tmuxes -= {cell["tmux"] for cell in clear}
        revisions = {result["protocol"] for result in showing} - {
            cell["protocol"] for cell in clear
        }
        only_this = entry.get("versions") == f"=={version}" or not release_order(version)
        only_this = only_this or _is_authors_file(port)
        if revisions:
            limits["revisions"] = sorted(revisions)
        elif tmuxes:
            limits["tmux"] = sorted(tmuxes, key=tmux_order)
        elif only_this or release_order(version) == release_order(port.version):
            return None
        else:
            earlier = limits.get("versions", entry.get("versions"))
            limits["versions"] = ",".join(filter(None, [earlier, f"!={release_order(version)}"]))
    return limits


def _with_keys(block: str, keys: Json) -> str:
    trailing = _TRAILING_COMMENTS.search(block)
    end = trailing.start() if trailing else len(block)
    document = tomlkit.parse(block[:end])
    document["known"][0].update(keys)
    return tomlkit.dumps(document) + block[end:]


def _drafts(
    port: Port, results: list[Result], entries: list[KnownFailure], reason: str
) -> list[KnownFailure]:
    """Entries for one release's failures that `entries` do not excuse."""
    drafts = _drafts_by_operation(port, results, entries, reason)
    entries = [*entries, *drafts]
    unexcused: dict[tuple[str, tuple[tuple[str, str], ...]], list[Result]] = defaultdict(list)
    for result in results:
        if result["outcome"] in ("fail", "warn", "known"):
            covering = [entry for entry in entries if baseline.covers(entry, result)]
            if new := baseline.unlisted_findings(result, covering):
                faults = tuple((each["summary"], each.get("fingerprint", "")) for each in new)
                unexcused[result["clause"], faults].append(result)
    for (clause, faults), failing in unexcused.items():
        failures = list(dict.fromkeys(summary for summary, _ in faults))
        # A run of an older release has no fingerprints.
        fingerprints = [fingerprint for _, fingerprint in faults if fingerprint]
        scenarios = list(dict.fromkeys(result["scenario"] for result in failing))
        if len(scenarios) > _MOST_SCENARIOS_NAMED and clauses()[clause].passive:
            scenarios = ["*"]
        for scenario in scenarios:
            entry = cast(KnownFailure, {"scenario": scenario, "clause": clause})
            entry["failure"] = _bare_if_one(failures)
            if fingerprints:
                entry["fingerprint"] = _bare_if_one(fingerprints)
            entry["reason"] = reason or f"{DRAFT_REASON}. {clauses()[clause].text}"
            drafts.append(cast(KnownFailure, {**entry, **_scope(port, entry, results)}))
    return drafts


def _drafts_by_operation(
    port: Port, results: list[Result], entries: list[KnownFailure], reason: str
) -> list[KnownFailure]:
    """A fault shows in many generated cells, so there an entry is for one clause and operation."""
    generated = list(filter(is_generated, results))
    faults: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for result in generated:
        if result["outcome"] in ("fail", "warn", "known"):
            covering = [entry for entry in entries if baseline.covers(entry, result)]
            for finding in baseline.unlisted_findings(result, covering):
                cause = result["clause"], finding.get("operation", "")
                faults[cause][finding["fingerprint"]] = finding["summary"]
    drafts = []
    for (clause, _), summaries in faults.items():
        entry = cast(KnownFailure, {"scenario": "*", "clause": clause})
        entry["failure"] = _bare_if_one(list(dict.fromkeys(summaries.values())))
        entry["fingerprint"] = _bare_if_one(list(summaries))
        entry["reason"] = reason or f"{DRAFT_REASON}. {clauses()[clause].text}"
        drafts.append(cast(KnownFailure, {**entry, **_scope(port, entry, generated)}))
    return drafts


def _bare_if_one(values: list[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else values


def _pins(entry: KnownFailure, results: list[Result]) -> Json:
    """The fingerprints of what an entry with none excuses in this run."""
    if "fingerprint" in entry:
        return {}
    seen: dict[str, str] = {}
    for result in results:
        for finding in result.get("findings", []) if baseline.covers(entry, result) else []:
            if "fingerprint" in finding and baseline.matches(entry, result, finding):
                seen[finding["fingerprint"]] = finding["summary"]
    # Pinning only some of its failures would drop the rest.
    if len(set(seen.values())) < len(baseline.failures_of(entry)):
        return {}
    return {"fingerprint": _bare_if_one(list(seen))}


def _scope(port: Port, entry: KnownFailure, results: list[Result]) -> Json:
    """Limit a new entry to where it showed, as far as the run can tell."""
    played = [result for result in results if result["outcome"] != "unsupported"]
    covered = [result for result in played if baseline.covers(entry, result)]
    showing = [result for result in covered if baseline.shows(entry, result)]
    scope: Json = {}
    order = release_order(covered[0]["version"])
    if order and not _is_authors_file(port):
        # A fault of the current release is expected of later ones, until a run shows it gone.
        scope["versions"] = f"{'>=' if order == release_order(port.version) else '=='}{order}"
    tmuxes = {result["tmux"] for result in showing}
    revisions = {result["protocol"] for result in showing}
    if tmuxes != {result["tmux"] for result in covered} or DEFAULT_TMUX not in tmuxes:
        scope["tmux"] = sorted(tmuxes, key=tmux_order)
    if revisions != {result["protocol"] for result in covered}:
        scope["revisions"] = [revision for revision in REVISIONS if revision in revisions]
    failed_in = {result["cell"] for result in showing}
    failed_once = {cell_id(result) for result in showing}  # whichever repeat it was
    for result in covered:
        if cell_id(result) in failed_once and result["cell"] not in failed_in:
            scope["intermittent"] = True
    return scope | _sightings(entry, results)


def _sightings(entry: KnownFailure, results: list[Result]) -> Json:
    """For a pattern, the scenarios that show it, so that a run of one can tell that it is fixed."""
    if not baseline.is_pattern(entry["scenario"]):
        return {}
    ran = {result["scenario"] for result in results if baseline.covers(entry, result)}
    names = set(baseline.seen_in(entry)) - ran
    for result in results:
        if baseline.covers(entry, result) and baseline.shows(entry, result):
            names.add(result["scenario"])
    return {"shows_in": sorted(names)} if names != set(baseline.seen_in(entry)) else {}


def _styled(entry: KnownFailure) -> Json:
    """Summaries are full of quotes, which a literal string shows without backslashes."""

    def spelt(text: str) -> object:
        return tomlkit.string(text, literal='"' in text and "'" not in text)

    failures = [spelt(failure) for failure in baseline.failures_of(entry)]
    several = tomlkit.array()
    several.extend(failures)
    return {**entry, "failure": failures[0] if len(failures) == 1 else several.multiline(True)}
