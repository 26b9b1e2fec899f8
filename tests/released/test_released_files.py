"""What users stored with a release opens whole, and what we write now only gains keys."""

import gzip
import json
import re
from pathlib import Path

import pytest

from harness.model.recording import load_recording
from harness.runs.load import load_run

BOTH = ("--scenario", "effect/keys", "--scenario", "screen/text-tab")
RELEASED_RUN = Path(__file__).parents[1] / "fixtures/released/56170a8/run"


def outcomes(run):
    return {cell["scenario"]: cell["outcome"] for cell in run["cells"]}


def key_paths(value, prefix=""):
    """Every path of keys, with a list's items taken together."""
    paths = set()
    if isinstance(value, dict):
        for key, child in value.items():
            paths |= {f"{prefix}.{key}", *key_paths(child, f"{prefix}.{key}")}
    elif isinstance(value, list):
        for child in value:
            paths |= key_paths(child, prefix)
    return paths


def test_a_run_is_reported_and_compared(conform, stored):
    assert conform("report", "run", "--out", "again").status == 0
    assert "nothing arrived" in (stored / "again/index.html").read_text()
    assert conform("report", "run").status == 0
    assert conform("diff", "run", "run").status == 0


def test_its_recordings_are_judged_as_before(conform, stored):
    done = conform("judge", "run", "--no-baseline")
    assert outcomes(done.run) == {"effect/keys": "fail", "screen/text-tab": "pass"}
    assert done.clauses("fail", "error") == {"keys.arrive"}
    assert conform("judge", "run").clauses("known") == {"keys.arrive"}


def test_shards_are_merged(conform, stored):
    done = conform("merge", "shard-1", "shard-2")
    assert done.status == 0, done.stderr
    before = load_run(stored / "run")
    assert done.run["results"] == before["results"]
    assert (done.run["contracts"], done.run["clauses"]) == (before["contracts"], before["clauses"])


def test_transcripts_are_judged(conform, stored):
    done = conform("judge", "transcripts")
    assert outcomes(done.run) == {"example/borrowed": "pass", "example/checks": "pass"}


def test_transcripts_and_the_snapshot_are_checked_and_replaced(conform, stored):
    checked = conform("record", "reference", "--check", "--out", "transcripts")
    # The reference server's tools have gained arguments and fields. All that we add is the same.
    assert "example/checks.json: " in checked.stdout
    assert not re.search(r"^  (states|steps|surface|scenario|places)", checked.stdout, re.M)
    assert "protocol.json: " in checked.stdout
    assert "breaking" not in checked.stdout.lower()
    assert conform("record", "reference", "--repeat", 1, "--out", "transcripts").status == 0


def test_an_adapter_runs_on_its_baseline_and_the_run_only_gains_keys(conform, stored):
    before = load_run(stored / "run")
    recordings = [load_recording(stored / "run" / cell["recording"]) for cell in before["cells"]]
    done = conform("run", "adapter", *BOTH, "--jobs", 1, "--fresh", "--out", "run")
    assert done.status == 0, done.stdout
    assert outcomes(done.run) == outcomes(before)
    stored_keys = key_paths(json.loads((RELEASED_RUN / "run.json").read_text()))
    assert stored_keys <= key_paths(done.run)
    for cell, recording in zip(before["cells"], recordings, strict=True):
        now = json.loads(gzip.decompress((done.folder / cell["recording"]).read_bytes()))
        assert key_paths(recording) <= key_paths(now)
    (finding,) = done.having("known")[0]["findings"]
    assert json.loads(finding["request"])["params"]["name"] == "send_text"


@pytest.mark.parametrize(("port", "failed"), [("reference", set()), ("adapter", {"keys.arrive"})])
def test_a_scenario_is_played(conform, stored, port, failed):
    done = conform("run", port, "--scenario", "scenarios/typing.toml")
    assert done.clauses("fail", "error") == failed
    assert "capture.text" in done.clauses("pass")
