"""A second tmux that gets every arrangement, and the plain form of every call.

Its panes run a program that does nothing, so that it has no effect outside itself. Its things are
paired with the main tmux's as they appear, because a server's helper pane shifts later ids.
"""

import getopt
import re
from pathlib import Path
from typing import Literal, TypedDict

from harness.driver import processes
from harness.driver.configuration import ConfigurationReader, read_printed
from harness.driver.loop import DriverError
from harness.driver.tmux import Tmux, join_commands, split_commands
from harness.driver.trace import CommandLog
from harness.driver.witness import Witness
from harness.model.tmux import ENTITIES, TMUX_ID, Entity, PaneRow, State
from harness.support import limits

_INERT = ["sleep", "864000"]
# Commands that start a program: their alias, and their flags as getopt spells them.
_STARTS_A_PROGRAM = {
    "new-session": ("new", "Ac:dDe:EF:f:n:Ps:t:x:Xy:"),
    "new-window": ("neww", "abc:de:F:kn:PSt:"),
    "split-window": ("splitw", "bc:de:fF:hIl:p:Pt:vZ"),
    "respawn-pane": ("respawnp", "c:e:kt:"),
    "respawn-window": ("respawnw", "c:e:kt:"),
    "pipe-pane": ("pipep", "IOot:"),
}
# These would block, or do outside tmux what the main one has done already.
_LEFT_OUT = {"wait-for", "wait", "run-shell", "run", "if-shell", "if", "save-buffer", "saveb"}
_TYPES = ("send-keys", "send")
_TWIN_ONLY = "twin"  # as in %twin3, for a thing that the main tmux lacks

# Whose programs may have ended by themselves: these panes' and, with "new", any just made.
MayEnd = list[str] | Literal["any"]


class Mirrored(TypedDict):
    state: State
    refusal: str  # what tmux said to the last command, if it failed


class Twin:
    def __init__(self, tmux: Tmux, configuration: ConfigurationReader) -> None:
        self.tmux = tmux
        self._witness = Witness(tmux)
        self._log = CommandLog(tmux)
        self._configuration = configuration
        self._forget()

    def _forget(self) -> None:
        self._main_ids: dict[str, str] = {}  # by the twin's own
        self._seen: set[str] = set()  # the main tmux's ids, as they were last time
        self._rows: list[PaneRow] = []
        self._state: State = {"rows": [], "buffers": {}, "attached": [], "configuration": {}}
        processes.HIDDEN.clear()

    def stop(self) -> None:
        self.tmux.stop()
        self._forget()

    def twin_id(self, main_id: str) -> str:
        """A made-up id stays as it is. A thing that only the main tmux has gets one that fails."""
        own = next((own for own, main in self._main_ids.items() if main == main_id), None)
        return own or (f"{main_id[0]}999999" if main_id in self._seen else main_id)

    def follow(self, commands: list[list[str]], main: list[PaneRow], may_end: MayEnd) -> Mirrored:
        """Do what was done to the main tmux, whose panes are now `main`."""
        refusal = ""
        for words in commands:
            harmless = [self._harmless(command) for command in split_commands(words)]
            if mirrored := join_commands([command for command in harmless if command]):
                output = self.tmux.run(*mirrored)
                refusal = (output.stderr.strip() or "it failed") if output.status else ""
        old_panes = {row["pane"] for row in self._rows}
        if commands:
            self._read(main)
        if self._end_programs(main, may_end, old_panes):
            self._read(main)
        self._seen = {row[entity] for row in main for entity in ENTITIES}
        return {"state": self._state, "refusal": refusal}

    def _harmless(self, command: list[str]) -> list[str]:
        """The command with the twin's ids and no real program, or nothing if it is left out."""
        name = command[0]
        if name in _LEFT_OUT or (name in _TYPES and "-X" not in command):
            return []
        for index, flag in enumerate(command[:-1]):
            is_name = flag[-1:] == "s" and name in ("new-session", "new")
            if re.fullmatch(r"-[A-Za-z]*[st]", flag) and not is_name:
                command[index + 1] = TMUX_ID.sub(lambda id: self.twin_id(id[0]), command[index + 1])
        for full_name, (alias, flags) in _STARTS_A_PROGRAM.items():
            if name in (full_name, alias):
                return _with_inert_program(full_name, flags, command)
        return command

    def _read(self, main: list[PaneRow]) -> None:
        state, pid = self._witness.read_without_screens()
        self._rows = state["rows"]
        if not self._rows:
            self._await_exit()
        elif pid not in processes.HIDDEN:
            processes.HIDDEN.add(pid)
        self._pair(main)
        configuration = self._configuration.parse(read_printed(self.tmux, self._log, self._rows))
        self._state = {
            "rows": [self._under_main_ids(row) for row in self._rows],
            "buffers": state["buffers"],
            "attached": sorted(map(self._main_id, state["attached"])),
            "configuration": {self._main_id(owner): each for owner, each in configuration.items()},
        }

    def _await_exit(self) -> None:
        """A tmux with no session exits, and one that is started meanwhile often fails."""
        self.tmux.stop()
        for pid in processes.HIDDEN:
            self.tmux.loop.until(lambda: not Path(f"/proc/{pid}").exists(), 1, every=0.002)  # noqa: B023
        processes.HIDDEN.clear()

    def _main_id(self, own: str) -> str:
        if not TMUX_ID.fullmatch(own):
            return own
        return self._main_ids.get(own) or own[0] + _TWIN_ONLY + own[1:]

    def _under_main_ids(self, row: PaneRow) -> PaneRow:
        translated = row.copy()
        for entity in ENTITIES:
            translated[entity] = self._main_id(row[entity])
        return translated

    def _pair(self, main: list[PaneRow]) -> None:
        """Pair what is new on both sides: by its place where that agrees, then in order."""
        present = {row[entity] for row in self._rows for entity in ENTITIES}
        self._main_ids = {own: id for own, id in self._main_ids.items() if own in present}
        for entity in reversed(ENTITIES):
            taken = {*self._seen, *self._main_ids.values()}
            theirs = {row[entity]: _place(row, entity) for row in main if row[entity] not in taken}
            unplaced = []
            for row in self._rows:
                if row[entity] in self._main_ids or row[entity] in unplaced:
                    continue
                place = _place(self._under_main_ids(row), entity)
                if match := next((id for id, there in theirs.items() if there == place), None):
                    self._main_ids[row[entity]] = match
                    del theirs[match]
                else:
                    unplaced.append(row[entity])
            in_order = sorted(unplaced, key=_number), sorted(theirs, key=_number)
            self._main_ids.update(zip(*in_order, strict=False))

    def _end_programs(self, main: list[PaneRow], may_end: MayEnd, old_panes: set[str]) -> bool:
        """The twin's programs never end or leave a mode, so we do that where the real ones did."""
        in_main = {row["pane"]: row for row in main}
        changed = False
        for row in {row["pane"]: row for row in self._rows}.values():
            pane = self._main_id(row["pane"])
            is_new = row["pane"] not in old_panes
            if row["dead"] or not (
                may_end == "any" or pane in may_end or (is_new and "new" in may_end)
            ):
                continue
            if pane not in in_main or in_main[pane]["dead"]:
                self._end_program(row)
                changed = True
            elif row["in_mode"] and not in_main[pane]["in_mode"]:
                self.tmux.run("send-keys", "-X", "-t", row["pane"], "cancel")
                changed = True
        return changed

    def _end_program(self, row: PaneRow) -> None:
        processes.kill(row["pid"])

        def ended() -> bool:
            living = self.tmux.ask([["list-panes", "-a", "-F", "#{pane_id} #{pane_dead}"]]).stdout
            return f"{row['pane']} 0" not in living.splitlines()

        if not self.tmux.loop.until(ended, limits.TMUX_SECONDS, every=0.002):
            raise DriverError("a pane of the twin tmux did not end")


def _with_inert_program(name: str, flags: str, command: list[str]) -> list[str]:
    try:
        options, program = getopt.getopt(command[1:], flags)
    except getopt.GetoptError:
        return []  # a flag of a newer tmux: the two then differ, and the twin is not used
    without_program = command[: len(command) - len(program)]
    if name == "pipe-pane":
        return [*without_program, "cat >/dev/null"] if any(program) else without_program
    joins_a_group = name == "new-session" and "-t" in dict(options)
    return without_program if joins_a_group else [*without_program, *_INERT]


def _place(row: PaneRow, entity: Entity) -> tuple[object, ...]:
    if entity == "session":
        return (row["session_name"],)
    if entity == "window":
        return row["session"], row["window_index"]
    return row["window"], row["pane_index"]


def _number(id: str) -> int:
    return int(id[1:])
