"""What a bug report says of each fault of py and rs is true: its script, and its plain command.

Only the faults of the selected tests are played, so `-k py-final-semicolon` tries just that one.
"""

import difflib
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from run_json import as_run

from harness.adapters.ports import find_port
from harness.baseline.places import places_of, scenarios_for
from harness.baseline.reading import baseline_path, read_known
from harness.model.ports import DEFAULT_TMUX, Target
from harness.model.recording import load_recording
from harness.report.faults import faults_of
from harness.report.quoting import command_line
from harness.report.reproduce import reproduction
from harness.sandbox.choose import backend_named
from harness.sandbox.programs import with_programs
from harness.support.progress import silent

pytestmark = [pytest.mark.releases, pytest.mark.slow]


def known_faults():
    """Each with a scenario that always shows it on the usual tmux."""
    found = {}
    for port in ("py", "rs"):
        for entry in read_known(baseline_path(find_port(port))).entries:
            row = entry.rows[0]
            if not row.may_pass_by_luck and (not row.tmux or DEFAULT_TMUX in row.tmux):
                found[port, entry.name] = scenarios_for(places_of(row)[0])[0]
    return found


FAULTS = known_faults()
# If bug reports lost their plain commands, no test of one would be left. So these must have one.
HAVE_A_PLAIN_COMMAND = [("py", "final-semicolon"), ("rs", "doubled-style")]


@pytest.fixture(scope="module")
def selected(request):
    """The faults whose tests are to run."""
    faults = []
    for item in request.session.items:
        if item.path == request.path:
            faults.append(item.callspec.params["fault"])
    return faults


@pytest.fixture(scope="module")
def runs(conform_once, selected):
    by_port = {}
    for port in ("py", "rs"):
        chosen = {f"--scenario={FAULTS[of, name]}" for of, name in selected if of == port}
        if chosen:
            by_port[port] = conform_once("run", port, *chosen, "--fresh")
    return by_port


def example_of(runs, port, name):
    """Its finding and its recording, or None if the run did not show the fault."""
    for fault in faults_of(as_run(runs[port].run)):
        if fault.name == name:
            return fault.evidence, load_recording(runs[port].folder / fault.cells[0].recording)
    return None


def folder_of(program):
    target = Target(find_port("reference"))
    environment = backend_named("none").prepare(target, DEFAULT_TMUX, silent)
    return with_programs(environment, [program], silent).tools.programs[program].folder


def output_of(script, recording, path):
    command = recording.servers[0].command
    server = command[: len(command) - len(recording.surface.launch.args)]
    path.write_text(script)
    env = {**os.environ, "TMUX_BIN": recording.places["tmux"]}
    for program in recording.scenario.programs:
        env["PATH"] += f":{folder_of(program)}"
    if versions := recording.scenario.tmux_versions:
        env["TMUX_BIN"] = f"{folder_of(f'tmux-{versions.running}')}/tmux"
        env["SERVER_TMUX_BIN"] = f"{folder_of(f'tmux-{versions.program}')}/tmux"
    bash = ["bash", path, *server]
    if os.geteuid() == 0:  # give up the right to enter a locked folder, as the sandbox does
        bash = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", *bash]
    output = subprocess.run(bash, env=env, capture_output=True, timeout=400)
    path.with_suffix(".out").write_bytes(output.stdout)  # for whoever looks into a failure
    return output.stdout.decode(errors="replace").partition("== stderr")[0]


def with_the_plain_command(script, finding):
    """None if there is none to run, or if it would wait for ever."""
    if not finding.plain or finding.plain[0] == "wait-for":
        return None
    before_the_call = script.rpartition("\nshow '== step ")[0]
    plain = command_line(["tmux", *finding.plain])
    return f"{before_the_call}\nshow '== step plain'; {plain}; echo status $?; settle; state\n"


@pytest.fixture(scope="module")
def outputs(runs, selected, tmp_path_factory):
    """By fault: its example, and what its two scripts print. They mostly wait, so some overlap."""
    folder = tmp_path_factory.mktemp("scripts")
    found = {}
    with ThreadPoolExecutor(3) as pool:
        for port, name in selected:
            example = example_of(runs, port, name)
            if example is None:
                continue
            finding, recording = example
            script = reproduction(recording, finding)
            shown = pool.submit(output_of, script, recording, folder / f"{port}-{name}.sh")
            plain = with_the_plain_command(script, finding)
            if plain:
                plain = pool.submit(output_of, plain, recording, folder / f"{port}-{name}-plain.sh")
            found[port, name] = finding, shown, plain
    return found


def is_like(line, reply):
    """Folders, processes and times differ from run to run. Whether it is an error does not."""
    if not line.startswith("<- ") or ('isError":true' in line) != ('isError":true' in reply):
        return False
    return difflib.SequenceMatcher(None, line[:280], reply[:280], autojunk=False).ratio() > 0.8


def as_state_shows(value):
    """As `cat -v` prints the keys that a pane got."""
    return str(value).replace("\x1b", "^[")[-200:]


def assert_shows_the_fault(finding, output):
    if finding.reply:
        assert any(is_like(line, finding.reply) for line in output.splitlines())
    elif finding.kind == "no-reply":
        assert "(no further reply)" in output
    elif finding.aspect == "cancelled":  # it has no reply, and its work shows in tmux
        before, _, after = output.partition("-- tmux before")[2].partition("-- tmux after")
        assert "notifications/cancelled" in before
        assert any(line not in before for line in after.splitlines())
    elif finding.kind == "refused":
        assert '"error"' in output.rpartition("== step ")[2]
    else:
        assert "The server exited" in output
        assert "wait-for" in output.partition("-- still running")[2]
    assert "Nothing is locked for root" not in output
    expected = finding.expected
    if finding.kind in ("altered", "not-done") and isinstance(expected, str):
        assert not shows_what_was_expected(finding, output.partition("-- tmux after")[2])


def shows_what_was_expected(finding, output):
    expected = finding.expected
    if finding.kind == "side-effect":  # it expects no change, since the server said that it failed
        return True
    if finding.aspect == "window active pane":
        return bool(re.search(rf"{expected} \S+ active", output))
    if isinstance(expected, str) and finding.kind != "early":
        return as_state_shows(expected) in output
    if isinstance(expected, list):
        return all(str(part) in output for part in expected)
    if isinstance(expected, dict):  # the panes that a search finds
        return all(re.search(rf"{pane}:[1-9]", output) for pane in expected)
    return True


@pytest.mark.parametrize("fault", FAULTS, ids="-".join)
def test_the_script_shows_the_fault_and_the_plain_command_gives_what_was_expected(outputs, fault):
    assert fault in outputs, f"{FAULTS[fault]} did not show it"
    finding, shown, plain = outputs[fault]
    assert_shows_the_fault(finding, shown.result())
    if plain is None:
        assert fault not in HAVE_A_PLAIN_COMMAND
        return
    output = plain.result().rpartition("== step ")[2]
    assert ("status 0" in output) == (finding.kind != "not-refused"), output
    assert shows_what_was_expected(finding, output), output
