"""Julia from an archive into an empty cache, and the fixture on the whole contract."""

import os
from pathlib import Path

import pytest
from julia_mirror import serve_julia

from harness.sandbox.choose import backend_named
from harness.support.progress import silent

FIXTURE = Path(__file__).parents[1] / "fixtures/julia"
RUN = ("run", FIXTURE, "--from", FIXTURE)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def mirror(julia_packages, tmp_path_factory):
    return serve_julia(julia_packages, tmp_path_factory.mktemp("mirror"))


@pytest.mark.parametrize("isolation", ["bwrap", pytest.param("docker", marks=pytest.mark.docker)])
def test_one_command_downloads_julia_and_passes_the_examples(
    conform, julia_packages, mirror, tmp_path, isolation
):
    if refusal := backend_named(isolation).unavailable(silent):
        pytest.fail(refusal.message)
    without_julia = [folder for folder in os.get_exec_path() if not Path(folder, "julia").exists()]
    env = {**mirror, "CONFORM_CACHE": str(tmp_path / "cache"), "PATH": ":".join(without_julia)}
    julia_packages.asked.clear()
    try:
        done = conform(*RUN, "--scenario=example/*", "--jobs=1", "--isolation", isolation, env=env)
    finally:
        conform("clean", env=env)
    assert [cell["outcome"] for cell in done.run["cells"]] == ["pass", "pass"], done.stdout
    asked = [path.split("/")[1] for path in julia_packages.asked]
    assert asked[0].endswith("-repacked.tar.gz")
    assert {"registry", "package"} <= set(asked)


def test_the_whole_contract_ends_in_verdicts_and_shows_the_ports_habits(conform, julia_packages):
    process = conform.start(*RUN, "--advisory")
    done = conform.finish(process, seconds=3600)
    assert (done.status, done.having("error")) == (0, [])
    failed = {(result["scenario"], result["clause"]) for result in done.having("fail")}
    assert failed >= {
        ("protocol/messages", "mcp.version-refused"),
        ("protocol/messages", "mcp.meta-required"),
        ("effect/dead-pane-keys", "call.refused"),
        ("effect/copy-mode", "convention.keys-in-mode"),
    }
    assert done.clauses("warn") >= {"mcp.version-newest", "mcp.bad-cursor", "lifecycle.drain"}
    assert not done.clauses("fail") & {"server.answers", "reply.fields"}
