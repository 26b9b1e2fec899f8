"""Ports by versions by tmux versions by revisions."""

import itertools
import json
import threading

from msgspec.structs import replace

from harness.adapters.ports import find_port, port_names
from harness.contract.scenarios import select_scenarios
from harness.model.ports import DEFAULT_TMUX, Target
from harness.model.recording import DEFAULT_REVISION, REVISIONS
from harness.sandbox.choose import backend_named
from harness.scheduling.installs import install
from harness.scheduling.request import Request, RequestedSubject
from harness.scheduling.slots import slots_of
from harness.scheduling.subjects import describe, difference
from harness.support.progress import silent


def test_the_job_list_has_each_port_that_can_be_installed(conform):
    (line,) = conform("list", "--matrix").stdout.splitlines()
    jobs = {job["port"]: job for job in json.loads(line)["include"]}
    assert set(port_names()) - set(jobs) == {"swift"}
    assert jobs["py"] == {"port": "py", "version": find_port("py").version, "ecosystem": "python"}


def test_by_default_only_protocol_scenarios_take_every_revision():
    scenarios = select_scenarios(["effect/keys", "protocol/opening"])
    slots = slots_of(Request([Target(find_port("py"))], scenarios))
    assert [(slot.scenario, slot.protocol) for slot in slots] == [
        ("effect/keys", DEFAULT_REVISION),
        *(("protocol/opening", revision) for revision in REVISIONS),
    ]


def test_every_combination_runs_but_for_a_tmux_below_the_minimum(conform, fixture_port):
    ports = [fixture_port(name="any"), fixture_port(name="choosy")]
    surface = ports[1] / "surfaces/1.toml"
    surface.write_text('minimum_tmux = "3.4"\n' + surface.read_text())
    tmuxes, revisions = ("3.3", DEFAULT_TMUX), REVISIONS[:2]
    axes = [*(f"--tmux={t}" for t in tmuxes), *(f"--protocol={r}" for r in revisions)]
    done = conform("run", *ports, *axes, "--scenario=effect/keys", "--jobs=1")
    outcomes = {(c["port"], c["tmux"], c["protocol"]): c["outcome"] for c in done.run["cells"]}
    assert outcomes == {
        cell: "unsupported" if cell[:2] == ("choosy", "3.3") else "pass"
        for cell in itertools.product(("any", "choosy"), tmuxes, revisions)
    }
    assert {each["reason"] for each in done.having("unsupported")} == {"it needs tmux 3.4 or newer"}
    assert done.status == 3  # the other subjects do not cover for it
    assert "nothing was examined on choosy@1/tmux-3.3" in done.stdout


def test_ports_install_side_by_side(monkeypatch, fixture_port):
    backend, both_begun = backend_named("none"), threading.Barrier(2, timeout=60)
    prepare = backend.prepare
    monkeypatch.setattr(backend, "prepare", lambda *given: [both_begun.wait(), prepare(*given)][1])
    targets = [Target(find_port(str(fixture_port(name=name)))) for name in ("any", "choosy")]
    ready = install(
        Request(targets, []),
        [RequestedSubject(0, DEFAULT_TMUX), RequestedSubject(1, DEFAULT_TMUX)],
        "none",
        silent,
    )
    assert [bool(prepared.environment) for prepared in ready.values()] == [True, True]


def test_machines_may_keep_one_commit_in_different_folders():
    subject = describe(Target(find_port("py")), "1", DEFAULT_TMUX, "none")
    here = replace(subject, source="/one", commit="a" * 40)
    there = replace(here, source="/other")
    assert difference(here, there) == ""
    assert "commit" in difference(here, replace(there, commit="b" * 40))
    assert "source" in difference(replace(here, dirty=True), replace(there, dirty=True))
