"""Scenarios, from contracts/scenarios/<area>/<name>.toml. docs/scenarios.md gives the format."""

import fnmatch
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from harness.contract.generated import DEFAULT_AREAS, THOROUGH, generate
from harness.contract.operations import operations
from harness.contract.traps import traps
from harness.contract.variables import VARIABLE
from harness.contract.variables import fill as fill
from harness.contract.worlds import WORLDS, worlds
from harness.model.recording import REVISIONS
from harness.model.scenario import (
    STEP_KINDS,
    ScenarioData,
    scenario_from_json,
    scenario_to_json,
)
from harness.model.stored import to_json, wrong_shape
from harness.model.wire import strings_in
from harness.support.errors import UsageError, did_you_mean
from harness.support.files import Json, read_toml
from harness.support.paths import CONTRACTS
from harness.support.schemas import invalid_key, own_schema, validate_file, validate_part

SCENARIOS = CONTRACTS / "scenarios"
_FILE_AND_CASE = re.compile(r"(.*\.toml)(?::(.*))?", re.IGNORECASE | re.DOTALL)
_ONLY_FOR_OPERATIONS = ("args", "during", "copies", "tamper", "address")
_RUN_TIME_VARIABLES = {"n", "project", "home"}


@dataclass(frozen=True)
class Scenario:
    id: str
    path: Path  # for one that has no file, what an error should call it
    document: Json  # with its case filled in; call `validate` before trusting it

    @functools.cached_property
    def data(self) -> ScenarioData:
        try:
            return scenario_from_json(self.document)
        except (msgspec.ValidationError, KeyError, TypeError) as error:
            self.validate()  # the schema says better what is wrong
            if not isinstance(error, msgspec.ValidationError):
                raise
            raise wrong_shape(self.path, error, "Correct that value.") from None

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
        """Those that a default run plays it on. Empty if that is only the server's usual one."""
        if self.id.startswith("protocol/"):
            return self.data.settings.revisions or list(REVISIONS)
        return self.data.settings.revisions

    @property
    def file_and_case(self) -> str:
        """What picks it, and no other case of its file, on the command line."""
        case = self.id.removeprefix(f"{self.path.parent.name}/{self.path.stem}")
        return f"{self.path}:{case[1:]}" if case else str(self.path)

    def validate(self) -> None:
        validate_file(self.document, "scenario", self.path)
        if "trap" in self.document and self.document["trap"] not in traps():
            trap = self.document["trap"]
            raise invalid_key(
                self.path, ["trap"], f"unknown trap {trap!r}", did_you_mean(trap, traps())
            )
        names: set[str] = set()
        for index, step in enumerate(self.document["steps"]):
            _validate_step(step, names, self.path, ["steps", index])
            names.update([step.get("as", ""), *step.get("names", {})])


def expect_keys() -> set[str]:
    step = own_schema("scenario")["properties"]["steps"]["items"]
    return set(step["properties"]["expect"]["properties"])


def load_file(path: Path) -> list[Scenario]:
    """The file's scenario, or one for each of its cases."""
    data = read_toml(path)
    name = f"{path.parent.name}/{path.stem}"
    shapes = own_schema("scenario")["properties"]
    _put_in_its_world(data, path)
    defaults = data.pop("defaults", {})
    validate_part(defaults, shapes["defaults"], path, ["defaults"])
    if "cases" not in data:
        return [Scenario(name, path, fill(data, fill(defaults, {})))]
    cases = data.pop("cases")
    validate_part(cases, shapes["cases"], path, ["cases"])
    scenarios = []
    for case, variables in cases.items():
        filled = fill(data, fill(defaults | variables, {}))
        if str(variables.get("trap")) in traps():
            filled["trap"] = variables["trap"]
        scenarios.append(Scenario(f"{name}-{case}", path, filled))
    return scenarios


def _put_in_its_world(data: Json, path: Path) -> None:
    if "world" not in data or not isinstance(data.get("steps"), list):
        return
    name = str(data.pop("world"))
    if name not in worlds():
        raise invalid_key(path, ["world"], f"unknown world {name!r}", did_you_mean(name, worlds()))
    settings = to_json(worlds()[name].settings)
    del settings["title"]
    data.update(settings)
    data["steps"] = [*to_json(worlds()[name].arrangement()), *data["steps"]]


@functools.cache
def all_scenarios() -> dict[str, Scenario]:
    """Those of a default run."""
    scenarios = dict(_in_area("*"))
    for area in DEFAULT_AREAS:
        scenarios |= _in_area(area)
    return scenarios


@functools.cache
def _in_area(area: str) -> dict[str, Scenario]:
    paths = sorted(SCENARIOS.glob(f"{area}/*.toml"))
    scenarios = {scenario.id: scenario for path in paths for scenario in load_file(path)}
    for id, data in generate(area):
        scenarios[id] = Scenario(id, WORLDS, scenario_to_json(data))
    return scenarios


@functools.cache
def areas() -> set[str]:
    """The first parts of the contract's ids."""
    written = {folder.name for folder in SCENARIOS.iterdir() if folder.is_dir()}
    return {*written, *DEFAULT_AREAS, THOROUGH}


def bundled_scenario(id: str) -> Scenario | None:
    """It reads only that scenario's area."""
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
    """Those that any pattern picks, validated. A pattern is a glob, an area or a file's path."""
    chosen: dict[str, Scenario] = {}
    for pattern in patterns or ["*"]:
        file, case = split_file_and_case(pattern)
        if file:
            path = Path(file).resolve()
            found = load_file(path)
            if case is not None:
                found = [each for each in found if each.file_and_case == f"{path}:{case}"]
        else:
            area = pattern.partition("/")[0]
            # Reading one area, not all, lets a run of a single cell start sooner.
            among = _in_area(area) if area.isalpha() else all_scenarios()
            if thorough:
                among = among | _in_area(THOROUGH)
            found = [each for name, each in among.items() if _picks(pattern, name)]
        if not found:
            raise UsageError(
                f"No scenario matches {pattern!r}.",
                f"{did_you_mean(pattern, all_scenarios())} `conform list` shows them all.",
            )
        chosen |= {scenario.id: scenario for scenario in found}
    for scenario in chosen.values():
        if not scenario.is_generated:  # a test validates those, which takes seconds
            scenario.validate()
    return list(chosen.values())


def _picks(pattern: str, name: str) -> bool:
    return fnmatch.fnmatchcase(name, pattern) or name.startswith(pattern.rstrip("/") + "/")


def _validate_step(step: Json, names: set[str], path: Path, place: list[str | int]) -> None:
    if sum(kind in step for kind in STEP_KINDS) != 1:
        raise invalid_key(
            path, place, "a step does one thing", f"Give exactly one of: {', '.join(STEP_KINDS)}."
        )
    if "op" in step:
        if step["op"] not in operations():
            cause = f"unknown operation {step['op']!r}"
            raise invalid_key(path, [*place, "op"], cause, did_you_mean(step["op"], operations()))
        schema = operations()[step["op"]].arguments
        validate_part(step.get("args", {}), schema, path, [*place, "args"])
    for selector in step.get("expect", {}).get("answer", {}):
        if not selector.startswith("$"):
            cause, next_step = f"{selector!r} is no path", f'Write "$.{selector}", with the quotes.'
            raise invalid_key(path, [*place, "expect", "answer"], cause, next_step)
        if not _is_a_path(selector):
            cause, next_step = f"{selector!r} is not JSONPath", 'Write one such as "$.panes[0].id".'
            raise invalid_key(path, [*place, "expect", "answer"], cause, next_step)
    for key, kind, other in (("args", "tool", "arguments"), ("arguments", "op", "args")):
        if key in step and kind in step:
            cause = f"a step with `{kind}` takes no `{key}`"
            raise invalid_key(path, [*place, key], cause, f"Call it `{other}`.")
    for key in _ONLY_FOR_OPERATIONS:
        if key in step and "op" not in step:
            cause = f"a step with no `op` takes no `{key}`"
            raise invalid_key(path, [*place, key], cause, "Remove it.")
    used = {found.partition(".")[0] for s in strings_in(step) for found in VARIABLE.findall(s)}
    used.update(_names_of_targets(step))
    for name in sorted(used - names - _RUN_TIME_VARIABLES):
        cause = f"no earlier step is named {name!r}"
        next_step = f"Name one with `as`, or set it in [cases]. {did_you_mean(name, names)}"
        raise invalid_key(path, place, cause, next_step)


def _is_a_path(selector: str) -> bool:
    import jsonpath  # slow to import, and few scenarios need it

    try:
        jsonpath.compile(selector)
    except jsonpath.JSONPathError:
        return False
    return True


def _names_of_targets(step: Json) -> list[str]:
    feeds: list[Json] = [action["feed"] for action in step.get("during", []) if "feed" in action]
    if "feed" in step:
        feeds.append(step["feed"])
    names = [feed["pane"] for feed in feeds]
    if "attach" in step:
        names.append(step["attach"])
    if "inside" in step:
        names.append(step["inside"])
    for role in operations()[step["op"]].targets if "op" in step else ():
        reference = step["args"][role]
        if isinstance(reference, str):
            names.append(reference)
        elif "of" in reference:
            names.append(reference["of"])
    return names
