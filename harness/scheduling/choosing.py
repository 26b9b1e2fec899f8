"""Which scenarios a run has: the contract's, an adapter's own, and the user's files and folders."""

import fnmatch
from pathlib import Path

from harness.contract.scenarios import Scenario, areas, load_file, scenario_files, select_scenarios
from harness.model.ports import Port
from harness.support.errors import UsageError


def choose_scenarios(words: list[str], ports: list[Port], thorough: bool = False) -> list[Scenario]:
    """A word is a glob, an area, a file or a folder. No word means all, with the ports' own."""
    folders = [port.scenarios for port in ports if port.scenarios]
    chosen: dict[str, Scenario] = {}
    for word in words or ["*"]:
        for scenario in _picked_by(word, folders, thorough):
            other = chosen.setdefault(scenario.id, scenario)
            if other.path != scenario.path:
                raise UsageError(
                    f"{other.path} and {scenario.path} are both the scenario {scenario.id}.",
                    "A scenario is named after its folder and its file: rename one of them.",
                )
    return list(chosen.values())


def _picked_by(word: str, own_folders: list[Path], thorough: bool) -> list[Scenario]:
    # `wait` is the contract's area wherever we stand, and `./wait` is a folder.
    if word and word.rstrip("/") not in areas() and Path(word).is_dir():
        return _picked_by_folder(word)
    own = []
    for folder in own_folders:
        for scenario in scenarios_in(folder):
            if fnmatch.fnmatchcase(scenario.id, word) or scenario.id.startswith(f"{word}/"):
                own.append(scenario)
    try:
        bundled = select_scenarios([word], thorough)
    except UsageError:
        if not own:  # otherwise it is no mistake that the contract has no such scenario
            raise
        bundled = []
    return [*bundled, *_validated(own)]


def _picked_by_folder(word: str) -> list[Scenario]:
    folder = Path(word)
    if (folder / "port.toml").is_file():
        advice = f"Name the folder of its scenarios, such as {folder / 'scenarios'}."
        raise UsageError(f"--scenario {word}: that is an adapter's folder.", advice)
    found = scenarios_in(folder)
    if not found:
        raise UsageError(f"--scenario {word}: no .toml file is there.", "Check the path.")
    return _validated(found)


def scenarios_in(folder: Path) -> list[Scenario]:
    scenarios = []
    for path in scenario_files(folder):
        scenarios += load_file(path.resolve())
    return scenarios


def _validated(scenarios: list[Scenario]) -> list[Scenario]:
    for scenario in scenarios:
        scenario.validate()
    return scenarios
