"""The words for a part of tmux, and for a change to it."""

from harness.evidence.facts import EXISTS, REMOVED, TMUX, TmuxDifference
from harness.model.tmux import TMUX_ID, entity_of


def thing_in_words(difference: TmuxDifference) -> str:
    if difference.owner != TMUX:
        owner = f"{entity_of(difference.owner)} {difference.owner}"
        if difference.aspect == EXISTS:
            return owner
        return f"the {difference.aspect} of {owner}"
    if difference.aspect.startswith("buffer number"):  # the number is only its place in a list
        return "an unnamed buffer"
    if difference.aspect.startswith("buffer"):
        return f"the {difference.aspect}"
    return f"tmux's {difference.aspect}"


def change_in_words(difference: TmuxDifference) -> str:
    thing = thing_in_words(difference)
    if difference.aspect == EXISTS:
        if not TMUX_ID.fullmatch(difference.owner):  # only the twin has it, so it has no id
            return f"no {entity_of(difference.owner)} was made"
        if difference.was_asked:
            return f"{thing} is still there"
        return f"{thing} appeared" if difference.actual else f"{thing} disappeared"
    if difference.was_asked and not difference.was_changed:
        return f"{thing} did not change"
    if difference.actual in (None, REMOVED):
        return f"{thing} was removed"
    if difference.expected is None:
        return f"{thing} was set"
    return f"{thing} changed"
