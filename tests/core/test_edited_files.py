"""We remove or replace a file only if it is still as we wrote it."""

import hashlib
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness.contract import files as contract_files
from harness.runs.load import load_run
from harness.support.backups import write_generated
from harness.support.checksums import Checksums, add_checksum

pytestmark = pytest.mark.long

RELEASED = Path(__file__).parents[1] / "fixtures/released"
OLD_RUN = RELEASED / "56170a8/run"
RECORDING = "recordings/example@1_tmux-3.6a/2025-11-25_effect_keys.json.gz"
KEYS = ("--scenario", "effect/keys", "--isolation", "none")
WRITERS = {
    "run": ("run", "reference", *KEYS),
    "explore": ("explore", "reference", "--steps", 1, "--isolation", "none"),
    "judge": ("judge", OLD_RUN, "--no-baseline"),
    "merge": ("merge", RELEASED / "56170a8/shard-1", RELEASED / "56170a8/shard-2"),
    "report": ("report", "out"),
}


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def edit(path):
    """Adds to the file, so that it keeps its signature, and gives what it then holds."""
    path.write_bytes(path.read_bytes() + b"\n")
    return path.read_bytes()


@pytest.fixture(scope="module")
def judged(conform_once):
    return conform_once("judge", OLD_RUN).folder


@pytest.fixture
def out(judged, tmp_path):
    """A run's folder as this release writes it."""
    return shutil.copytree(judged, tmp_path / "out")


@pytest.fixture
def held_run(conform, tmp_path, eventually):
    """A run into `out` that has played one cell, and is held in its second until it is ended."""
    (tmp_path / "held.toml").write_text(
        'title = "Never ends"\n[[steps]]\ntmux = ["new-session", "-d", "cat"]\nas = "work"\n'
        '[[steps]]\nop = "wait_for_text"\nargs = { pane = "work", text = "no", timeout = 600 }\n'
    )
    words = (*WRITERS["run"], "--scenario", "held.toml", "--jobs", 2, "--out", "out")
    process = conform.start(*words, start_new_session=True)
    eventually(lambda: list(tmp_path.glob("out/recordings/*/*.gz")))
    yield process
    process.kill()
    process.communicate()


def test_the_list_has_the_checksum_of_every_file(out):
    files = contents(out)
    del files[".gitignore"]  # it outlasts each run
    lines = files.pop("conform-checksums.txt").decode().splitlines()[1:]
    expected = [f"{hashlib.sha256(data).hexdigest()}  {name}" for name, data in files.items()]
    assert sorted(lines) == sorted(expected)


def test_an_unchanged_run_is_replaced_without_a_trace(conform, out):
    done = conform(*WRITERS["run"], "--out", "out")
    assert done.status == 0
    assert not [name for name in contents(out) if "example" in name or "set-aside" in name]
    assert "example" not in (out / "conform-checksums.txt").read_text()


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((command, "summary.md") for command in WRITERS),
        *(("judge", name) for name in ("run.json", "index.html", "junit.xml")),
        *(("judge", name) for name in ("badges/example.svg", RECORDING)),
    ],
)
def test_an_edited_file_in_the_way_stops_the_command(conform, out, command, name):
    edit(out / name)
    before = contents(out)
    done = conform(*WRITERS[command], "--out", "out")
    assert (done.status, contents(out)) == (2, before)
    assert f"out/{name} is in the way, and was changed" in done.stderr


def test_an_edited_file_that_is_not_in_the_way_stays(conform, out):
    edited = {name: edit(out / name) for name in ("badges/example.svg", RECORDING)}
    for _ in range(2):
        assert conform(*WRITERS["run"], "--out", "out").status == 0
        assert edited.items() <= contents(out).items()


def test_an_edited_history_is_not_replaced(conform, out):
    for _ in range(2):
        assert conform("report", "out", "--history").status == 0
    edited = edit(out / "history.json")
    done = conform("report", "out", "--history")
    assert (done.status, (out / "history.json").read_bytes()) == (2, edited)


def test_an_edited_draft_stays_and_the_next_takes_another_name(conform, fixture_port):
    words = ("run", fixture_port("pretends-to-type"), *KEYS)
    drafts = conform(*words, "--advisory").folder / "drafts"
    drafted = (drafts / "fixture.toml").read_bytes()
    edited = edit(drafts / "fixture.toml")
    again = conform(*words, "--advisory")
    assert again.status == 0
    assert contents(drafts) == {"fixture.toml": edited, "fixture-2.toml": drafted}
    assert "reports/latest/drafts/fixture-2.toml" in again.stdout
    assert conform("run", "reference", *KEYS).status == 0
    assert contents(drafts) == {"fixture.toml": edited}


@pytest.mark.parametrize("release", ["56170a8", "e923783"])
def test_the_run_of_an_earlier_release_is_set_aside_whole(conform, tmp_path, release):
    out = shutil.copytree(RELEASED / release / "run", tmp_path / "out")
    edit(out / "summary.md")
    before = contents(out)
    (out / "drafts").mkdir()
    (out / "drafts/example.toml").write_text("# A draft by conform.\n")
    done = conform(*WRITERS["judge"], "--out", "out")
    assert (done.status, done.stderr.count("out/set-aside/1")) == (1, 1)
    assert "set-aside" not in conform(*WRITERS["judge"], "--out", "out").stderr
    assert contents(out / "set-aside/1") == before
    assert contents(out / "drafts") == {"example.toml": b"# A draft by conform.\n"}


def test_new_reports_of_an_earlier_release_leave_its_run_in_place(conform, tmp_path):
    out = shutil.copytree(OLD_RUN, tmp_path / "out")
    edited = edit(out / "index.html")
    assert conform("report", "out").status == 0
    assert (out / "set-aside/1/index.html").read_bytes() == edited
    assert conform("judge", "out").status == 0
    assert conform(*WRITERS["judge"], "--out", "out").status == 1
    assert load_run(out / "set-aside/2") == load_run(OLD_RUN)


def test_a_list_cannot_have_other_files_removed(conform, out, tmp_path):
    for name in ("../notes.md", "notes.md"):
        (out / name).write_text("mine")
        add_checksum(out / "conform-checksums.txt", name, b"mine")
    assert conform(*WRITERS["judge"], "--out", "out").status == 1
    assert (out / "notes.md").read_text() == (tmp_path / "notes.md").read_text() == "mine"


def test_a_line_that_was_cut_short_costs_no_later_one(tmp_path):
    (tmp_path / "list").write_text("0123")
    (tmp_path / "file").write_text("text")
    add_checksum(tmp_path / "list", "file", b"text")
    assert Checksums(tmp_path / "list").is_unchanged("file", tmp_path / "file")


def test_what_a_killed_run_left_is_still_ours(conform, held_run, tmp_path):
    held_run.kill()
    assert conform(*WRITERS["judge"], "--out", "out").status == 1
    assert not [name for name in contents(tmp_path / "out") if "reference" in name]


def test_a_file_that_is_made_during_a_run_is_kept(conform, held_run, tmp_path):
    out = tmp_path / "out"
    (out / "summary.md").write_text("mine")
    os.killpg(held_run.pid, signal.SIGINT)
    done = conform.finish(held_run)
    assert (done.status, (out / "summary.md").read_text()) == (2, "mine")
    assert done.stdout.splitlines()[-1].startswith("Exit status 2. ")
    assert not (out / "index.html").exists()  # it would state another status
    (out / "summary.md").unlink()
    assert conform("report", "out").status == 0


def test_a_generated_file_is_backed_up_unless_it_is_as_we_wrote_it(tmp_path, monkeypatch):
    monkeypatch.setenv("CONFORM_CACHE", str(tmp_path / "cache"))
    path, said = tmp_path / "own/lock.txt", []
    write_generated(path, "one", said.append)
    write_generated(path, "two", said.append)
    inode = path.stat().st_ino
    write_generated(path, "two", said.append)
    assert (path.stat().st_ino, contents(path.parent), said) == (inode, {"lock.txt": b"two"}, [])
    edit(path)
    write_generated(path, "three", said.append)
    shutil.rmtree(tmp_path / "cache")
    write_generated(path, "four", said.append)
    kept = {"lock.txt": b"four", "lock.txt.bak": b"two\n", "lock.txt.bak1": b"three"}
    assert contents(path.parent) == kept
    assert said == [f"Kept the old lock.txt as {path}.{end}." for end in ("bak", "bak1")]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("a.pikchr", ("diagram", "--run", OLD_RUN, "--out", "a.pikchr")),
        ("protocol.json", ("record", "reference", "--repeat=1", "--isolation=none", "--out=.")),
    ],
)
def test_an_edited_diagram_or_transcript_is_backed_up(conform, tmp_path, name, words):
    assert conform(*words).status == 0
    written = (tmp_path / name).read_bytes()
    edited = edit(tmp_path / name)
    assert f"Kept the old {name}" in conform(*words).stderr
    assert (tmp_path / name).read_bytes() == written
    assert [path.read_bytes() for path in tmp_path.rglob("*.bak*")] == [edited]


def test_a_backup_is_no_part_of_the_contracts(tmp_path, monkeypatch):
    expected = contract_files.contracts_digest()
    copy = shutil.copytree(contract_files.CONTRACTS, tmp_path / "contracts")
    monkeypatch.setattr(contract_files, "CONTRACTS", copy)
    for name in ("seal.json.bak", "seal.json.bak12"):
        (copy / name).write_text("{}")
    assert contract_files.contracts_digest.__wrapped__() == expected
