"""The manual agrees with the product."""

import dataclasses
import re
import tomllib
from pathlib import Path

import pytest

from harness import __version__
from harness.baseline.reading import read_known
from harness.contract.definitions import Definition
from harness.contract.manual import contract_reference, page_of_traps
from harness.contract.operations import operations
from harness.contract.scenarios import select_scenarios
from harness.contract.trials import ArgumentTrial, Edge, OperationTrial, keys_of
from harness.contract.worlds import Value, World, values, worlds
from harness.support import limits
from harness.support.schemas import own_schema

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


def page_text(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def examples_in(text):
    return re.findall(r"```toml\n(.*?)```", text, re.S)


def first_line(example):
    return example.partition("\n")[0]


def is_of_the_contract(example):
    """Whether it shows worlds or values, and not a scenario."""
    return example.startswith(("[worlds.", "[values."))


@pytest.mark.parametrize(
    "example",
    [each for each in examples_in(page_text("scenarios")) if not is_of_the_contract(each)],
    ids=first_line,
)
def test_each_example_scenario_loads(example, tmp_path):
    if "[[steps]]" not in example:  # it is a line for the top of a file
        example += examples_in(page_text("scenarios"))[0]
    (tmp_path / "mine.toml").write_text(example)
    cases = tomllib.loads(example).get("cases", ["the only one"])
    assert len(select_scenarios([str(tmp_path / "mine.toml")])) == len(cases)


@pytest.mark.parametrize("example", examples_in(page_text("baselines")), ids=first_line)
def test_each_example_baseline_loads(example, tmp_path):
    (tmp_path / "known.toml").write_text(example)
    known = read_known(tmp_path / "known.toml")
    stated = tomllib.loads(example)
    assert [entry.name for entry in known.entries] == list(stated.get("faults", {}))
    assert [fix.name for fix in known.fixes] == list(stated.get("fixed", {}))


def assert_is_part_of(part, whole, place):
    if isinstance(part, dict):
        for key, inner in part.items():
            assert key in whole, f"{place} has no {key}"
            assert_is_part_of(inner, whole[key], f"{place}.{key}")
    elif isinstance(part, list):
        assert [item for item in whole if item in part] == part, place
    else:
        assert part == whole, place


def test_the_examples_of_operations_worlds_and_values_are_in_the_contract():
    contract = {}
    for pattern in ("operations.toml", "values.toml", "*worlds.toml"):
        for path in ROOT.glob(f"contracts/{pattern}"):
            for name, table in tomllib.loads(path.read_text()).items():
                contract.setdefault(name, {}).update(table)
    loaded = {"operations": operations(), "worlds": worlds(), "values": values()}
    examples = examples_in(page_text("operations"))
    examples += filter(is_of_the_contract, examples_in(page_text("scenarios")))
    for example in examples:
        for name, table in tomllib.loads(example).items():
            assert_is_part_of(table, contract[name], name)
            assert name == "arguments" or table.keys() <= loaded[name].keys()


def schemas_at(name, *path):
    """By key, the schemas of a table in a file. A `*` in the path is any key or any item."""
    schema = own_schema(name)
    for step in path:
        if step == "*":
            schema = schema.get("items") or schema["additionalProperties"]
        else:
            schema = schema["properties"][step]
    return schema["properties"]


def schemas_of_conventions():
    schemas = dict(schemas_at("surface", "conventions"))
    for operation in operations().values():
        for name, choices in operation.variants.items():
            schemas[name] = {"enum": list(choices)}
    return schemas


def without_schemas(keys):
    """For a table that a class describes, of which only the keys are compared."""
    return {key: {} for key in keys}


def keys_of_dataclass(kind, *left_out):
    return [field.name for field in dataclasses.fields(kind) if field.name not in left_out]


ROW_SCHEMAS = own_schema("known")["$defs"]["rows"]["items"]["properties"]
# The page describes these with an entry, or with format 1.
NOT_IN_THE_TABLE_OF_A_ROW = ("versions", "tmux", "revisions", "intermittent", "or_clauses")
# Each is a page, the headings of its tables of keys, and the schemas of those keys.
TABLES_OF_KEYS = [
    ("adapters", ["port.toml"], schemas_at("port")),
    ("adapters", ["A surface"], schemas_at("surface")),
    ("adapters", ["launch"], schemas_at("surface", "launch")),
    ("adapters", ["errors"], schemas_at("surface", "errors")),
    ("adapters", ["conventions"], schemas_of_conventions()),
    (
        "adapters",
        ["Other ways to name a target"],
        schemas_at("surface", "conventions", "addresses"),
    ),
    ("adapters", ["An operation"], schemas_at("surface", "operations", "*")),
    ("adapters", ["Limits"], schemas_at("surface", "operations", "*", "limits", "*")),
    ("baselines", ["An entry"], schemas_at("known", "faults", "*")),
    (
        "baselines",
        ["A row"],
        {key: each for key, each in ROW_SCHEMAS.items() if key not in NOT_IN_THE_TABLE_OF_A_ROW},
    ),
    ("baselines", ["When a known fault is mended"], schemas_at("known", "fixed", "*")),
    ("scenarios", ["Top-level keys"], schemas_at("scenario")),
    (
        "scenarios",
        ["Steps", "Keys of an `op` step", "Keys of other steps"],
        schemas_at("scenario", "steps", "*"),
    ),
    (
        "scenarios",
        ["Expectations", "A tool by its own name"],
        schemas_at("scenario", "steps", "*", "expect"),
    ),
    ("scenarios", ["While a call is pending"], schemas_at("scenario", "steps", "*", "during", "*")),
    (
        "scenarios",
        ["A world"],  # disturbances.md has the last three
        without_schemas(keys_of_dataclass(World, "name", "trouble", "only_for", "not_for")),
    ),
    ("scenarios", ["A value"], without_schemas(keys_of_dataclass(Value, "name"))),
    ("operations", ["What the operation is"], without_schemas([*keys_of(Definition), "like"])),
    ("operations", ["Arguments"], without_schemas(keys_of(ArgumentTrial))),
    ("operations", ["Edge cases"], without_schemas(keys_of(Edge))),
    ("operations", ["Generated calls"], without_schemas(keys_of(OperationTrial))),
]
TOML_TYPES = {"array": "list", "object": "table"}
KEYS_THAT_NOBODY_WRITES = {"deep", "case"}


def types_under(page, headings):
    """By key, the type that the tables of keys under these headings state."""
    types = {}
    for section in re.split(r"^#{2,3} ", page_text(page), flags=re.M):
        if first_line(section) not in headings:
            continue
        for table in re.findall(r"^\| Key \| Type \| Default .*\n.*\n((?:\|.*\n)+)", section, re.M):
            for row in table.splitlines():
                key, stated_type, default, meaning = row.strip("| ").split(" | ")
                assert default, key
                assert meaning.endswith("."), key
                types[key.strip("`")] = stated_type
    return types


def keys_in(data):
    if isinstance(data, dict):
        yield from data
        data = list(data.values())
    if isinstance(data, list):
        for inner in data:
            yield from keys_in(inner)


@pytest.mark.parametrize(
    ("page", "headings", "schemas"), TABLES_OF_KEYS, ids=[each[1][0] for each in TABLES_OF_KEYS]
)
def test_each_key_has_its_type_and_an_example(page, headings, schemas):
    types = types_under(page, headings)
    assert types.keys() == schemas.keys()
    for key, stated in types.items():
        schema = schemas[key]
        if "const" in schema:
            assert stated == f"`{str(schema['const']).lower()}`", key
        elif "enum" in schema and stated != "string":
            assert set(re.findall(r"`(.*?)`", stated)) == set(schema["enum"]), key
        elif isinstance(schema.get("type"), str):
            assert stated.split()[0] == TOML_TYPES.get(schema["type"], schema["type"]), key
    shown = set(keys_in([tomllib.loads(each) for each in examples_in(page_text(page))]))
    assert types.keys() - shown - KEYS_THAT_NOBODY_WRITES == set()


def test_the_package_and_the_command_state_one_version():
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"] == __version__


def test_the_table_of_packages_is_the_import_linters():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    page = (ROOT / "docs/architecture.md").read_text()
    table = page.partition("| In `harness/` | Job |\n|---|---|\n")[2].partition("\n\n")[0]
    rows = [re.findall(r"`(\w+)", row.split("|")[1]) for row in table.splitlines()]
    assert [" | ".join(names) for names in rows] == layers
