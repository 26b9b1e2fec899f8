"""Two cells never share a recording's file."""

import pytest

from harness.runs.file_names import RecordingNames

SUBJECT = "py@1/tmux-3.6a/2025-11-25"
CASES = """title = "Cases with like names"
[cases]
"a b" = { wanted = "never there" }
"a;b" = { wanted = "$" }
"a;b#2" = { wanted = "never there" }
LONG = { wanted = "$" }
[[steps]]
tmux = ["new-session", "-d", "-s", "work"]
as = "work"
[[steps]]
op = "capture"
args = { pane = "work" }
expect = { contains = "{{wanted}}" }
""".replace("LONG", "x" * 300)


@pytest.mark.parametrize(
    ("first", "second"),
    [("x/a b", "x/a;b"), ("x/a_b", "x_a/b"), ("x/a_b", "x/A_B"), ("x/a_b", "x/a/b")],
)
def test_the_first_keeps_the_usual_name_and_the_second_gets_another(tmp_path, first, second):
    names = RecordingNames(tmp_path)
    usual, other = names.take(f"{SUBJECT}/{first}"), names.take(f"{SUBJECT}/{second}")
    assert usual == "recordings/py@1_tmux-3.6a/2025-11-25_x_a_b.json.gz"
    assert other.lower().startswith("recordings/py@1_tmux-3.6a/2025-11-25_x_a_b~")


def test_a_name_that_a_file_has_is_not_taken(tmp_path):
    usual = tmp_path / RecordingNames(tmp_path).take(f"{SUBJECT}/x/a")
    usual.parent.mkdir(parents=True)
    usual.write_text("mine")
    assert not (tmp_path / RecordingNames(tmp_path).take(f"{SUBJECT}/x/a")).exists()


@pytest.mark.long
def test_cells_with_like_names_keep_their_verdicts_when_judged_and_merged(conform, tmp_path):
    (tmp_path / "like.toml").write_text(CASES)
    chosen = ("--scenario", "like.toml", "--repeat", 2, "--jobs", 1, "--isolation", "none")
    ran = conform("run", "reference", *chosen, "--out", "ran")
    outcomes = {cell["id"]: cell["outcome"] for cell in ran.run["cells"]}
    assert sorted(outcomes.values()) == ["fail"] * 4 + ["pass"] * 4
    merged = conform("merge", "ran", "--out", "merged")
    for done in (ran, merged, conform("judge", "merged", "--out", "judged")):
        assert {cell["id"]: cell["outcome"] for cell in done.run["cells"]} == outcomes
        assert len(list(done.folder.glob("recordings/*/*"))) == 8
