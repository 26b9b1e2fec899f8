"""Read what tmux keeps besides its panes: options, hooks, environments and key bindings."""

import functools
import re

from harness.driver.loop import DriverError
from harness.driver.tmux import Tmux
from harness.driver.trace import CommandLog
from harness.model.tmux import Configuration, SentRow, variables_in

GLOBAL = "tmux"  # the owner of the settings that belong to no session, window or pane
_HOOK = re.compile(r"(after|alert|client|command|pane|session|window)-(?!alias|colours)\S+\[\d+\]")
_BINDING = re.compile(r"^bind-key +(-r +)?-T (\S+) +(\S+) +(.*)$", re.M)
_GLOBAL_WINDOW_OPTIONS = ("show-options", "-gwH")
_READINGS_KEPT = 4

Settings = dict[str, str | None]  # None stands for a variable that is marked as removed
Printed = dict[tuple[str, ...], str]  # what tmux printed, by the words of the command


def read_printed(tmux: Tmux, log: CommandLog, rows: list[SentRow]) -> Printed:
    """What tmux prints for each command that shows some of its configuration."""
    # This comes first, because it reads the log, which drops the settings that may have changed.
    bindings = log.key_bindings()
    if not rows:
        return {}
    commands: list[tuple[str, ...]] = [
        ("show-options", "-s"),
        ("show-options", "-gH"),
        _GLOBAL_WINDOW_OPTIONS,
        ("show-environment", "-g"),
    ]
    for row in rows:
        commands += [
            ("show-environment", "-t", row["session"]),
            ("show-options", "-H", "-t", row["session"]),
            ("show-options", "-wH", "-t", row["window"]),
            ("show-options", "-pH", "-t", row["pane"]),
        ]
    unknown = [command for command in dict.fromkeys(commands) if command not in log.settings]
    outputs, error = tmux.outputs([list(command) for command in unknown])
    if len(outputs) != len(unknown):
        raise DriverError(f"tmux's settings could not be read: {error}")
    log.settings.update(zip(unknown, outputs, strict=True))

    printed = {command: log.settings[command] for command in commands}
    printed[("list-keys",)] = bindings
    return printed


class ConfigurationReader:
    """Parses what `read_printed` gives. Call `learn_defaults` first.

    tmux has some 600 global settings, so only those that differ from the defaults are kept.
    """

    def __init__(self) -> None:
        self._defaults: Settings | None = None
        self._recent: list[tuple[Printed, Configuration]] = []  # the newest first

    def learn_defaults(self, spare: Tmux) -> None:
        """Read a tmux that nothing has touched, so that no scenario's settings count as usual."""
        if self._defaults is not None:
            return
        pane = spare.run("new-session", "-dPF", "#{pane_id}", "sleep", "60").stdout.strip()
        # tmux takes a pane's id for its window and its session too.
        row = SentRow(session=pane, window=pane, pane=pane)
        self.parse(read_printed(spare, CommandLog(spare), [row]))
        spare.stop()

    def parse(self, printed: Printed) -> Configuration:
        # Most steps change no setting, so the last readings of tmux and its twin are kept.
        for earlier, parsed in self._recent:
            if earlier == printed:
                return parsed
        parsed = self._parse(printed)
        self._recent.insert(0, (printed, parsed))
        del self._recent[_READINGS_KEPT:]
        return parsed

    def _parse(self, printed: Printed) -> Configuration:
        owners: Configuration = {}
        for command, text in printed.items():
            owner = command[-1] if "-t" in command else GLOBAL
            if settings := _parse_output(command[0], command == _GLOBAL_WINDOW_OPTIONS, text):
                owners.setdefault(owner, {}).update(settings)
        if not owners:
            return {}
        global_settings = owners[GLOBAL]
        _drop_removals_that_hide_nothing(owners)
        if not self._defaults:
            self._defaults = dict(global_settings)
        owners[GLOBAL] = _differences(global_settings, self._defaults)
        return owners


def _drop_removals_that_hide_nothing(owners: Configuration) -> None:
    """A session marks as removed each variable that its client lacked.

    That matters only if tmux itself has the variable.
    """
    global_settings = owners[GLOBAL]
    for owner, settings in list(owners.items()):
        for name, value in list(settings.items()):
            if value is None and global_settings.get(name) is None:
                del settings[name]
        if not settings:
            del owners[owner]


def _differences(settings: Settings, defaults: Settings) -> Settings:
    """The settings that are not as by default, in order of name. One that is gone is None."""
    names = {name for name, _ in settings.items() ^ defaults.items()}
    differences = {}
    for name in sorted(names):
        if settings.get(name) != defaults.get(name):
            differences[name] = settings.get(name)
    return differences


@functools.lru_cache(maxsize=64)
def _parse_output(verb: str, are_window_defaults: bool, text: str) -> Settings:
    """The settings in what one command printed, under names such as "option status"."""
    if verb == "list-keys":
        return _parse_bindings(text)
    if verb == "show-environment":
        return {f"variable {name}": value for name, value in variables_in(text).items()}
    settings: Settings = {}
    for line in text.split("\n"):
        name, has_value, value = line.partition(" ")
        if not has_value:
            continue
        kind = "hook" if _HOOK.fullmatch(name) else "option"
        if are_window_defaults:
            kind = f"window {kind}"
        settings[f"{kind} {name}"] = value
    return settings


def _parse_bindings(text: str) -> Settings:
    bindings: Settings = {}
    for repeats, table, key, action in _BINDING.findall(text):
        if repeats:
            action = f"-r {action}"
        bindings[f"key {key} in the table {table}"] = action
    return bindings
