"""A transcript of the docs site, as a recording."""

import re
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from harness.adapters.ports import find_port, port_names, surface_of_installed
from harness.contract.scenarios import all_scenarios
from harness.model.adapter import Surface
from harness.model.ports import Port
from harness.model.recording import DEFAULT_REVISION, CellKey, Recording
from harness.support.errors import did_you_mean
from harness.support.files import Json
from harness.support.schemas import FORMAT, invalid_key, validate_file
from harness.transcripts.matching import read_as
from harness.transcripts.states import state_of
from harness.transcripts.steps import StepBuilder

_STAND_INS = {"projectDirectory": "project_directory", "generation": "generation"}


def is_site_transcript(data: object) -> bool:
    return isinstance(data, dict) and "cell" not in data and bool(data.keys() & {"repo", "sandbox"})


def recording_of(data: Json, path: Path) -> Recording:
    validate_file(data, "site-transcript", path)
    port = _port_of(data["repo"], path)
    readings = [
        read_as(scenario, surface, data["steps"])
        for surface in _surfaces(port, data["revision"])
        for name, scenario in all_scenarios().items()
        if name.startswith("example/")
    ]
    reading = max(readings, key=lambda each: each.fit)
    stored = [(data.get("tmuxBefore"), cast(list[str | int], ["tmuxBefore"]))]
    stored += [(step.get("tmux"), ["steps", n, "tmux"]) for n, step in enumerate(data["steps"])]
    states = [state_of(state, path, place) if state else None for state, place in stored]
    builder = StepBuilder(reading, data, states)
    builder.build()
    rewritten = data["sandbox"].get("rewritten", {})
    settings = reading.scenario.data.settings
    if "prompt" in data:
        settings = replace(settings, prompt=data["prompt"])
    recording = Recording(
        format=FORMAT,
        cell=CellKey(
            port=port.name,
            version=re.sub(r"^([0-9a-f]{9})[0-9a-f]{31}$", r"commit-\1", data["revision"]),
            tmux=data["sandbox"]["tmux"].removeprefix("tmux "),
            protocol=DEFAULT_REVISION,  # the only one that the site's recorder asks for
            scenario=reading.scenario.id,
        ),
        source="docs",
        scenario=settings,
        surface=reading.surface,
        places={"project": project} if (project := rewritten.get("projectDirectory")) else {},
        servers=[builder.server.log],
        states=builder.states,
        steps=builder.steps,
    )
    recording.rewrites = [
        {"kind": kind, "stand_in": rewritten[key]}
        for key, kind in _STAND_INS.items()
        if key in rewritten
    ]
    return recording


def _port_of(repository: str, path: Path) -> Port:
    ports = {port.repository.lower(): port for port in map(find_port, port_names())}
    if repository.lower() not in ports:
        cause = f"{repository!r:.80} is no port's repository"
        raise invalid_key(path, ["repo"], cause, did_you_mean(repository, ports))
    return ports[repository.lower()]


def _surfaces(port: Port, revision: str) -> list[Surface]:
    """Of those that fit the calls equally, the first wins: the revision's own, else the newest."""
    own = [surface_of_installed(port, revision)] if "." in revision else []
    return [*own, *reversed(port.surfaces)]
