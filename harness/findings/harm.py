"""How bad a finding is for an agent that meets it. It follows from the kind and the operation."""

from harness.contract.clauses import clauses
from harness.contract.operations import operations
from harness.model.keys import Key
from harness.model.results import WORST_HARM_FIRST, Harm

_BY_KIND: dict[str, Harm] = {
    "wrong-target": "damages",
    "side-effect": "damages",
    "altered": "misleads",
    "not-done": "misleads",
    "not-refused": "misleads",
    "wrong-answer": "misleads",
    "left-behind": "misleads",
    "early": "misleads",
    "refused": "refuses",
    "no-reply": "refuses",
    "late": "protocol",
    "malformed": "protocol",
}


def harm_of(key: Key) -> Harm:
    clause = clauses().get(key.clause)
    if clause and key.kind in clause.harm:
        return clause.harm[key.kind]
    if clause and (clause.is_of_the_protocol or clause.level != "must"):
        return "protocol"
    operation = operations().get(key.operation)
    # Other keys than were asked for are typed, or what should have been spared is destroyed.
    if operation and key.kind == "altered" and operation.kind in ("input", "remove"):
        return "damages"
    if operation and key.kind == "not-refused" and operation.kind == "remove":
        return "damages"
    if key.kind == "wrong-target" and operation and operation.kind == "read":
        return "misleads"
    # A run of release 0.1.0 has no kinds.
    return _BY_KIND.get(key.kind, "refuses" if key.clause == "call.accepted" else "misleads")


def rank_of(harm: Harm) -> int:
    """0 for the worst."""
    return WORST_HARM_FIRST.index(harm)
