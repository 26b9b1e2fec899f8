"""Give sandboxes the programs that only some scenarios need."""

from collections.abc import Iterable
from dataclasses import replace

from harness.install.extra_programs import with_extra_programs
from harness.model.scenario import ScenarioSettings
from harness.sandbox.backend import Environment
from harness.support.progress import Progress


def programs_needed_by(scenarios: Iterable[ScenarioSettings]) -> list[str]:
    names: set[str] = set()
    for settings in scenarios:
        names.update(settings.needed_programs)
    return sorted(names)


def with_programs(
    environment: Environment, names: Iterable[str], progress: Progress
) -> Environment:
    """The environment with these programs. One that cannot be had gets a note, and is no error."""
    names = list(names)
    tools = environment.tools
    # An image has them all, so that another choice of scenarios builds no other image.
    if environment.isolation != "docker":
        tools = with_extra_programs(tools, names, progress)

    again = "`conform install` tries again"
    if environment.isolation == "docker":
        again = "after `conform clean`, a new image tries again"
    missing = {name: why for name, why in tools.missing_programs.items() if name in names}
    notes = list(tools.notes)
    for why in missing.values():
        notes.append(f"{why} The scenarios that need it are unsupported; {again}.")
    return replace(environment, tools=replace(tools, missing_programs=missing, notes=notes))


def why_programs_are_missing(environment: Environment, settings: ScenarioSettings) -> str:
    """Why the scenario cannot be played in this environment, or "" if it can."""
    for name in settings.needed_programs:
        if why := environment.tools.missing_programs.get(name):
            return f"it needs {name}, which could not be installed here ({why.rstrip('.')})"
    return ""


def environment_for(environment: Environment, settings: ScenarioSettings) -> Environment:
    """The environment to play the scenario in: with its own versions of tmux, if it has any."""
    versions = settings.tmux_versions
    if versions is None:
        return environment
    tools = environment.tools
    program = tools.programs[f"tmux-{versions.program}"]
    running = tools.programs[f"tmux-{versions.running}"]
    # Panes find the same program as the server does, as they would after an upgrade.
    tools = replace(
        tools,
        tmux=f"{program.folder}/tmux",
        running_tmux=f"{running.folder}/tmux",
        path=[program.folder, *tools.path],
    )
    return replace(environment, tools=tools)
