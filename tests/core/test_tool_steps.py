"""A scenario's step that calls a tool by its own name."""

import pytest

SET = """
title = "t"
world = "plain"

[[steps]]
tool = "{tool}"
arguments = {{ kind = "session", id = "{{{{target.session}}}}", option = "@o", value = "green" }}
expect = {{ {expect} }}
"""
SAME = 'same_as = ["set-option", "-t", "{{target.session}}", "@o", "green"]'
SHOW = 'tmux = ["show-options", "-v", "-t", "{{target.session}}", "@o"]'
CASES = {
    "right": (f'{SAME}, {SHOW}, prints = "green", answer = {{ "$.value" = "green" }}', None),
    "no-effect-given": ("", "give the step `expect.same_as`"),
    "other-effect": (SAME.replace("green", "red"), 'is "green", not "red"'),
    "other-answer": (f'{SAME}, answer = {{ "$.value" = 1 }}', 'answered "green" at $.value, not 1'),
    "no-such-field": (f'{SAME}, answer = {{ "$.no" = 1 }}', "answered [] at $.no"),
    "other-print": (f'{SAME}, {SHOW}, prints = "red"', 'tmux prints "green", not "red"'),
    "lacking": (f'{SAME}, contains = "red"', 'lacks "red"'),
    "holding": (f'{SAME}, lacks = "green"', 'holds "green"'),
    "not-refused": ('outcome = "refusal"', "was not refused"),
    "misspelt": (SAME, "lists no tool set_optoin. Did you mean 'set_option'"),
}


@pytest.fixture(scope="module")
def done(conform_once, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenarios") / "mine"
    folder.mkdir()
    for name, (expect, _) in CASES.items():
        tool = "set_optoin" if name == "misspelt" else "set_option"
        (folder / f"{name}.toml").write_text(SET.format(tool=tool, expect=expect))
    return conform_once("run", "reference", "--scenario", folder, "--jobs", 1)


@pytest.mark.parametrize("name", CASES)
def test_each_expectation_is_judged(done, name):
    results = [each for each in done.run["results"] if each["scenario"] == f"mine/{name}"]
    (result,) = [each for each in results if each["clause"] == "tool.expected"]
    if said := CASES[name][1]:
        assert result["outcome"] == "fail"
        assert said in result["findings"][0]["summary"]
    else:
        assert {each["outcome"] for each in results} == {"pass"}


def test_the_tool_counts_as_judged_and_other_arguments_say_why_not(done):
    (coverage,) = done.run["coverage"].values()
    assert coverage["tools"]["set_option"]["status"] == "judged"
    assert "in no call of this run" in coverage["tools"]["split"]["reasons"]["percent"]


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("args = {}", "Call it `arguments`"),
        ("expect = { answer = { value = 1 } }", 'Write "$.value"'),
        ('expect = { answer = { "$[" = 1 } }', "is not JSONPath"),
        ('expect = { prints = "x" }', "tmux"),
    ],
)
def test_a_slip_is_named_with_its_place(conform, step, said):
    (conform.folder / "s.toml").write_text(f'title = "t"\n[[steps]]\ntool = "overview"\n{step}\n')
    done = conform("run", "reference", "--scenario", "s.toml")
    assert done.status == 2
    assert "s.toml: steps[0]" in done.stderr
    assert said in done.stderr
