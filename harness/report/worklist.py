"""A release's faults as a list to work through. The terminal, summary.md and the page share it."""

from dataclasses import dataclass

from harness.model.results import DRAFT_REASON, Harm, Owner
from harness.model.run import FaultProgress
from harness.report.faults import Fault, title_of
from harness.report.phrases import first_few
from harness.report.rerun import is_intermittent_exploration
from harness.support.text import count

HARMS: dict[Harm, str] = {
    "damages": "It runs, types or destroys something other than what was asked.",
    "misleads": "It gives a wrong answer or has a wrong effect, and reports success.",
    "refuses": "Valid work fails, and the server says so.",
    "protocol": "It is only about the form of the protocol, or about tidiness.",
}
OWNERS: dict[Owner, str] = {
    "server": "the server's",
    "library": "the library's",
    "sdk": "the MCP SDK's",
    "tmux": "tmux's",
    "adapter": "the adapter's",
    "unknown": "no known owner",
}
_MOST_SCENARIOS_NAMED = 3


@dataclass(frozen=True)
class WorklistSection:
    """The faults that stand under one heading."""

    id: str  # the page links to it by this
    heading: str
    faults: list[Fault]
    is_known: bool = False  # then each fault takes one line
    note: str = ""


@dataclass(frozen=True)
class WorklistItem:
    """What the list says of one fault."""

    harm: Harm
    title: str
    scope: str
    lines: list[str]  # its example, and then what to do or where to look


def sections_of(faults: list[Fault]) -> list[WorklistSection]:
    """Sort one release's faults under their headings. An empty section is left out."""
    new = WorklistSection("new", "New faults, worst first", [])
    of_adapter = WorklistSection(
        "adapter",
        "New faults that may be the adapter's",
        [],
        note="Their mappings were written from source, and have never been seen to work.",
    )
    of_sdk = WorklistSection("sdk", "New faults that are probably the MCP SDK's", [])
    known = WorklistSection("listed", "Known faults", [], is_known=True)
    known_of_sdk = WorklistSection("listed-sdk", "Known faults of the MCP SDK", [], is_known=True)
    for fault in faults:
        if fault.record is None:  # an error is no fault of the port's
            continue
        owner = fault.record.owner
        if fault.outcome == "known":
            section = known_of_sdk if owner == "sdk" else known
        elif owner == "sdk":
            section = of_sdk
        elif owner == "adapter":
            section = of_adapter
        else:
            section = new
        section.faults.append(fault)
    return [each for each in (new, of_adapter, of_sdk, known, known_of_sdk) if each.faults]


def item_of(fault: Fault) -> WorklistItem:
    record = fault.record
    assert record, "an error is in no worklist"
    lines = []
    if record.trap:  # then the title is the trap's, and the example is not yet told
        lines.append(_as_sentence(title_of(fault.result)))
        lines.append(record.remedy)
    else:
        lines.append(record.pattern)
    if cause := cause_of(fault):
        lines.append(cause)
    if record.returned:
        lines.append("The baseline has this as mended, and it has come back.")
    if doubt := doubt_of(fault):
        lines.append(doubt)
    return WorklistItem(record.harm, fault.title, scope_of(fault), lines)


def scope_of(fault: Fault) -> str:
    """How far the fault reaches, and whose it is."""
    record = fault.record
    assert record
    parts = []
    if len(record.tools) > 1:
        parts.append(count(len(record.tools), "tool"))
    parts.append(count(len(fault.scenarios), "scenario"))
    if fault.outcome == "warn":
        parts.append("a warning")
    if record.owner != "unknown":
        parts.append(owner_of(fault))
    return ", ".join(parts)


def owner_of(fault: Fault) -> str:
    assert fault.record
    owner = OWNERS[fault.record.owner]
    if fault.record.owner_is_guess and fault.record.owner != "unknown":
        return f"probably {owner}"
    return owner


def cause_of(fault: Fault) -> str:
    """The cause that the port's baseline gives, or "". A draft's stand-in explains nothing."""
    reason = fault.record.reason if fault.record else ""
    return "" if reason.startswith(DRAFT_REASON) else reason


def doubt_of(fault: Fault) -> str:
    """What a reader must know before trying to see its best example again."""
    finding = fault.evidence
    if (finding and finding.intermittent) or fault.result.intermittent:
        return "It was seen once, and did not come back when the cell was played again."
    if is_intermittent_exploration(fault.cells[0]):
        return "It was seen once, and did not come back when its steps were played again."
    if served := fault.result.served_before:
        return f"It shows only on a server that has served {_some_of(served)}."
    return ""


def progress_in_words(progress: FaultProgress) -> str:
    parts = [f"mended in {progress.mended} of {count(progress.places, 'place')}"]
    if progress.still_in:
        parts.append(f"still in {_some_of(progress.still_in)}")
    if progress.changed_in:
        parts.append(f"fails in another way in {_some_of(progress.changed_in)}")
    if progress.not_run:
        parts.append(f"{progress.not_run} not run")
    if progress.needs_tmux:
        parts.append(f"some show only on tmux {', '.join(progress.needs_tmux)}")
    return "; ".join(parts)


def _some_of(scenarios: list[str]) -> str:
    return first_few(scenarios, _MOST_SCENARIOS_NAMED, "other scenario")


def _as_sentence(text: str) -> str:
    return text if text.endswith((".", "…")) else f"{text}."
