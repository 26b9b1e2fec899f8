"""A surface that is being drafted."""

from dataclasses import dataclass, field

from harness.adapt.mappings import without_empty_values
from harness.adapt.search import TRIALS
from harness.contract.operations import operations
from harness.model.adapter import Launch, Surface
from harness.support.files import Json


@dataclass
class Draft:
    """What the drafter has found out. It is written as a new adapter, or as edits to an old one."""

    launch: Launch = field(default_factory=Launch)
    mapped: dict[str, Json] = field(default_factory=dict)
    conventions: Json = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # by operation, the reason
    notes: dict[str, list[str]] = field(default_factory=dict)  # each follows the operation's name
    tools: dict[str, Json] = field(default_factory=dict)  # as tools/list gave them
    trouble: str = ""  # why the drafter did not finish

    def mappings_to_write(self) -> dict[str, Json]:
        """The mappings in the contract's order, without the keys that are empty."""
        mappings = {}
        for name in operations():
            if name in self.mapped:
                mappings[name] = without_empty_values(self.mapped[name])
        return mappings

    def remarks(self, final: Surface | None = None) -> list[str]:
        """What to tell the user about the draft, other than what the `final` surface settles."""
        mapped = set(self.mapped)
        gaps: set[str] = set()
        if final:
            mapped = set(final.operations)
            gaps = set(final.gaps)

        remarks = []
        # If an agent has since mapped more, it has got past the drafter's trouble.
        if self.trouble and mapped <= self.mapped.keys():
            remarks.append(self.trouble)
        for name in TRIALS:
            if name in mapped and name in self.mapped:
                remarks += [f"{name} {note}." for note in self.notes.get(name, ())]
            elif name in self.left_out and name not in mapped | gaps:
                remarks.append(f"{name} is left out: {self.left_out[name]}.")
        return remarks
