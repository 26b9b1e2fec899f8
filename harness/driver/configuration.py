"""Read what tmux keeps besides its panes: options, hooks, environments and key bindings."""

import functools
import re

from harness.driver.loop import DriverError
from harness.driver.tmux import Tmux
from harness.driver.trace import CommandLog
from harness.model.tmux import Configuration, PaneRow, variables_in

GLOBAL = "tmux"
_HOOK = re.compile(r"(after|alert|client|command|pane|session|window)-(?!alias|colours)\S+\[\d+\]")
_BINDING = re.compile(r"^bind-key +(-r +)?-T (\S+) +(\S+) +(.*)$", re.M)

Settings = dict[str, str | None]


def read_printed(tmux: Tmux, log: CommandLog, rows: list[PaneRow]) -> dict[tuple[str, ...], str]:
    """What tmux prints for each command that shows some of its configuration."""
    bindings = log.key_bindings()
    if not rows:
        return {}
    commands: list[tuple[str, ...]] = [("show-options", flags) for flags in ("-s", "-gH", "-gwH")]
    commands.append(("show-environment", "-g"))
    for row in rows:
        commands += [
            ("show-environment", "-t", row["session"]),
            ("show-options", "-H", "-t", row["session"]),
            ("show-options", "-wH", "-t", row["window"]),
            ("show-options", "-pH", "-t", row["pane"]),
        ]
    unknown = [command for command in dict.fromkeys(commands) if command not in log.settings]
    parts, error = tmux.outputs([list(command) for command in unknown])
    if len(parts) != len(unknown):
        raise DriverError(f"tmux's settings could not be read: {error}")
    log.settings.update(zip(unknown, parts, strict=True))
    return {command: log.settings[command] for command in commands} | {("list-keys",): bindings}


class ConfigurationReader:
    """tmux has some 600 settings of its own, so only those that differ from the first are kept."""

    def __init__(self) -> None:
        self._first: Settings | None = None
        self._last: list[tuple[dict[tuple[str, ...], str], Configuration]] = []

    def learn_defaults(self, spare: Tmux) -> None:
        """Read a tmux that nothing has touched, so that no scenario's settings count as usual."""
        if self._first is None:
            pane = spare.run("new-session", "-dPF", "#{pane_id}", "sleep", "60").stdout.strip()
            row = PaneRow(session=pane, window=pane, pane=pane)
            self.parse(read_printed(spare, CommandLog(spare), [row]))
            spare.stop()

    def parse(self, printed: dict[tuple[str, ...], str]) -> Configuration:
        """Most steps change no setting, so the last readings of tmux and its twin are kept."""
        for earlier, parsed in self._last:
            if earlier == printed:
                return parsed
        self._last = [(printed, self._parse(printed)), *self._last[:3]]
        return self._last[0][1]

    def _parse(self, printed: dict[tuple[str, ...], str]) -> Configuration:
        owners: Configuration = {}
        for command, text in printed.items():
            owner = command[-1] if "-t" in command else GLOBAL
            if settings := _settings(command[0], command[-1] == "-gwH", text):
                owners.setdefault(owner, {}).update(settings)
        if not owners:
            return {}
        own = owners[GLOBAL]
        for owner, settings in list(owners.items()):
            # A session marks as removed each variable that its client lacked. That hides nothing
            # unless tmux itself has the variable.
            for name in [name for name, value in settings.items() if value is None]:
                if own.get(name) is None:
                    del settings[name]
            if not settings:
                del owners[owner]
        first = self._first = self._first or dict(own)
        changed = {
            name for name, _ in own.items() ^ first.items() if own.get(name) != first.get(name)
        }
        owners[GLOBAL] = {name: own.get(name) for name in sorted(changed)}
        return owners


@functools.lru_cache(maxsize=64)
def _settings(command: str, of_windows: bool, text: str) -> Settings:
    settings: Settings = {}
    if command == "list-keys":
        for repeats, table, key, action in _BINDING.findall(text):
            settings[f"key {key} in the table {table}"] = "-r " + action if repeats else action
    elif command == "show-environment":
        settings = {f"variable {name}": value for name, value in variables_in(text).items()}
    else:
        for line in text.split("\n"):
            name, has_value, value = line.partition(" ")
            if has_value:
                kind = "hook" if _HOOK.fullmatch(name) else "option"
                settings[f"window {kind} {name}" if of_windows else f"{kind} {name}"] = value
    return settings
