"""The last line of run, explore, judge and merge gives the true exit status."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness.cli.main import build_parser
from harness.cli.run import request_from
from harness.model.exit_status import exit_status
from harness.runs.folder import claimed
from harness.runs.live import run
from harness.runs.load import load_run
from harness.support.errors import ConformError
from harness.support.progress import silent

pytestmark = pytest.mark.long

RELEASED = Path(__file__).parents[1] / "fixtures/released/56170a8"
MERGE = ("merge", RELEASED / "shard-1", RELEASED / "shard-2")
COMMANDS = [("run", "reference"), ("explore", "reference"), ("judge", RELEASED / "run"), MERGE]


def ending(conform, *words, stderr):
    """The exit status, and the first sentence of the last line."""
    process = conform.start(*words, stderr=stderr)
    stdout, _ = process.communicate(timeout=600)
    return process.returncode, stdout.splitlines()[-1].partition(". ")[0]


@pytest.mark.parametrize("stderr", [subprocess.PIPE, subprocess.STDOUT], ids=["apart", "joined"])
@pytest.mark.parametrize(
    ("words", "status"),
    [
        (MERGE, 0),
        (("judge", RELEASED / "run", "--no-baseline"), 1),
        (("run", "no-such-port"), 2),
        (("explore", "reference", "--steps", "0"), 2),
        (("judge", "nowhere"), 2),
        (("merge",), 2),
        (("merge", "nowhere", "--matrix", '{"include": [{"port": "py", "version": "1"}]}'), 3),
    ],
)
def test_after_a_verdict_or_an_error(conform, words, status, stderr):
    assert ending(conform, *words, stderr=stderr) == (status, f"Exit status {status}")


def test_with_nothing_to_run_again(conform):
    conform(*MERGE)
    assert ending(conform, "run", "--last-failed", stderr=subprocess.STDOUT) == (0, "Exit status 0")


@pytest.mark.parametrize("words", COMMANDS, ids=lambda words: words[0])
def test_after_ctrl_c(conform, tmp_path, words):
    with claimed(tmp_path / "out", silent):
        process = conform.start(*words, "--out", "out")
        assert process.stderr.readline().startswith("Waiting for the run")
        process.send_signal(signal.SIGINT)
        done = conform.finish(process)
    assert (done.status, done.stdout) == (3, "Exit status 3. Stopped: Interrupted.\n")


def test_a_reader_that_has_gone_leaves_the_status_that_the_reports_state(conform):
    reader, writer = os.pipe()
    os.close(reader)
    process = conform.start(*MERGE, stdout=writer)
    os.close(writer)
    done = conform.finish(process)
    assert done.status == 0
    assert "Nothing new failed" in (done.folder / "summary.md").read_text()


def test_a_run_that_an_error_stops_after_its_last_cell_is_not_reported_clean(tmp_path):
    def stop(*_):
        raise ConformError("Something broke.")

    words = ["run", "reference", "--scenario=effect/keys", "--isolation=none", f"--out={tmp_path}"]
    with pytest.raises(ConformError) as raised:
        run(request_from(build_parser(["run"]).parse_args(words)), silent, stop)
    assert exit_status(load_run(tmp_path)) == raised.value.exit_status == 3
    assert "Incomplete" in (tmp_path / "summary.md").read_text()
