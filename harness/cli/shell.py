"""`conform shell`."""

import argparse

from harness.adapters.ports import surface_for, surface_of_installed
from harness.cli import options
from harness.cli.targets import targets_from, tmuxes_from
from harness.sandbox.choose import backend_named, choose_isolation
from harness.sandbox.programs import with_programs
from harness.sandbox.shell import open_shell
from harness.support.errors import UsageError
from harness.support.progress import to_stderr

EXAMPLE = "conform shell julia --from ../libtmux-julia"


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_target_options(parser, ports=1)
    options.add_isolation_option(parser)


def execute(args: argparse.Namespace) -> int:
    (target,) = targets_from(args)
    tmux, *others = tmuxes_from(args)
    if others:
        raise UsageError("A shell has one tmux.", "Give --tmux once.")
    surface_for(target.port, target.version)  # refuse a release with no surface before installing
    isolation, why = choose_isolation(args.isolation, [target], to_stderr)
    to_stderr(f"Isolation: {isolation} ({why}).")
    environment = backend_named(isolation).prepare(target, tmux, to_stderr)
    environment = with_programs(environment, ["zsh"], to_stderr)
    version = environment.installed.version
    surface = surface_of_installed(target.port, target.version or version)
    to_stderr(f"{target.port.name} {version}, tmux {environment.tools.tmux_version}.")
    to_stderr('`server` starts it as a run would, and its tmux is to be at `tmux -S "$SOCKET"`.')
    return open_shell(environment, surface.launch)
