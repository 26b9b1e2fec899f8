"""Which port is in the best shape, why, and how sure that is."""

from dataclasses import dataclass

from harness.model.results import WORST_HARM_FIRST
from harness.report.gaps import Gap
from harness.report.releases import Release, leading_releases
from harness.support.text import count

_MOST_TOLD = 3  # ports, or tools of one port, in one answer


@dataclass(frozen=True)
class Score:
    """A release, on the scenarios that every ranked port has a verdict on."""

    release: Release
    faults: int
    harms: tuple[int, ...]  # how many of them have each harm, the worst first
    passed: int


@dataclass(frozen=True)
class Ranking:
    scores: list[Score]  # the best first
    answers: list[tuple[str, str]]  # each question in brief, and its answer


def in_a_list(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def ranking_of(releases: list[Release]) -> Ranking:
    """A port with more tools has more to get wrong, so only what all of them can do counts."""
    ports = [each for each in leading_releases(releases) if each.subject.is_port]
    if len(ports) < 2:
        return Ranking([], [])
    ranked = [each for each in ports if each.is_whole and each.examined]
    common = set.intersection(*(each.examined for each in ranked)) if ranked else set()
    if len(ranked) < 2 or not common:
        whole = f"only {ranked[0].port} ran" if len(ranked) == 1 else "no two ports ran"
        answer = f"This run cannot say: {whole} live and in full, with verdicts to compare."
        return Ranking([], [("Best shape", answer), ("Why not", _not_ranked(ports, ranked))])
    scores = [_score(release, common) for release in ranked]
    scores.sort(key=lambda each: (each.harms, -each.passed))
    answers = [
        ("Best shape", _best(scores)),
        ("Why", _why(scores, len(common))),
        ("How sure", f"{_evidence(scores)} {_not_ranked(ports, ranked)}".strip()),
    ]
    return Ranking(scores, answers)


def _by_harm(score: Score) -> str:
    harms = zip(WORST_HARM_FIRST, score.harms, strict=True)
    counted = [f"{harm} {number}" for harm, number in harms if number]
    return f" ({', '.join(counted)})" if counted else ""


def _score(release: Release, common: set[str]) -> Score:
    harms = []
    for fault in release.faults:
        if fault.record and common.intersection(fault.scenarios):
            harms.append(fault.record.harm)
    passed = sum(release.scenarios[name].outcome == "pass" for name in common)
    return Score(release, len(harms), tuple(map(harms.count, WORST_HARM_FIRST)), passed)


def _best(scores: list[Score]) -> str:
    first = scores[0]
    among = f"of the {len(scores)} ports that ran enough to be ranked"
    level = [each for each in scores if (each.harms, each.passed) == (first.harms, first.passed)]
    if len(level) > 1:
        return f"{in_a_list([each.release.port for each in level])} are level, {among}."
    most = max(scores, key=lambda each: each.passed)
    if most is not first:
        return (
            f"None is clearly ahead, {among}: {first.release.port} has the least harmful faults, "
            f"and {most.release.port} passes the most."
        )
    return f"{first.release.port}, {among}."


def _why(scores: list[Score], compared: int) -> str:
    told = [
        f"{each.release.port} passes {each.passed} and has {count(each.faults, 'fault')}"
        + _by_harm(each)
        for each in scores[:_MOST_TOLD]
    ]
    who = "both" if len(scores) == 2 else "all of them"
    why = f"On the {count(compared, 'scenario')} that {who} can play, {'; '.join(told)}."
    first = scores[0].release
    widest = max((each.release for each in scores), key=lambda each: len(each.examined))
    # What only an old tmux or our adapter kept from a port does not count against it.
    out_of_reach = first.gaps[Gap.OLD_TMUX] + first.gaps[Gap.NOT_MAPPED]
    if len(widest.examined) > len(first.examined) + out_of_reach:
        why += (
            f" But {widest.port} does more: it can play {len(widest.examined)} scenarios, "
            f"and {first.port} {len(first.examined)}."
        )
    return why


def _evidence(scores: list[Score]) -> str:
    ranked = [each.release for each in scores]
    sentences = [_coverage(each) for each in ranked[:_MOST_TOLD] if each.tools]
    if ranked[_MOST_TOLD:]:
        sentences.append("The table leads to the coverage of the others.")
    for each in ranked:
        if each.missed:
            sentences.append(f"{each.port} was not run on {count(each.missed, 'scenario')}.")
    sentences.append("Ports are ranked by their most harmful faults first.")
    for each in ranked:
        if too_new := each.gaps[Gap.OLD_TMUX]:
            sentences.append(f"{each.port} needs a newer tmux for {count(too_new, 'scenario')}.")
    if len({frozenset(each.tmuxes) for each in ranked}) > 1:
        sentences.append("They ran on different versions of tmux.")
    if unjudged := sum(each.shares["unjudged"] for each in ranked):
        sentences.append(f"{count(unjudged, 'scenario')} had no verdict.")
    if untriaged := [each.port for each in ranked if each.subject.untriaged]:
        sentences.append(f"Nobody has confirmed the faults of {in_a_list(untriaged)}.")
    return " ".join(sentences)


def _coverage(release: Release) -> str:
    (tools, listed), (arguments, taken) = release.tool_counts, release.argument_counts
    told = (
        f"For {release.port}, {tools} of {count(listed, 'tool')} and "
        f"{arguments} of {count(taken, 'argument')} were judged"
    )
    unjudged = [name for name, tool in release.tools.items() if tool.status != "judged"]
    if not 0 < len(unjudged) <= _MOST_TOLD:
        return f"{told}."
    reasons: dict[str, list[str]] = {}
    for name in unjudged:
        reasons.setdefault(release.tools[name].reason, []).append(name)
    named = [" or ".join(names) + f" ({why})" * bool(why) for why, names in reasons.items()]
    return f"{told}, but not {', nor '.join(named)}."


def _not_ranked(ports: list[Release], ranked: list[Release]) -> str:
    others = [each for each in ports if each not in ranked]
    recorded = [each for each in others if each.ran and not each.ran_live]
    longest = max((len(each.scenarios) for each in recorded), default=0)
    length = f"at most {longest} scenarios" if longest > 1 else "one scenario"
    groups = {
        "ran only in part": [each for each in others if each.ran_live],
        f"had only a recording of {length}": recorded,
        "did not run": [each for each in others if not each.ran],
    }
    told = []
    for words, group in groups.items():
        if len(group) > 2:
            told.append(f"{len(group)} ports {words}")
        elif group:
            told.append(f"{in_a_list([each.port for each in group])} {words}")
    return f"Too little is known to rank the rest: {'; '.join(told)}." if told else ""
