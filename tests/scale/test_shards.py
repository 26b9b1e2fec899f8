"""A run that is split up, and put together again, is the run that one machine would have made."""

import json
import shutil
import sys

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from harness.install import provide_bwrap
from harness.scheduling.shards import deal
from harness.support.files import read_json
from harness.support.progress import silent

pytestmark = [pytest.mark.long, pytest.mark.slow]

SCENARIOS = ("example/*", "effect/keys", "effect/paste", "effect/buffer", "run/output-stderr")
CHOSEN = (*(f"--scenario={name}" for name in SCENARIOS), "--isolation=none")


def essence(done):
    """All of a run but its times, and the findings' details, which hold times and pids."""
    run = done.run
    del run["machine_paths"]  # each command has a working folder of its own
    cells = [{**cell, "seconds": None} for cell in run["cells"]]
    results = []
    for result in run["results"]:
        summaries = [finding["summary"] for finding in result.get("findings", ())]
        # `sent` has checksums of arguments, among which are tokens that differ in every run.
        results.append({**result, "findings": summaries, "sent": list(result.get("sent", {}))})
    return {**run, "started": None, "seconds": None, "cells": cells, "results": results}


@pytest.fixture(scope="module")
def port(fixture_port):
    """It has a failure that its baseline lists, others that it does not, and a stale entry."""
    folder = fixture_port("wrong-status")
    listed = {"clause": "run.status", "kind": "wrong-answer", "scenarios": ["run/output-stderr"]}
    stale = {"clause": "keys.arrive", "kind": "altered", "scenarios": ["effect/keys"]}
    faults = {row["kind"]: {"reason": "It is meant to.", "shows": [row]} for row in (listed, stale)}
    (folder / "known.toml").write_text(tomlkit.dumps({"format": 2, "faults": faults}))
    return folder


@pytest.fixture(scope="module")
def local(port, conform_once):
    done = conform_once("run", port, *CHOSEN, "--jobs=1")
    assert {"pass", "fail", "known"} <= set(done.verdicts().values())
    assert len(done.run["stale"]) == 1
    return done


@pytest.fixture(scope="module")
def shards(port, conform_once):
    runs = (conform_once("run", port, *CHOSEN, "--jobs=1", f"--shard={i}/3") for i in (1, 2, 3))
    return [done.folder for done in runs]


@pytest.fixture
def altered(shards, tmp_path):
    """The three shards, with `change` made to a copy of the last one's run.json."""

    def alter(change):
        copy = shutil.copytree(shards[2], tmp_path / "altered")
        run = json.loads((copy / "run.json").read_text())
        change(run)
        (copy / "run.json").write_text(json.dumps(run))
        return [*shards[:2], copy]

    return alter


def refusal(conform, *words):
    done = conform("merge", *words)
    assert done.status == 2
    assert "\nNext: " in done.stderr
    assert not done.folder.exists()
    return done.stderr


def test_three_shards_merged_equal_one_run(local, shards, conform):
    merged = conform("merge", *reversed(shards))
    assert essence(merged) == essence(local)
    assert merged.status == local.status == 1
    for cell in merged.run["cells"]:
        assert read_json(merged.folder / cell["recording"])["cell"].items() <= cell.items()


def test_two_workers_that_cannot_see_our_folders_equal_one_run(bwrap, local, port, conform):
    hidden = ("--dev-bind", "/", "/", "--tmpfs", port, "--tmpfs", conform.folder / "reports")
    python = " ".join(map(str, [provide_bwrap(silent), *hidden, sys.executable]))
    one, other = (f"--tx=popen//python={python}//chdir={conform.folder / name}" for name in "ab")
    own_cache = conform.folder / "cache"
    remote = conform("run", port, *CHOSEN, one, f"{other}//env:CONFORM_CACHE={own_cache}")
    assert essence(remote) == essence(local)
    assert list(own_cache.glob("*/installs/fixture-*.ready"))
    assert all((remote.folder / cell["recording"]).is_file() for cell in remote.run["cells"])


@pytest.mark.parametrize(
    ("worker", "status", "said"),
    [
        ("two*popen", 2, "names no worker"),
        ("popen//python=/absent/python", 3, "Cannot start the worker"),
        (f"popen//python={sys.executable} -I -S", 3, "has no harness"),
    ],
)
def test_a_worker_that_cannot_serve_is_explained(conform, worker, status, said):
    done = conform("run", "reference", *CHOSEN, "--tx", worker)
    assert done.status == status
    assert said in done.stderr


@given(st.lists(st.floats(0.1, 20), min_size=1, max_size=200), st.integers(1, 12))
def test_shards_differ_by_at_most_one_cells_cost(costs, count):
    dealt = deal(costs, count)
    loads = [
        sum(cost for cost, shard in zip(costs, dealt, strict=True) if shard == index)
        for index in range(1, count + 1)
    ]
    assert sum(loads) == pytest.approx(sum(costs))
    assert max(loads) - min(loads) <= max(costs) + 1e-6


def test_a_shard_is_the_same_wherever_the_port_lies(port, shards, conform, tmp_path):
    moved = shutil.copytree(port, tmp_path / "elsewhere")
    again = conform("run", moved, *CHOSEN, "--jobs=1", "--shard=2/3", "--out", "again")
    assert conform("merge", shards[0], again.folder, shards[2]).status == 1


@pytest.mark.parametrize("shard", ["0/3", "4/3", "1", "a/b", "1/0"])
def test_a_shard_that_does_not_exist_is_refused(conform, shard):
    done = conform("run", "reference", "--shard", shard)
    assert done.status == 2
    assert "is not I/N" in done.stderr


def test_a_missing_shard_is_refused(shards, conform):
    assert "lacks shard 2/3" in refusal(conform, shards[0], shards[2])
    assert "4 runs were expected, and 3 given" in refusal(conform, *shards, "--expect=4")


def test_what_is_given_twice_is_refused(local, shards, conform):
    assert "are both shard 1/3" in refusal(conform, *shards, shards[0])
    assert "both hold the cell" in refusal(conform, *shards, local.folder)


def test_a_shard_of_another_run_is_refused(port, shards, conform):
    other = conform("run", port, *CHOSEN[2:], "--jobs=1", "--shard=3/3", "--out", "other")
    assert "shards of different runs" in refusal(conform, *shards[:2], other.folder)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda run: run.update(contracts="0" * 64), "with contracts 000000000000"),
        (lambda run: run["subjects"][0].update(isolation="docker"), "isolation: none and docker"),
        (lambda run: run["cells"].pop(), "plan and its cells disagree"),
        (lambda run: run["results"].clear(), "cells and its results disagree"),
        (lambda run: run["cells"][0].update(recording="../altered"), "is not in its folder"),
        (lambda run: run["shard"].pop("rows"), "'rows'"),
    ],
    ids=["contracts", "isolation", "cell", "results", "recording", "shard"],
)
def test_a_mismatched_or_damaged_shard_is_refused(altered, conform, change, said):
    assert said in refusal(conform, *altered(change))


def test_a_merge_never_writes_over_a_shard(shards, conform):
    before = (shards[0] / "run.json").read_bytes()
    assert conform("merge", *shards, "--out", shards[0]).status == 2
    assert (shards[0] / "run.json").read_bytes() == before


def test_an_interrupted_shard_leaves_the_whole_incomplete(altered, conform):
    merged = conform("merge", *altered(lambda run: run.update(interrupted=True)))
    assert (merged.status, merged.run["interrupted"]) == (3, True)


def test_a_known_failure_that_is_fixed_survives_a_merge(fixture_port, conform, tmp_path):
    release = fixture_port()
    entry = {"scenario": "effect/keys", "clause": "keys.arrive", "failure": "x", "reason": "Lost."}
    (release / "known.toml").write_text(tomlkit.dumps({"format": 1, "known": [entry]}))
    adapter = tmp_path / "conformance"
    adapter.mkdir()
    (adapter / "port.toml").write_text(tomlkit.dumps({"extends": str(release)}))
    words = ("run", adapter, "--scenario=effect/keys", "--scenario=effect/paste", "--jobs=1")
    shards = [conform(*words, f"--shard={i}/2", "--out", f"shard{i}").folder for i in (1, 2)]
    merged = conform("merge", *shards)
    assert [(each["scenario"], each["why"]) for each in merged.run["fixed"]] == [
        ("effect/keys", "Lost.")
    ]
    assert (merged.status, merged.run["stale"]) == (0, [])
    assert conform("merge", merged.folder, "--out", "again").run["fixed"] == merged.run["fixed"]
