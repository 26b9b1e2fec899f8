"""On real tmux, each trap catches the naive command and spares the remedy."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.adapters.ports import find_port
from harness.contract.clauses import clauses
from harness.contract.scenarios import all_scenarios
from harness.contract.traps import traps
from harness.contract.worlds import edge_traps, values, worlds
from harness.install.tools import provide_tmux
from harness.model.ports import DEFAULT_TMUX, Target
from harness.sandbox.choose import backend_named
from harness.support.progress import silent

# Keys show a moment after tmux takes them. A key that is typed later, in another pane, marks that.
SCRIPT = """
tmux -f /dev/null new-session -d -s work -x 80 -y 24 cat
trap 'tmux kill-server 2>/dev/null' EXIT
{before}
{command}
tmux -f /dev/null new-session -d -s mark cat \\; send-keys -t mark x
until tmux capture-pane -p -t mark | grep -q x || [ $SECONDS -gt 10 ]; do :; done
look() {{ {look}; }}
until [ "$(look 2>/dev/null)" = "$WANTED" ] || [ $SECONDS -gt 10 ]; do :; done
look >result
"""


@pytest.fixture(scope="module")
def tmux():
    target = Target(find_port("reference"))
    return Path(backend_named("none").prepare(target, DEFAULT_TMUX, silent).tools.tmux)


def outcome(tmux, proof, command, wanted):
    script = SCRIPT.format(before=proof.before, command=command, look=proof.look)
    with tempfile.TemporaryDirectory() as home:  # short, since it holds a socket
        env = {"HOME": home, "TMUX_TMPDIR": home, "PATH": f"{tmux.parent}:{os.defpath}"}
        env |= {"SHELL": "/bin/sh", "LANG": "C.UTF-8", "WANTED": wanted}
        if "OLD_TMUX" in command:
            env["OLD_TMUX"] = provide_tmux("3.4", silent).program
        subprocess.run(["bash", "-c", script], cwd=home, env=env, capture_output=True, timeout=90)
        return Path(home, "result").read_text().rstrip("\n")


@pytest.mark.parametrize("name", traps())
def test_the_naive_command_fails_and_the_remedy_works(tmux, name):
    proof = traps()[name].proof
    assert proof.naive_gives != proof.right_gives
    assert outcome(tmux, proof, proof.naive, proof.naive_gives) == proof.naive_gives
    assert outcome(tmux, proof, proof.right, proof.right_gives) == proof.right_gives


def test_every_trap_is_tried_and_every_one_that_is_named_exists():
    named = {world.trap for world in worlds().values()}
    named |= {scenario.data.settings.trap for scenario in all_scenarios().values()}
    named.update(edge_traps().values())
    for value in values().values():
        named.update(value.traps)
    for trap in traps().values():
        assert "#" in trap.source, trap.name
        assert set(trap.clauses) <= clauses().keys()
        if trap.clauses or trap.aspects:
            named.add(trap.name)
    assert named - {""} == traps().keys()
