"""Our output replaces only what we wrote."""

import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.long

RELEASED = Path(__file__).parents[1] / "fixtures/released/56170a8"
ONE_CELL = ("run", "reference", "--scenario", "effect/keys")
WRITERS = {
    "run": ONE_CELL,
    "judge": ("judge", RELEASED / "run"),
    "merge": ("merge", RELEASED / "shard-1", RELEASED / "shard-2"),
    "report": ("report", RELEASED / "run"),
}


def contents(folder):
    return {
        path: path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def write(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("out", ["site", "link"])
def test_a_file_of_the_users_is_named_and_nothing_is_touched(conform, tmp_path, command, out):
    write(tmp_path / "site/index.html")
    write(tmp_path / "site/badges/logo.svg")
    (tmp_path / "link").symlink_to("site")
    before = contents(tmp_path)
    done = conform(*WRITERS[command], "--out", out)
    assert (done.status, contents(tmp_path)) == (2, before)
    assert f"{out}/index.html is in the way" in done.stderr


@pytest.mark.parametrize(
    "name",
    [
        *("run.json", "junit.xml", "summary.md", "badges", "badges/example.svg", "recordings"),
        "conform-checksums.txt",
        "recordings/example@1_tmux-3.6a/2025-11-25_effect_keys.json.gz",
    ],
)
@pytest.mark.parametrize("as_link", [False, True])
def test_each_place_that_a_run_writes_is_guarded(conform, tmp_path, name, as_link):
    if as_link:
        shutil.copytree(RELEASED / "run", tmp_path / "kept")
        (tmp_path / "out" / name).parent.mkdir(parents=True)
        (tmp_path / "out" / name).symlink_to(tmp_path / "kept" / name)
    else:
        write(tmp_path / "out" / name)
    before = contents(tmp_path)
    done = conform(*WRITERS["judge"], "--out", "out")
    assert (done.status, contents(tmp_path)) == (2, before)
    assert f"out/{name} is in the way" in done.stderr


def test_an_old_run_is_replaced_and_the_users_files_in_it_stay(conform, tmp_path):
    out = tmp_path / "out"
    shutil.copytree(RELEASED / "run", out)
    old = next(out.glob("recordings/*/*keys*"))
    kept = [out / "notes.md", out / "badges/logo.svg", out / ".draft.partial"]
    for path in kept:
        write(path)
    kept += [shutil.copy(old, old.with_name("best.json.gz"))]
    kept += [shutil.copy(out / "badges/example.svg", out / "badges/last-week.svg")]
    assert conform(*ONE_CELL, "--out", "out").status == 0
    assert all(path.exists() for path in kept)
    assert not old.exists()
    assert not (out / "badges/example.svg").exists()


@pytest.mark.parametrize(
    "words",
    [
        *((*words, "--out") for words in WRITERS.values()),
        ("record", "reference", "--out"),
        ("adapt", "--server", "true", "--out"),
        ("mutants", "--seal"),
    ],
    ids=lambda words: words[0],
)
def test_an_empty_path_is_refused(conform, tmp_path, words):
    done = conform(*words, "")
    assert (done.status, contents(tmp_path)) == (2, {})
    assert "the path is empty" in done.stderr


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("protocol.json", ("record", "reference", "--repeat", 1, "--out", ".")),
        ("example/checks.json", ("record", "reference", "--repeat", 1, "--out", ".")),
        ("mcp-protocol/reference.json", ("record", "reference", "--format=docs", "--out", ".")),
        ("preview/index.html", ("adapt", "--server", "true", "--out", ".")),
        ("notes.json", ("mutants", "--seal", "notes.json")),
    ],
)
def test_the_other_commands_that_write_keep_to_it(conform, tmp_path, name, words):
    write(tmp_path / name, '{"mine": true}')
    before = contents(tmp_path)
    done = conform(*words)
    assert (done.status, contents(tmp_path)) == (2, before)
    assert f"{name} is in the way" in done.stderr
