"""A mapping whose target is given in another way than by its id."""

import pytest

from harness.adapters.addresses import readdressed, why_unaddressable
from harness.adapters.ports import find_port

SURFACE = find_port("py").surfaces[-1]
BY_INDEX = {"window_index": "{window.index|text}"}


@pytest.mark.parametrize(
    ("ways", "arguments"),
    [
        (["window"], {"window_id": "{window.id}"}),
        (["session", "name"], {"session_name": "{session.name}"}),
        (["window", "index"], {"session_id": "{session.id}", **BY_INDEX}),
        (["window", "index", "name"], {"session_name": "{session.name}", **BY_INDEX}),
        (["socket"], {"pane_id": "{pane.id}", "socket_name": "s"}),
    ],
)
def test_ways_are_applied_in_turn(ways, arguments):
    mapping = SURFACE.operations["capture"]
    assert readdressed(mapping, SURFACE, ways, "s").calls[0].arguments == arguments
    assert mapping.calls[0].arguments == {"pane_id": "{pane.id}"}


def test_a_way_that_is_not_declared_is_not_tried():
    assert why_unaddressable(SURFACE, "capture", ["window"]) == ""
    assert "takes no target by window" in why_unaddressable(SURFACE, "kill_pane", ["window"])
    assert "declares no way" in why_unaddressable(find_port("rs").surfaces[-1], "split", ["index"])
