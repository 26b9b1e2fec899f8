"""Some ports wait in another way on the newest tmux, which the default run does not use."""

import re

import pytest
import yaml

from harness.cli.main import build_parser

NEWEST = "3.7c"
NOTE = (
    "Below tmux 3.7 its waits poll, so this run misses their main path. "
    f"Add --tmux {NEWEST} to judge that."
)


def test_only_a_port_that_polls_on_this_tmux_says_so(conform, fixture_port):
    folders = [fixture_port(name="plain")]
    for name, version in (("polling", "3.7"), ("listening", "3.6a")):
        folders.append(fixture_port(name=name))
        manifest = folders[-1] / "port.toml"
        manifest.write_text(f'polls_below_tmux = "{version}"\n{manifest.read_text()}')
    done = conform("run", *folders, "--tmux", "3.6a", "--scenario", "effect/paste")
    assert done.status == 0
    notes = {subject["port"]: subject["notes"] for subject in done.run["subjects"]}
    assert notes == {"plain": [], "polling": [NOTE], "listening": []}
    assert done.stdout.count("its waits poll") == 1
    assert re.search(rf"(?m)^polling 1 .*\n +{re.escape(NOTE)}", done.stdout)
    assert (done.folder / "index.html").read_text().count(NOTE) == 1


@pytest.mark.parametrize("has_baseline", [True, False])
def test_the_workflow_of_init_runs_the_newest_tmux_too(conform, fixture_port, has_baseline):
    port = fixture_port()
    if has_baseline:
        (port / "known.toml").write_text("format = 2\n")
    assert conform("init", port).status == 0
    workflow = (conform.folder / "conformance/workflow.yml").read_text()
    arguments = yaml.safe_load(workflow)["jobs"]["conform"]["steps"][-1]["with"]["arguments"]
    # The action takes each line for one argument.
    parsed = build_parser(["run"]).parse_args(["run", *arguments.splitlines(), "--", "conformance"])
    assert parsed.ports == ["conformance"]
    assert parsed.tmux == ["3.6a", NEWEST]
    assert parsed.advisory != has_baseline
