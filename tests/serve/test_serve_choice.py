"""The one function that chooses between a drawing and a table, and mutants of it."""

import inspect

import pytest
from mcp_types import ClientCapabilities

from harness.serve import facts, views

UI, APP = "io.modelcontextprotocol/ui", "text/html;profile=mcp-app"
CASES = [
    ({UI: {"mimeTypes": ["image/png", APP]}}, "<svg/>", True),
    ({UI: {"mimeTypes": [APP]}}, None, False),
    ({UI: {"mimeTypes": ["text/html"]}}, "<svg/>", False),
    ({UI: {"mimeTypes": APP}}, "<svg/>", False),
    ({UI: {}}, "<svg/>", False),
    ({"com.example/ui": {"mimeTypes": [APP]}}, "<svg/>", False),
    (None, "<svg/>", False),
]


def wrong_choices():
    wrong = []
    for extensions, drawing, wanted in CASES:
        answer = views.ToolAnswer(facts.MatrixFacts(), "Said.", "| a |", views.MATRIX, drawing)
        content = views.present(answer, ClientCapabilities(extensions=extensions)).content
        drawn = any(block.type == "resource" for block in content)
        if (drawn, "| a |" in content[0].text) != (wanted, not wanted):
            wrong.append((extensions, drawing))
    return wrong


def test_the_choice_is_right():
    assert wrong_choices() == []


@pytest.mark.parametrize(
    "dropped",
    [" and APP_MIME_TYPE in kinds", " and drawing is not None", "isinstance(kinds, list) and "],
)
def test_a_mutant_of_the_choice_is_caught(monkeypatch, dropped):
    source = inspect.getsource(views.gets_drawing)
    assert dropped in source
    names = dict(vars(views))
    exec(source.replace(dropped, "kinds is not None and " * dropped.endswith(" ")), names)
    monkeypatch.setattr(views, "gets_drawing", names["gets_drawing"])
    assert wrong_choices()
