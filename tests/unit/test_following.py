"""What a server may give when it says that it lost its place in a pane."""

import pytest

from harness.operations.history import has_newest_lines

NEW = ["row 1", "row 2", "row 3"]


@pytest.mark.parametrize("got", [["old", *NEW], NEW, NEW[-1:]])
def test_the_screen_or_its_last_lines_have_the_newest(got):
    assert has_newest_lines(got, NEW)


@pytest.mark.parametrize("got", [[], ["old"], NEW[:2], ["row 1", "row 3"]])
def test_other_text_does_not(got):
    assert not has_newest_lines(got, NEW)
