"""Every value survives its plain form, on real tmux.

The twin and the reference server escape values by the same rules, so a mistake in those rules would
pass both. Here the value is read back by what tmux or a pane's program holds, with no escaping.
"""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.adapters.ports import find_port
from harness.contract.calls import IN_TMUX, value_choices
from harness.contract.operations import operations
from harness.contract.plain import plain_form
from harness.contract.scenarios import all_scenarios
from harness.contract.worlds import values
from harness.model.ports import DEFAULT_TMUX, Target
from harness.model.scenario import operation_of
from harness.sandbox.choose import backend_named
from harness.support.progress import silent

LONGEST_COMMAND = 16_000  # tmux refuses a longer one, and says so
RECORDER = 'stty raw -echo; : >"$HOME/keys-$TMUX_PANE"; exec cat >>"$HOME/keys-$TMUX_PANE"'


class TooLong(Exception):
    pass


class Tmux:
    """A private tmux, and a fresh pane in it for each value."""

    def __init__(self, program, home, wait):
        self.home, self.wait = home, wait
        self.count = 0
        self.command = [program, "-u", "-f", os.devnull, "-S", str(home / "socket")]
        self.env = {"HOME": str(home), "TMUX_TMPDIR": str(home), "PATH": os.defpath}
        self.env |= {"SHELL": "/bin/sh", "LANG": "C.UTF-8"}
        self.run("new-session", "-d", "-s", "keeper", "sleep 600")
        self.run("set-option", "-g", "default-command", "exec sleep 600")

    def run(self, *words):
        done = subprocess.run(
            [*self.command, *words], env=self.env, capture_output=True, cwd=self.home, timeout=60
        )
        if b"too long" in done.stderr or b"failed to send" in done.stderr:
            raise TooLong
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def start(self):
        self.count += 1
        ids = "#{session_id} #{window_id} #{pane_id}"
        made = self.run("new-session", "-d", "-P", "-F", ids, RECORDER).split()
        self.session, self.window, self.pane = made
        self.keys = self.home / f"keys-{self.pane}"
        self.wait(self.keys.exists)
        self.old_panes = self.panes()

    def finish(self):
        self.run("kill-session", "-a", "-t", "=keeper")

    def panes(self):
        return set(self.run("list-panes", "-a", "-F", "#{pane_id}").split())

    def plain(self, name, /, **args):
        operation = operations()[name]
        for role, entity in operation.targets.items():
            args[role] = getattr(self, entity)
        if name == "create_session":
            args.setdefault("name", f"made{self.count}")
        return self.run(*plain_form(operation, args))

    def show(self, variable):
        """Of the pane that was made, if one was."""
        (pane,) = self.panes() - self.old_panes or {self.pane}
        return self.run("display-message", "-p", "-t", pane, f"#{{{variable}}}")[:-1]

    def program(self):
        """The folder in /proc of that pane's program, once it has started."""
        folder = Path("/proc", self.show("pane_pid"))
        self.wait(lambda: (folder / "comm").read_text().strip() in ("sleep", "cat"))
        return folder

    def typed(self):
        self.run("send-keys", "-t", self.pane, "-l", "<end>")
        self.wait(lambda: self.keys.read_bytes().endswith(b"<end>"))
        return self.keys.read_bytes().decode().removesuffix("<end>")


# Each of these gives the value to an operation's argument, and returns what arrived.


def a_name(variable):
    def read(tmux, operation, argument, text):
        tmux.plain(operation, **{argument: text})
        return tmux.show(variable)

    return read


def directory(tmux, operation, argument, text):
    folder = tmux.home / f"{tmux.count}{text}"
    folder.mkdir()
    tmux.plain(operation, directory=str(folder))
    return (tmux.program() / "cwd").readlink().name.removeprefix(str(tmux.count))


def environment(tmux, operation, argument, text):
    tmux.plain(operation, environment={"GIVEN": text})
    entries = (tmux.program() / "environ").read_bytes().decode().split("\0")
    return dict(each.split("=", 1) for each in entries if each)["GIVEN"]


def command(tmux, operation, argument, text):
    file = tmux.home / f"argument{tmux.count}"
    tmux.plain(operation, command=f"printf %s {shlex.quote(text)} >{file}; exec sleep 600;")
    tmux.wait(lambda: file.exists() and file.read_bytes())
    return file.read_bytes().decode()


def keys(tmux, operation, argument, text):
    if operation == "paste" and not text:
        return text  # tmux has no empty buffer
    tmux.plain(operation, **{argument: text})
    return tmux.typed().removesuffix("\n" if operation == "run" else "")


def buffer_text(tmux, operation, argument, text):
    if not text:
        return text
    tmux.plain(operation, name="held", text=text)
    return tmux.run("save-buffer", "-b", "held", "-")


def option_value(tmux, operation, argument, text):
    tmux.plain(operation, option="@given", value=text)
    return tmux.show("@given")


def option_name(tmux, operation, argument, text):
    tmux.plain(operation, option=f"@{text}", value="1")
    listed = tmux.run("show-options", "-t", tmux.session)
    return listed.removeprefix("@").removesuffix(" 1\n")


def variable_value(tmux, operation, argument, text):
    tmux.plain(operation, variable="GIVEN", value=text)
    return tmux.show("GIVEN")


def variable_name(tmux, operation, argument, text):
    tmux.plain(operation, variable=text, value="given")
    lines = tmux.run("show-environment", "-t", tmux.session).splitlines()
    (line,) = (each for each in lines if each.endswith("=given"))
    return line.removesuffix("=given")


def channel(tmux, operation, argument, text):
    """The other side is in a file of commands, where each byte is written in octal."""
    word = '"' + "".join(f"\\{byte:03o}" for byte in text.encode()) + '"'
    script = tmux.home / "script"
    if operation == "signal_channel":
        tmux.plain(operation, channel=text)
        script.write_text(f"wait-for -- {word}\n")
        tmux.run("source-file", str(script))
    else:
        script.write_text(f"wait-for -S -- {word}\n")
        tmux.run("source-file", str(script))
        tmux.plain(operation, channel=text)
    return text  # on any other channel, the wait would not have ended


def file_name(tmux, operation, argument, text):
    folder = tmux.home / f"pipe{tmux.count}"
    (folder / "missing").mkdir(parents=True)
    tmux.plain(operation, file=f"{folder}/{text}")
    (made,) = tmux.wait(lambda: [each for each in folder.rglob("*") if each.is_file()])
    return str(made.relative_to(folder))


READINGS = {
    "create_session.name": a_name("session_name"),
    "create_session.window_name": a_name("window_name"),
    "create_session.directory": directory,
    "create_session.environment": environment,
    "new_window.name": a_name("window_name"),
    "new_window.directory": directory,
    "new_window.environment": environment,
    "split.directory": directory,
    "split.command": command,
    "split.environment": environment,
    "respawn.directory": directory,
    "respawn.command": command,
    "respawn.environment": environment,
    "rename_session.name": a_name("session_name"),
    "rename_window.name": a_name("window_name"),
    "set_title.title": a_name("pane_title"),
    "run.command": keys,
    "send_keys.text": keys,
    "paste.text": keys,
    "load_buffer.text": buffer_text,
    "set_option.option": option_name,
    "set_option.value": option_value,
    "set_environment.variable": variable_name,
    "set_environment.value": variable_value,
    "signal_channel.channel": channel,
    "wait_for_channel.channel": channel,
    "pipe.file": file_name,
}
# tmux is not meant to keep these as they are.
NOT_KEPT = {
    "wait_for_text.text": "its plain form only captures",
    "filter_panes.containing": "its plain form only lists",
    "show_buffer.buffer": "the value is the buffer's text, from load_buffer",
    "search.text": "its plain form is for a bug report, and no verdict rests on it",
    "expand_format.format": "it is a format",
    "select_layout.layout": "no value is a layout",
}


def as_tmux_stores(place, text):
    """tmux respells a name: it escapes backslashes and tabs, and a session's has no . or :"""
    if place in ("create_session.name", "rename_session.name", "rename_window.name"):
        text = text.replace("\\", "\\\\").replace("\t", "\\t")
    if place in ("create_session.name", "rename_session.name"):
        return text.replace(".", "_").replace(":", "_")
    return text


@pytest.fixture(scope="module")
def tmux(eventually):
    target = Target(find_port("reference"))
    tools = backend_named("none").prepare(target, DEFAULT_TMUX, silent).tools
    with tempfile.TemporaryDirectory() as home:  # short, since it holds a socket
        server = Tmux(str(tools.tmux), Path(home), eventually)
        yield server
        server.run("kill-server")


def texts_for(place):
    """Those of values.toml that suit it, and those that written scenarios give it."""
    operation, argument = place.split(".")
    texts = [each.value.text for each in value_choices(operations()[operation])[argument]]
    if operations()[operation].argument_trials[argument].takes in ("name", "text"):
        for id, scenario in all_scenarios().items():
            if not id.startswith("literal/"):
                continue
            for step in scenario.data.steps:
                if operation_of(step) == operation and step.args.get(argument):
                    texts.append(step.args[argument])
    if place == "set_title.title":  # tmux ignores a title that has a control character
        texts = [text for text in texts if "\t" not in text]
    return list(dict.fromkeys(texts))


@pytest.mark.long
@pytest.mark.parametrize("place", READINGS)
def test_each_value_arrives_as_it_was_given(tmux, place):
    wanted, arrived = {}, {}
    for text in texts_for(place):
        tmux.start()
        try:
            arrived[text] = READINGS[place](tmux, *place.split("."), text)
            wanted[text] = as_tmux_stores(place, text)
        except TooLong:
            assert len(text.encode()) > LONGEST_COMMAND
        finally:
            tmux.finish()
    assert wanted
    assert arrived == wanted


def test_each_argument_that_takes_values_and_each_value_is_read_back():
    places = set()
    for name, operation in operations().items():
        places.update(f"{name}.{each}" for each in value_choices(operation) if each != IN_TMUX)
    assert places == READINGS.keys() | NOT_KEPT.keys()
    tried = {text for place in READINGS for text in texts_for(place)}
    assert tried >= {value.text for value in values().values()}
