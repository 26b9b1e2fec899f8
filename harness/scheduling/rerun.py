"""The command line that plays one cell again."""

from collections.abc import Iterable

from harness.model.recording import CellKey
from harness.scheduling.plan import INSTALL_SCENARIO
from harness.scheduling.prepared import PreparedSubject
from harness.scheduling.request import Request


def rerun_command(
    request: Request, prepared: PreparedSubject, key: CellKey, after: Iterable[str] = ()
) -> list[str]:
    """`after` are the scenarios that the server has to serve first."""
    words = ["conform", "run", *prepared.arguments]
    if key.scenario == INSTALL_SCENARIO:
        return words
    for name in after:
        words += ["--after", word_for_scenario(request, name)]
    words += ["--scenario", word_for_scenario(request, key.scenario)]
    words += ["--protocol", key.protocol]
    for setting, seconds in request.deadlines.items():
        option = "--" + setting.replace("_seconds", "-timeout")
        words += [option, f"{seconds:g}"]
    if not request.use_baseline:
        words.append("--no-baseline")
    return words


def word_for_scenario(request: Request, name: str) -> str:
    """What to give --scenario: the id of one of the contract's, or the file of any other."""
    for scenario in (*request.scenarios, *request.after):
        if scenario.id == name and not scenario.is_bundled:
            return scenario.file_and_case
    return name
