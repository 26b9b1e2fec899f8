"""The words with which a run's cells are counted."""

from harness.model.run import Cell
from harness.report.counts import meanings_of_words


def cell(outcome, **fields):
    names = dict.fromkeys(("id", "port", "version", "tmux", "protocol", "scenario"), "x")
    return Cell(**names, subject="x", title="x", rerun=[], outcome=outcome, **{"gaps": 0, **fields})


def test_only_the_unusual_words_that_a_tally_has_are_explained():
    assert meanings_of_words([cell("pass"), cell("fail")]) == ""
    said = meanings_of_words([cell("pass", gaps=1), cell("unsupported", limits=1)])
    assert said.startswith("In part: some checks could not be made. Limited: ")
    assert "Unsupported" not in said
