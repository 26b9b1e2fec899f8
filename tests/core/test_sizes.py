"""The sizes that hosts cut off: a warning just past each limit, and the figure when it fits."""

import pytest

from harness.contract.host_limits import host_limits
from harness.judge import judge
from harness.mutants.base import Editor
from harness.mutants.mcp.editing import CATALOG, result

LARGE = "reply/large"


@pytest.fixture(scope="module")
def good(conform_once):
    scenarios = ("--scenario", CATALOG, "--scenario", LARGE)
    return conform_once("run", "reference", *scenarios, "--protocol", "2025-11-25")


def verdict_on(clause, edit):
    (found,) = [each for each in judge(edit.recording) if each.clause == clause]
    return found


def with_instructions(good, length):
    edit = Editor(good.recording(CATALOG))
    with result(edit, "opening", "initialize") as hello:
        hello["instructions"] = "é" * length
    return verdict_on("size.instructions", edit)


def test_every_limit_has_a_public_source():
    assert host_limits().keys() == {"instructions", "description", "tools", "reply"}
    for limits in host_limits().values():
        assert all(limit.source.startswith("https://") for limit in limits)


def test_sizes_that_fit_are_reported(good):
    reasons = {each["clause"]: each.get("reason") for each in good.having("pass")}
    assert "the longest description is" in reasons["size.description"]
    assert "characters of JSON" in reasons["size.tools"]
    assert "capture replied with 1" in reasons["size.reply"]


def test_instructions_are_counted_in_characters_up_to_the_limit(good):
    assert with_instructions(good, 4096).outcome == "pass"
    too_long = with_instructions(good, 4097)
    assert too_long.outcome == "warn"
    assert "https://code.claude.com/" in too_long.findings[0].summary


def test_the_limit_of_an_older_host_is_only_noted(good):
    assert "only 2,048" not in with_instructions(good, 2048).reason
    noted = with_instructions(good, 2049)
    assert noted.outcome == "pass"
    assert "2,049 characters" in noted.reason
    assert "only 2,048" in noted.reason


@pytest.mark.parametrize(
    ("declared", "times", "outcome"),
    [(200_000, 1, "pass"), (100_000, 1, "warn"), ("200000", 1, "warn"), (10**9, 4, "warn")],
    ids=["enough", "too little", "no number", "past the ceiling"],
)
def test_a_tool_may_raise_the_limit_on_its_replies(good, declared, times, outcome):
    edit = Editor(good.recording(LARGE))
    with result(edit, "opening", "tools/list") as page:
        for tool in page["tools"]:
            tool["_meta"]["anthropic/maxResultSizeChars"] = declared
    with edit.payload("capture_history") as payload:
        payload["text"] *= times
    assert verdict_on("size.reply", edit).outcome == outcome
