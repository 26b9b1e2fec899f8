"""A second tmux that gets every arrangement, and the plain form of every call.

Its panes run a program that does nothing, so that it has no effect outside itself. Its things are
paired with the main tmux's as they appear, because a server's helper pane shifts later ids.
"""

import getopt
import itertools
import re
from pathlib import Path
from typing import Literal, TypedDict

from harness.driver import processes
from harness.driver.configuration import ConfigurationReader, read_printed
from harness.driver.loop import DriverError
from harness.driver.tmux import Tmux, join_commands, split_commands
from harness.driver.trace import CommandLog
from harness.driver.witness import Witness
from harness.model.tmux import ENTITIES, TMUX_ID, Entity, SentRow, SentState
from harness.support import limits

_INERT_PROGRAM = ["sleep", "864000"]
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
_SEND_KEYS = ("send-keys", "send")
_NEW_SESSION = ("new-session", "new")
_TARGET_FLAG = re.compile(r"-[A-Za-z]*[st]")  # as -t, -s or -dt
_TWIN_ONLY = "twin"  # as in %twin3, for a thing that the main tmux lacks

# The panes whose programs may have ended by themselves. In a list, "new" means any just made.
MayEnd = list[str] | Literal["any"]
# What tells a thing from its siblings without its id: a name, or a parent and an index.
_Place = tuple[object, ...]


class Mirrored(TypedDict):
    state: SentState
    refusal: str  # what tmux said to the last command, if it failed


class Twin:
    """The second tmux. After each step, `follow` brings it up to date and gives its state."""

    def __init__(self, tmux: Tmux, configuration: ConfigurationReader) -> None:
        self.tmux = tmux
        self._witness = Witness(tmux)
        self._log = CommandLog(tmux)
        self._configuration = configuration
        self._forget()

    def _forget(self) -> None:
        self._main_ids: dict[str, str] = {}  # by the twin's own ids
        self._seen: set[str] = set()  # the main tmux's ids, as they were last time
        self._rows: list[SentRow] = []
        self._state: SentState = {"rows": [], "buffers": {}, "attached": [], "configuration": {}}
        processes.HIDDEN.clear()

    def stop(self) -> None:
        self.tmux.stop()
        self._forget()

    def twin_id(self, main_id: str) -> str:
        """The twin's id for a pane, window or session of the main tmux."""
        for own_id, paired_id in self._main_ids.items():
            if paired_id == main_id:
                return own_id
        if main_id in self._seen:
            # Only the main tmux has it. The same id could be something else here, so it must fail.
            return f"{main_id[0]}999999"
        return main_id  # a scenario made it up

    def follow(self, commands: list[list[str]], main: list[SentRow], may_end: MayEnd) -> Mirrored:
        """Do what was done to the main tmux, whose panes are now `main`."""
        refusal = self._run_harmlessly(commands)
        old_panes = {row["pane"] for row in self._rows}
        if commands:
            self._read(main)
        # Only now are the new panes paired, so that we can tell which of them have ended.
        if self._end_programs_and_modes(main, may_end, old_panes):
            self._read(main)
        self._seen = _all_ids(main)
        return {"state": self._state, "refusal": refusal}

    def _run_harmlessly(self, command_lines: list[list[str]]) -> str:
        """Return what tmux said if the last command line that was run failed."""
        refusal = ""
        for words in command_lines:
            commands = []
            for command in split_commands(words):
                if harmless := self._harmless(command):
                    commands.append(harmless)
            if not commands:
                continue
            output = self.tmux.do(join_commands(commands))
            refusal = ""
            if output.status:
                refusal = output.stderr.strip() or "it failed"
        return refusal

    def _harmless(self, command: list[str]) -> list[str]:
        """The command with the twin's ids and no real program, or nothing if it is left out."""
        name = command[0]
        # With -X, send-keys types nothing: it gives a command to a mode, and the twin has modes.
        types_keys = name in _SEND_KEYS and "-X" not in command
        if name in _LEFT_OUT or types_keys:
            return []
        command = self._with_twin_ids(command)
        for full_name, (alias, flags) in _STARTS_A_PROGRAM.items():
            if name in (full_name, alias):
                return _with_inert_program(full_name, flags, command)
        return command

    def _with_twin_ids(self, command: list[str]) -> list[str]:
        """Translate the ids in targets only, since any other word is the caller's own text."""
        translated = [command[0]]
        for previous, word in itertools.pairwise(command):
            is_new_name = command[0] in _NEW_SESSION and previous.endswith("s")
            if _TARGET_FLAG.fullmatch(previous) and not is_new_name:
                word = TMUX_ID.sub(lambda found: self.twin_id(found[0]), word)
            translated.append(word)
        return translated

    def _read(self, main: list[SentRow]) -> None:
        """Read the twin, and keep its state under the main tmux's ids."""
        state = self._witness.read(screens=False)
        self._rows = state["rows"]
        if self._rows:
            processes.HIDDEN.add(self._witness.tmux_pid)
        else:
            self._await_exit()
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
            self._await_process_gone(pid)
        processes.HIDDEN.clear()

    def _await_process_gone(self, pid: int) -> None:
        self.tmux.loop.until(lambda: not Path(f"/proc/{pid}").exists(), 1, every=0.002)

    def _main_id(self, own_id: str) -> str:
        if not TMUX_ID.fullmatch(own_id):
            return own_id  # the owner of the global settings
        if own_id in self._main_ids:
            return self._main_ids[own_id]
        return own_id[0] + _TWIN_ONLY + own_id[1:]

    def _under_main_ids(self, row: SentRow) -> SentRow:
        translated = row.copy()
        for entity in ENTITIES:
            translated[entity] = self._main_id(row[entity])
        return translated

    def _pair(self, main: list[SentRow]) -> None:
        """Forget the pairs of what has gone, and pair what is new on both sides."""
        present = _all_ids(self._rows)
        self._main_ids = {own: id for own, id in self._main_ids.items() if own in present}
        # A window's place names its session, and a pane's names its window. Hence this order.
        self._pair_new("session", main)
        self._pair_new("window", main)
        self._pair_new("pane", main)

    def _pair_new(self, entity: Entity, main: list[SentRow]) -> None:
        """Pair those that are in the same place, and then the rest in the order of their ids."""
        taken = {*self._seen, *self._main_ids.values()}
        new_in_main = {}  # the place of each, by its id
        for row in main:
            if row[entity] not in taken:
                new_in_main[row[entity]] = _place(row, entity)

        unplaced = []
        for row in self._rows:
            own_id = row[entity]
            if own_id in self._main_ids or own_id in unplaced:
                continue
            place = _place(self._under_main_ids(row), entity)
            if main_id := _id_at(place, new_in_main):
                self._main_ids[own_id] = main_id
                del new_in_main[main_id]
            else:
                unplaced.append(own_id)

        own_ids = sorted(unplaced, key=_number)
        main_ids = sorted(new_in_main, key=_number)
        self._main_ids.update(zip(own_ids, main_ids, strict=False))

    def _end_programs_and_modes(
        self, main: list[SentRow], may_end: MayEnd, old_panes: set[str]
    ) -> bool:
        """The twin's programs never end or leave a mode, so we do that where the real ones did.

        Return whether that changed anything.
        """
        main_panes = {row["pane"]: row for row in main}
        own_panes = {row["pane"]: row for row in self._rows}  # a linked pane has several rows
        changed = False
        for own_id, row in own_panes.items():
            main_id = self._main_id(own_id)
            if row["dead"] or not _may_have_ended(main_id, own_id not in old_panes, may_end):
                continue
            main_row = main_panes.get(main_id)
            if main_row is None or main_row["dead"]:
                self._end_program(row)
                changed = True
            elif row["in_mode"] and not main_row["in_mode"]:
                self.tmux.run("send-keys", "-X", "-t", own_id, "cancel")
                changed = True
        return changed

    def _end_program(self, row: SentRow) -> None:
        processes.kill(row["pid"])

        def ended() -> bool:
            listed = self.tmux.ask([["list-panes", "-a", "-F", "#{pane_id} #{pane_dead}"]]).stdout
            return f"{row['pane']} 0" not in listed.splitlines()

        if not self.tmux.loop.until(ended, limits.TMUX_SECONDS, every=0.002):
            raise DriverError("a pane of the twin tmux did not end")


def _all_ids(rows: list[SentRow]) -> set[str]:
    ids: set[str] = set()
    for row in rows:
        ids.update((row["session"], row["window"], row["pane"]))
    return ids


def _may_have_ended(pane: str, is_new: bool, may_end: MayEnd) -> bool:
    if may_end == "any" or pane in may_end:
        return True
    return is_new and "new" in may_end


def _with_inert_program(name: str, flags: str, command: list[str]) -> list[str]:
    """The command, with a program that does nothing in place of the one that it would start."""
    try:
        options, program = getopt.getopt(command[1:], flags)
    except getopt.GetoptError:
        return []  # a flag of a newer tmux: the two then differ, and the twin is not used
    without_program = command[: len(command) - len(program)]
    if name == "pipe-pane":
        if not any(program):
            return without_program  # it closes the pipe
        return [*without_program, "cat >/dev/null"]
    if name == "new-session" and "-t" in dict(options):
        return without_program  # a session that joins a group takes no program
    return [*without_program, *_INERT_PROGRAM]


def _place(row: SentRow, entity: Entity) -> _Place:
    if entity == "session":
        return (row["session_name"],)
    if entity == "window":
        return row["session"], row["window_index"]
    return row["window"], row["pane_index"]


def _id_at(place: _Place, places: dict[str, _Place]) -> str | None:
    for id, its_place in places.items():
        if its_place == place:
            return id
    return None


def _number(id: str) -> int:
    return int(id[1:])
