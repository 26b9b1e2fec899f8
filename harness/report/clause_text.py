"""A clause, as reports quote it."""

from msgspec.structs import replace

from harness.model.recording import MODERN_REVISION, REVISIONS
from harness.model.results import Result
from harness.model.run import Run, StoredClause
from harness.report.links import web_link

_AUTHORITIES = {
    "mcp": "the MCP specification",
    "tmux": "tmux itself",
    "declaration": "the port's own declaration",
    "convention": "convention among the ports",
    "harness": "the harness's own conditions",
}
_TMUX_MANUAL = "https://man.openbsd.org/tmux.1"


def clause_of(run: Run, result: Result) -> StoredClause:
    """The result's clause, ready to quote, as the contract had it when the run was judged."""
    return clause_for_revision(run.clauses[result.clause], result.protocol)


def clause_for_revision(clause: StoredClause, revision: str) -> StoredClause:
    """The clause, with its authority in words and its link for that revision of MCP."""
    authority = _AUTHORITIES.get(clause.authority, clause.authority)
    return replace(clause, link=web_link(_link_for(clause, revision)), authority=authority)


def _link_for(clause: StoredClause, revision: str) -> str:
    link = clause.link
    # The first and the newest revisions of MCP have some passages on other pages.
    if revision == MODERN_REVISION and clause.modern_link:
        link = clause.modern_link
    elif revision == REVISIONS[0] and clause.first_link:
        link = clause.first_link
    if not link and clause.authority == "tmux":
        return _TMUX_MANUAL
    return link.replace("{revision}", revision)
