"""Scenarios, from contracts/scenarios/<area>/<name>.toml. docs/scenarios.md gives the format."""

import fnmatch
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from harness.contract.generated import DEFAULT_AREAS, THOROUGH, generate
from harness.contract.traps import traps
from harness.contract.validation import validate_scenario
from harness.contract.variables import fill
from harness.contract.worlds import WORLDS, worlds
from harness.model.recording import REVISIONS
from harness.model.scenario import ScenarioData, scenario_from_json, scenario_to_json
from harness.model.stored import to_json
from harness.support.errors import UsageError, did_you_mean
from harness.support.files import Json, read_toml
from harness.support.paths import CONTRACTS
from harness.support.schemas import invalid_key, own_schema, validate_part

SCENARIOS = CONTRACTS / "scenarios"
_FILE_AND_CASE = re.compile(r"(.*\.toml)(?::(.*))?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Scenario:
    """A scenario, and where it came from. `select_scenarios` gives ones that are ready to play."""

    id: str
    path: Path  # for one that has no file, what an error should call it
    document: Json  # with its case filled in; call `validate` before trusting it

    @functools.cached_property
    def data(self) -> ScenarioData:
        """Its settings and steps. Raises InvalidFile if the document is no scenario."""
        try:
            return scenario_from_json(self.document)
        except (msgspec.ValidationError, KeyError, TypeError):
            # Validating is slow, so it is not done first. But it says better what is wrong.
            self.validate()
            raise

    @classmethod
    def from_data(cls, id: str, data: ScenarioData) -> "Scenario":
        scenario = cls(id, Path(id), scenario_to_json(data))
        scenario.validate()
        return scenario

    @property
    def is_bundled(self) -> bool:
        return self.path.is_relative_to(SCENARIOS) or self.is_generated

    @property
    def is_generated(self) -> bool:
        return self.path == WORLDS

    @property
    def revisions(self) -> list[str]:
        """The revisions of a default run. With none, it plays on the server's usual one."""
        if self.id.startswith("protocol/"):
            return self.data.settings.revisions or list(REVISIONS)
        return self.data.settings.revisions

    @property
    def file_and_case(self) -> str:
        """What picks it, and no other case of its file, on the command line."""
        case = self.id.removeprefix(f"{self.path.parent.name}/{self.path.stem}")
        return f"{self.path}:{case[1:]}" if case else str(self.path)

    def validate(self) -> None:
        """Raise InvalidFile, which names the file and the key, if it has a mistake."""
        validate_scenario(self.document, self.path)


def expect_keys() -> set[str]:
    """Every key that a step's `expect` may have."""
    step = own_schema("scenario")["properties"]["steps"]["items"]
    return set(step["properties"]["expect"]["properties"])


def load_file(path: Path) -> list[Scenario]:
    """The file's scenario, or one for each of its cases. They are not validated."""
    document = read_toml(path)
    name = f"{path.parent.name}/{path.stem}"
    schemas = own_schema("scenario")["properties"]
    # The world comes first, so that a case's variables are filled into its steps too.
    _put_in_its_world(document, path)
    defaults = document.pop("defaults", {})
    validate_part(defaults, schemas["defaults"], path, ["defaults"])
    if "cases" not in document:
        return [Scenario(name, path, _fill_case(document, defaults))]
    cases = document.pop("cases")
    validate_part(cases, schemas["cases"], path, ["cases"])
    scenarios = []
    for case, variables in cases.items():
        filled = _fill_case(document, defaults | variables)
        # A case may name a trap of its own.
        trap = variables.get("trap")
        if isinstance(trap, str) and trap in traps():
            filled["trap"] = trap
        scenarios.append(Scenario(f"{name}-{case}", path, filled))
    return scenarios


def _fill_case(document: Json, variables: Json) -> Json:
    # A variable's own value may be a `repeat` table, which the inner `fill` turns into text.
    filled: Json = fill(document, fill(variables, {}))
    return filled


def _put_in_its_world(document: Json, path: Path) -> None:
    """Replace the key `world` with that world's settings and the steps that make it."""
    if "world" not in document or not isinstance(document.get("steps"), list):
        return  # validation reports steps that are missing, or are no list
    name = str(document.pop("world"))
    if name not in worlds():
        raise invalid_key(path, ["world"], f"unknown world {name!r}", did_you_mean(name, worlds()))
    world = worlds()[name]
    if world.trouble:
        next_step = 'Write world = "plain", and give the step a `disturb`.'
        raise invalid_key(path, ["world"], f"{name} is a disturbance, and no state", next_step)
    settings = to_json(world.settings)
    del settings["title"]
    document.update(settings)
    document["steps"] = to_json(world.arrangement()) + document["steps"]


@functools.cache
def all_scenarios() -> dict[str, Scenario]:
    """The scenarios of a default run, by id. They are not validated."""
    scenarios = dict(_in_area("*"))
    for area in DEFAULT_AREAS:
        scenarios |= _in_area(area)
    return scenarios


@functools.cache
def _in_area(area: str) -> dict[str, Scenario]:
    """The written and generated scenarios of one area, or for "*" all the written ones."""
    scenarios = {}
    for path in sorted(SCENARIOS.glob(f"{area}/*.toml")):
        for scenario in load_file(path):
            scenarios[scenario.id] = scenario
    for id, data in generate(area).items():
        scenarios[id] = Scenario(id, WORLDS, scenario_to_json(data))
    return scenarios


@functools.cache
def areas() -> set[str]:
    """The first parts of the contract's ids."""
    written = {folder.name for folder in SCENARIOS.iterdir() if folder.is_dir()}
    return {*written, *DEFAULT_AREAS, THOROUGH}


def bundled_scenario(id: str) -> Scenario | None:
    """The contract's scenario with that id, if any. Only its own area is read, for speed."""
    area = id.partition("/")[0]
    return _in_area(area).get(id) if area in areas() else None


def split_file_and_case(pattern: str) -> tuple[str | None, str | None]:
    """The two parts of `FILE.toml` or `FILE.toml:CASE`. A glob or an area has neither."""
    parts = _FILE_AND_CASE.fullmatch(pattern)
    if parts is None:
        return None, None
    return parts[1], parts[2]


def scenario_files(folder: Path) -> list[Path]:
    """The TOML files in and under a user's folder, but for hidden ones."""
    files = []
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() == ".toml" and not path.name.startswith("."):
            files.append(path)
    return files


def select_scenarios(patterns: Iterable[str], thorough: bool = False) -> list[Scenario]:
    """The scenarios that any pattern picks, validated. A pattern is a glob, an area or a file."""
    chosen: dict[str, Scenario] = {}
    for pattern in patterns or ["*"]:
        file, case = split_file_and_case(pattern)
        found = _from_file(Path(file).resolve(), case) if file else _matching(pattern, thorough)
        if not found:
            raise UsageError(
                f"No scenario matches {pattern!r}.",
                f"{did_you_mean(pattern, all_scenarios())} `conform list` shows them all.",
            )
        for scenario in found:
            chosen[scenario.id] = scenario
    for scenario in chosen.values():
        if not scenario.is_generated:  # a test validates those, which takes seconds
            scenario.validate()
    return list(chosen.values())


def _from_file(path: Path, case: str | None) -> list[Scenario]:
    scenarios = load_file(path)
    if case is None:
        return scenarios
    return [each for each in scenarios if each.file_and_case == f"{path}:{case}"]


def _matching(pattern: str, thorough: bool) -> list[Scenario]:
    """The contract's scenarios whose ids match a glob, or that are in an area."""
    area = pattern.partition("/")[0]
    # Reading one area, not all, lets a run of a single cell start sooner.
    candidates = _in_area(area) if area.isalpha() else all_scenarios()
    if thorough:
        candidates = candidates | _in_area(THOROUGH)
    as_an_area = pattern.rstrip("/") + "/"
    found = []
    for id, scenario in candidates.items():
        if fnmatch.fnmatchcase(id, pattern) or id.startswith(as_an_area):
            found.append(scenario)
    return found
