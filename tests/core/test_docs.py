"""The manual agrees with the product."""

import re
import tomllib
from pathlib import Path

import pytest

from harness import __version__
from harness.contract.manual import contract_reference, page_of_traps
from harness.contract.scenarios import select_scenarios
from harness.support import limits

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ROW_OF_LIMIT = {
    "STARTUP_SECONDS": "Start-up",
    "CALL_SECONDS": "A reply, beyond",
    "OVERTAKEN_SECONDS": "A reply to a batch",
    "EXIT_SECONDS": "Exit after",
    "CLOSED_STDOUT_SECONDS": "Running on after",
    "RELEASE_SECONDS": "Freeing",
    "LATE_SECONDS": "Reporting a timeout",
    "NOTICE_SECONDS": "Noticing",
    "SETTLE_SECONDS": "The panes",
    "SHRINK_SECONDS": "Shrinking",
    "TMUX_SECONDS": "One tmux command",
    "PAUSE_SECONDS": "The harness standing still",
    "SCHEMA_CPU_SECONDS": "Validating",
    "LINE_BYTES": "One line",
    "STDOUT_BYTES": "stdout",
    "STDOUT_LINES": "stdout",
    "STDERR_BYTES": "stderr",
    "FOLDER_BYTES": "Files in",
    "FOLDER_FILES": "Files in",
    "JSON_DEPTH": "Depth",
    "PAGES": "Pages",
}


def anchors_in(page):
    """The anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_contract_reference_is_current():
    assert (ROOT / "docs/contract.md").read_text() == contract_reference(), "run `nox -s docs`"


def test_the_page_of_traps_is_current():
    assert (ROOT / "docs/traps.md").read_text() == page_of_traps(), "run `nox -s docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_heading(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text()):
        if anchor not in anchors_in(page.parent / (file or page.name)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_each_limit_is_stated_in_its_own_row():
    rows = (ROOT / "docs/limits.md").read_text().splitlines()
    for name in filter(str.isupper, vars(limits)):
        value = getattr(limits, name)
        if name.endswith("BYTES"):
            stated = f"{value >> 20} MiB" if value >> 20 else f"{value >> 10} KiB"
        elif name.endswith("SECONDS"):
            stated = f"{value:,.0f} s"
        else:
            stated = f"{value:,.0f}"
        (row,) = [row for row in rows if row.startswith(f"| {ROW_OF_LIMIT[name]}")]
        assert re.search(rf"(?<![\d,]){stated}(?![\d])", row), name


def test_the_example_scenario_loads(tmp_path):
    example = re.search(r"```toml\n(.*?)```", (ROOT / "docs/scenarios.md").read_text(), re.S)
    (tmp_path / "keys.toml").write_text(example[1])
    assert len(select_scenarios([str(tmp_path / "keys.toml")])) == 2


def test_the_package_and_the_command_state_one_version():
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"] == __version__


def test_the_table_of_packages_is_the_import_linters():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    page = (ROOT / "docs/architecture.md").read_text()
    table = page.partition("| In `harness/` | Job |\n|---|---|\n")[2].partition("\n\n")[0]
    rows = [re.findall(r"`(\w+)", row.split("|")[1]) for row in table.splitlines()]
    assert [" | ".join(names) for names in rows] == layers
