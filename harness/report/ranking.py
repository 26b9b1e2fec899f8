"""Which port is in the best shape, why, and how sure that is."""

from collections import defaultdict
from dataclasses import dataclass

from harness.model.results import WORST_HARM_FIRST, Harm
from harness.report.gaps import Unjudged
from harness.report.phrases import join_present, join_with_and, with_note
from harness.report.releases import Release, leading_releases
from harness.support.text import count

_MOST_NAMED = 3  # ports, or tools of one port, in one answer


@dataclass(frozen=True)
class PortScore:
    """How a release did on the scenarios that every ranked port has a verdict on."""

    release: Release
    faults_by_harm: dict[Harm, int]  # every harm, the worst first
    passed: int  # scenarios

    @property
    def port(self) -> str:
        return self.release.port

    @property
    def rank(self) -> tuple[int, ...]:
        """Lower is better. One fault of a worse harm outweighs any number of a milder one."""
        return (*self.faults_by_harm.values(), -self.passed)


@dataclass(frozen=True)
class Ranking:
    """The order of a run's ports. Both lists are empty if it has fewer than two."""

    scores: list[PortScore]  # the best first
    answers: list[tuple[str, str]]  # each question in brief, and its answer


def ranking_of(releases: list[Release]) -> Ranking:
    """Rank the ports that ran live and in full."""
    ports = [release for release in leading_releases(releases) if release.subject.is_port]
    if len(ports) < 2:
        return Ranking([], [])
    ranked = [release for release in ports if release.is_whole and release.examined]
    why_not_ranked = _why_not_ranked([release for release in ports if release not in ranked])

    # A port with more tools has more to get wrong, so only what all of them can do counts.
    common: set[str] = set()
    if len(ranked) >= 2:
        common = set.intersection(*(release.examined for release in ranked))
    if not common:
        answers = [("Best shape", f"This run cannot say: {_why_no_ranking(ports)}.")]
        if why_not_ranked:
            answers.append(("Why not", why_not_ranked))
        return Ranking([], answers)

    scores = [_score(release, common) for release in ranked]
    scores.sort(key=lambda score: score.rank)
    answers = [
        ("Best shape", _who_is_best(scores)),
        ("Why", _why_best(scores, len(common))),
        ("How sure", join_present(" ", _how_sure(scores), why_not_ranked)),
    ]
    return Ranking(scores, answers)


def _why_no_ranking(ports: list[Release]) -> str:
    whole = [release for release in ports if release.is_whole and release.ran_live]
    if not whole:
        return "no port ran live and in full"
    if len(whole) == 1:
        return f"only {whole[0].port} ran live and in full"
    who = "both" if len(whole) == 2 else "all of them"
    return f"{_ports_in_words(whole)} ran live and in full, but no scenario has a verdict on {who}"


def _score(release: Release, common: set[str]) -> PortScore:
    faults_by_harm = dict.fromkeys(WORST_HARM_FIRST, 0)
    for fault in release.faults:
        if fault.record and common.intersection(fault.scenarios):
            faults_by_harm[fault.record.harm] += 1
    passed = sum(release.scenarios[name].outcome == "pass" for name in common)
    return PortScore(release, faults_by_harm, passed)


def _who_is_best(scores: list[PortScore]) -> str:
    best = scores[0]
    among = f"of the {len(scores)} ports that ran enough to be ranked"
    tied = [score.port for score in scores if score.rank == best.rank]
    if len(tied) > 1:
        return f"{join_with_and(tied)} are level, {among}."
    passes_most = max(scores, key=lambda score: score.passed)
    if passes_most is not best:
        return (
            f"None is clearly ahead, {among}: {best.port} has the least harmful faults, "
            f"and {passes_most.port} passes the most."
        )
    return f"{best.port}, {among}."


def _why_best(scores: list[PortScore], compared: int) -> str:
    who = "both" if len(scores) == 2 else "all of them"
    figures = "; ".join(map(_score_in_words, scores[:_MOST_NAMED]))
    why = f"On the {count(compared, 'scenario')} that {who} can play, {figures}."

    best = scores[0].release
    widest = max(scores, key=lambda score: len(score.release.examined)).release
    # What only this machine or our adapter kept from a port does not count against it.
    out_of_reach = best.gaps[Unjudged.OLD_TMUX] + best.gaps[Unjudged.NOT_MAPPED]
    out_of_reach += best.gaps[Unjudged.NO_PROGRAM]
    if len(widest.examined) > len(best.examined) + out_of_reach:
        why += (
            f" But {widest.port} does more: it can play {len(widest.examined)} scenarios, "
            f"and {best.port} {len(best.examined)}."
        )
    return why


def _score_in_words(score: PortScore) -> str:
    faults = count(sum(score.faults_by_harm.values()), "fault")
    harms = [f"{harm} {number}" for harm, number in score.faults_by_harm.items() if number]
    return with_note(f"{score.port} passes {score.passed} and has {faults}", ", ".join(harms))


def _how_sure(scores: list[PortScore]) -> str:
    """How much of each port was judged, and all that makes the comparison uneven."""
    ranked = [score.release for score in scores]
    sentences = [_coverage_in_words(each) for each in ranked[:_MOST_NAMED] if each.tools]
    if len(ranked) > _MOST_NAMED:
        sentences.append("The table leads to the coverage of the others.")
    for release in ranked:
        if release.missed:
            sentences.append(f"{release.port} was not run on {count(release.missed, 'scenario')}.")
    sentences.append("Ports are ranked by their most harmful faults first.")
    for release in ranked:
        if too_new := release.gaps[Unjudged.OLD_TMUX]:
            sentences.append(f"{release.port} needs a newer tmux for {count(too_new, 'scenario')}.")
    if any(set(release.tmuxes) != set(ranked[0].tmuxes) for release in ranked):
        sentences.append("They ran on different versions of tmux.")
    if unjudged := sum(release.shares["unjudged"] for release in ranked):
        sentences.append(f"{count(unjudged, 'scenario')} had no verdict.")
    if untriaged := [release.port for release in ranked if release.subject.untriaged]:
        sentences.append(f"Nobody has confirmed the faults of {join_with_and(untriaged)}.")
    return " ".join(sentences)


def _coverage_in_words(release: Release) -> str:
    tools, arguments = release.tool_counts, release.argument_counts
    words = (
        f"For {release.port}, {tools.judged} of {count(tools.listed, 'tool')} and "
        f"{arguments.judged} of {count(arguments.listed, 'argument')} were judged"
    )
    unjudged = tools.listed - tools.judged
    if unjudged == 0 or unjudged > _MOST_NAMED:
        return f"{words}."
    tools_by_reason: dict[str, list[str]] = defaultdict(list)
    for name, tool in release.tools.items():
        if tool.status != "judged":
            tools_by_reason[tool.reason].append(name)
    named = [with_note(" or ".join(names), why) for why, names in tools_by_reason.items()]
    return f"{words}, but not {', nor '.join(named)}."


def _why_not_ranked(releases: list[Release]) -> str:
    """A sentence on the ports that are left out of the ranking, or "" if there are none."""
    if not releases:
        return ""
    unjudged = []
    in_part = []
    recorded = []
    absent = []
    for release in releases:
        if release.ran_live and release.is_whole:
            unjudged.append(release)
        elif release.ran_live:
            in_part.append(release)
        elif release.ran:
            recorded.append(release)
        else:
            absent.append(release)

    parts = []
    if unjudged:
        parts.append(f"{_ports_in_words(unjudged)} had no verdict on any scenario")
    if in_part:
        parts.append(f"{_ports_in_words(in_part)} ran only in part")
    if recorded:
        longest = max(len(release.scenarios) for release in recorded)
        length = f"at most {longest} scenarios" if longest > 1 else "one scenario"
        parts.append(f"{_ports_in_words(recorded)} had only a recording of {length}")
    if absent:
        parts.append(f"{_ports_in_words(absent)} did not run")
    return f"Too little is known to rank the rest: {'; '.join(parts)}."


def _ports_in_words(releases: list[Release]) -> str:
    if len(releases) > 2:
        return f"{len(releases)} ports"
    return join_with_and([release.port for release in releases])
