"""What users stored with a release opens whole, and what we write now only gains keys."""

import json
import re

import pytest

from harness.runs.load import load_run
from harness.support.files import read_json

BOTH = ("--scenario", "effect/keys", "--scenario", "screen/text-tab")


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
    merged = load_run(done.folder)
    assert merged.results == before.results
    assert (merged.contracts, merged.clauses) == (before.contracts, before.clauses)


def test_transcripts_are_judged(conform, stored):
    done = conform("judge", "transcripts")
    assert outcomes(done.run) == {"example/borrowed": "pass", "example/checks": "pass"}


def test_transcripts_and_the_snapshot_are_checked_and_replaced(conform, stored):
    checked = conform("record", "reference", "--check", "--out", "transcripts")
    # The reference server's tools have gained arguments and fields. All that we add is the same.
    assert "example/checks.json: " in checked.stdout
    assert not re.search(r"^  (steps|surface|scenario|places)", checked.stdout, re.M)
    # Its `run` types another line than it did, which shows on the screens and nowhere else.
    assert not re.search(r"^  states(?!\[\d+\]\.screens)", checked.stdout, re.M)
    assert "protocol.json: " in checked.stdout
    # Its schemas now state the defaults that it always had, which a snapshot cannot know.
    breaking = re.findall(r"breaking: (.*)", checked.stdout)
    assert [line for line in breaking if ".default: added" not in line] == []
    assert conform("record", "reference", "--repeat", 1, "--out", "transcripts").status == 0


def test_an_adapter_runs_on_its_baseline_and_the_run_only_gains_keys(conform, stored):
    before = read_json(stored / "run/run.json")
    recordings = [read_json(stored / "run" / cell["recording"]) for cell in before["cells"]]
    done = conform("run", "adapter", *BOTH, "--jobs", 1, "--fresh", "--out", "run")
    assert done.status == 0, done.stdout
    assert outcomes(done.run) == outcomes(before)
    assert key_paths(before) - key_paths(done.run) == set()
    for cell, recording in zip(before["cells"], recordings, strict=True):
        now = read_json(done.folder / cell["recording"])
        assert key_paths(recording) - key_paths(now) == set()
    (finding,) = done.having("known")[0]["findings"]
    assert json.loads(finding["request"])["params"]["name"] == "send_text"


@pytest.mark.parametrize(("port", "failed"), [("reference", set()), ("adapter", {"keys.arrive"})])
def test_a_scenario_is_played(conform, stored, port, failed):
    done = conform("run", port, "--scenario", "scenarios/typing.toml")
    assert done.clauses("fail", "error") == failed
    assert "capture.text" in done.clauses("pass")
