"""Programs that only some scenarios need: zsh, and tmux in other versions than that of --tmux."""

import functools
from collections.abc import Iterable
from dataclasses import replace

from harness.install import conda
from harness.install.job import ASK_SECONDS, Job
from harness.install.tools import check_tmux
from harness.model.ports import ExtraProgram, Tools
from harness.support.background import in_background
from harness.support.files import Json
from harness.support.progress import Progress

# Each is the name of a lock. contracts/schemas/scenario.json lets a scenario ask for no others.
EXTRA_PROGRAMS = ("zsh", "tmux-3.1", "tmux-3.2a", "tmux-3.4", "tmux-3.6a")


def with_extra_programs(tools: Tools, names: Iterable[str], progress: Progress) -> Tools:
    """The tools, with each of these programs or with the reason why it cannot be had."""
    under_way = {}
    for name in names:
        under_way[name] = in_background(functools.partial(_provide, name, progress))

    programs = {}
    missing = {}
    path = list(tools.path)
    mounts = list(tools.mounts)
    for name, future in under_way.items():
        try:
            program = future.result()
        except conda.Unavailable as error:
            missing[name] = error.message.splitlines()[0]
            continue
        programs[name] = program
        if program.prefix not in mounts:
            mounts.append(program.prefix)
        if not _is_tmux(name):  # PATH has one tmux, and a scenario that wants another says which
            path.append(program.folder)
    return replace(tools, path=path, mounts=mounts, programs=programs, missing_programs=missing)


def _is_tmux(name: str) -> bool:
    return name.startswith("tmux-")


def _provide(name: str, progress: Progress) -> ExtraProgram:
    # --tmux may name the same entry of the cache, so a tmux must leave the same facts there.
    check = check_tmux if _is_tmux(name) else _check_zsh
    prefix, facts = conda.provide(name, check, progress, retries_at_once=False)
    return ExtraProgram(str(prefix), facts["version"])


def _check_zsh(job: Job) -> Json:
    # Its line editor is a module, which it finds only if conda has rewritten its prefix well.
    script = "zmodload zsh/zle && print $ZSH_VERSION"
    said = job.run("checking it", [job.folder / "bin/zsh", "-fc", script], seconds=ASK_SECONDS)
    return {"version": said.strip()}
