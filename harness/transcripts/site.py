"""Read a transcript of the docs site as a recording, so that the same checks can judge it."""

import re
from pathlib import Path

from msgspec.structs import replace

from harness.adapters.ports import find_port, port_names, surface_of_installed
from harness.contract.scenarios import all_scenarios
from harness.model.adapter import Surface
from harness.model.ports import Port
from harness.model.recording import DEFAULT_REVISION, CellKey, Recording
from harness.support.errors import did_you_mean
from harness.support.files import Json
from harness.support.schemas import FORMAT, invalid_key, validate_file
from harness.transcripts.matching import Reading, read_as
from harness.transcripts.states import states_in
from harness.transcripts.steps import StepBuilder

# For each key of a transcript's `sandbox.rewritten` that holds a stand-in, our name for its kind.
_STAND_IN_KINDS = {"projectDirectory": "project_directory", "generation": "generation"}


def is_site_transcript(data: object) -> bool:
    if not isinstance(data, dict) or "cell" in data:
        return False
    return "repo" in data or "sandbox" in data


def recording_of(data: Json, path: Path) -> Recording:
    """The recording that we would have made of those calls. Raises InvalidFile."""
    validate_file(data, "site-transcript", path)
    port = _port_of(data["repo"], path)
    revision = data["revision"]
    sandbox = data["sandbox"]
    reading = _best_reading(_surfaces(port, revision), data["steps"])
    builder = StepBuilder(reading, data["steps"], states_in(data, path))
    builder.build(data.get("contracts", {}))

    settings = reading.scenario.data.settings
    rewritten = sandbox.get("rewritten", {})
    places = {}
    if project := rewritten.get("projectDirectory"):
        places["project"] = project
    rewrites = []
    for key, kind in _STAND_IN_KINDS.items():
        if key in rewritten:
            rewrites.append({"kind": kind, "stand_in": rewritten[key]})
    return Recording(
        format=FORMAT,
        cell=CellKey(
            port=port.name,
            version=re.sub(r"^([0-9a-f]{9})[0-9a-f]{31}$", r"commit-\1", revision),
            tmux=sandbox["tmux"].removeprefix("tmux "),
            protocol=DEFAULT_REVISION,  # the only one that the site's recorder asks for
            scenario=reading.scenario.id,
        ),
        source="docs",
        scenario=replace(settings, prompt=data.get("prompt", settings.prompt)),
        surface=reading.surface,
        places=places,
        servers=[builder.server.log],
        states=builder.states,
        steps=builder.steps,
        rewrites=rewrites,
    )


def _best_reading(surfaces: list[Surface], calls: list[Json]) -> Reading:
    """The example and surface that explain the calls best. Of equal ones, the first wins."""
    examples = [each for each in all_scenarios().values() if each.id.startswith("example/")]
    readings = []
    for surface in surfaces:
        for scenario in examples:
            readings.append(read_as(scenario, surface, calls))
    return max(readings, key=lambda each: each.fit)


def _port_of(repository: str, path: Path) -> Port:
    ports = {port.repository.lower(): port for port in map(find_port, port_names())}
    if repository.lower() not in ports:
        cause = f"{repository!r:.80} is no port's repository"
        raise invalid_key(path, ["repo"], cause, did_you_mean(repository, ports))
    return ports[repository.lower()]


def _surfaces(port: Port, revision: str) -> list[Surface]:
    """The surfaces to try, the likeliest first: the revision's own, and then from the newest."""
    newest_first = list(reversed(port.surfaces))
    is_a_version = "." in revision  # and not a commit
    if is_a_version:
        return [surface_of_installed(port, revision), *newest_first]
    return newest_first
