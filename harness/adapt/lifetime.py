"""Find out whether a server needs tmux to be running, and whether it survives a new one."""

from harness.adapt.lab import Lab
from harness.adapt.mappings import Proposal, proposal_in
from harness.adapt.trials.common import Rejected, accepted, ask


def holds_its_tmux(lab: Lab) -> bool:
    """Whether a server that has worked with one tmux fails with the next on the same socket."""
    mapping = lab.mapped.get("list_panes") or lab.mapped.get("list_sessions")
    if mapping is None:
        return False
    listing = proposal_in(mapping)
    lab.arrange()
    if not _lists_the_target(lab, listing):
        return False
    lab.sandbox.driver.stop_tmux()
    lab.start_tmux()
    lab.arrange()
    if _lists_the_target(lab, listing):
        return False
    # One failure may only be how it learns of the change, which the contract judges.
    return not _lists_the_target(lab, listing)


def _lists_the_target(lab: Lab, listing: Proposal) -> bool:
    reply = ask(lab, listing)
    if reply.refusal:
        return False
    text = str(reply.result)
    return lab.target.pane in text or lab.target.session_name in text


def borrows_tmux(lab: Lab) -> bool:
    """Whether a server that has worked beside a running tmux fails when it starts with none."""
    lab.stop_server()
    lab.sandbox.driver.stop_tmux()
    lab.read_state()
    if lab.start_server().tools is None:
        return True
    try:
        if creating := lab.mapped.get("create_session"):
            accepted(lab.call(proposal_in(creating), {"name": "zq-made"}))
        lab.start_tmux()
        lab.arrange()
        for name in ("list_panes", "list_sessions"):
            if name in lab.mapped:
                accepted(ask(lab, proposal_in(lab.mapped[name])))
    except Rejected:
        return True
    return False
