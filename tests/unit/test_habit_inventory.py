"""Whatever the contract or an adapter allows, the reference server does, plainly or as a habit."""

import pytest

from harness.contract.operations import operations
from harness.contract.scenarios import all_scenarios
from harness.contract.worlds import worlds
from harness.mutants.habits import PLAIN_SURFACE, all_habits
from harness.reference.server.habits import HABITS
from harness.support.files import read_toml
from harness.support.schemas import own_schema

SCHEMA = own_schema("surface")["properties"]
OPERATION_KEYS = SCHEMA["operations"]["additionalProperties"]["properties"]
SURFACES = [read_toml(PLAIN_SURFACE), *(habit.surface for habit in all_habits())]

# The plain reference server makes these choices, which need no declaration.
UNDECLARED_CHOICES = {
    "keys_in_mode": "arrive",
    "wait_reads": "screen",
    "dead_pane_wait": "ends",
    "missing_directory": "refused",
    "empty_id": "refused",
    "missing_buffer": "refused",
    "partial_names": "refused",
}
# These keys allow a server nothing that a habit could show.
KEYS_WITHOUT_A_HABIT = {
    "format": "it is about the file",
    "extends": "it is about the file",
    "since": "it chooses the surface",
    "launch.not_reused_after": "it only schedules cells",
    "launch.needs_a_core": "it only schedules cells",
    "launch.startup_seconds": "it only lengthens a deadline",
    "launch.call_seconds": "it only lengthens a deadline",
    "operations.unverified": "it is about the adapter, and not the server",
}
# Here the plain reference server uses the allowance already.
PLAINLY_TAKEN = {
    ("listing/no-tmux-calls", "either"),
    ("restart/cursor", "either"),
    ("restart/gone-info", "either"),
    ("screen/follow-dead", "either"),
    ("screen/last-lines", "may_cut"),
    ("world/no-target", "either"),
}


def declared(table):
    return [surface.get(table, {}) for surface in SURFACES]


def mappings():
    return [mapping for table in declared("operations") for mapping in table.values()]


def choices_of_conventions():
    choices = set()
    for name, schema in SCHEMA["conventions"]["properties"].items():
        values = [True, False] if schema.get("type") == "boolean" else schema.get("enum", [])
        choices.update((name, value) for value in values)
    for operation in operations().values():
        for name, variants in operation.variants.items():
            choices.update((name, value) for value in variants)
    return sorted(choices)


def test_the_server_has_exactly_the_habits_that_are_described():
    assert sorted(habit.name for habit in all_habits()) == sorted(HABITS)


@pytest.mark.parametrize(("convention", "choice"), choices_of_conventions())
def test_each_choice_of_a_convention_is_made(convention, choice):
    made = [table.get(convention) for table in [UNDECLARED_CHOICES, *declared("conventions")]]
    assert choice in made


def test_each_key_of_a_surface_is_used():
    limits = [limit for mapping in mappings() for limit in mapping.get("limits", {}).values()]
    addresses = [table.get("addresses", {}) for table in declared("conventions")]
    conventions = SCHEMA["conventions"]["properties"]
    places = {
        "": (SCHEMA, SURFACES),
        "launch.": (SCHEMA["launch"]["properties"], declared("launch")),
        "errors.": (SCHEMA["errors"]["properties"], declared("errors")),
        "conventions.": (conventions, declared("conventions")),
        "addresses.": (conventions["addresses"]["properties"], addresses),
        "operations.": (OPERATION_KEYS, mappings()),
        "limits.": (OPERATION_KEYS["limits"]["additionalProperties"]["properties"], limits),
    }
    unused = set()
    for prefix, (keys, tables) in places.items():
        unused.update(prefix + key for key in keys if not any(key in each for each in tables))
    assert unused == KEYS_WITHOUT_A_HABIT.keys()


def test_each_kind_of_payload_is_sent():
    sent = {mapping.get("payload", "structured") for mapping in mappings()}
    assert sent == set(OPERATION_KEYS["payload"]["enum"])


def allowances_in(scenario):
    found = set()
    for step in scenario.data.steps:
        if step.expect.outcome == "either":
            found.add("either")
        if step.expect.may_cut:
            found.add("may_cut")
    return found


def source_of(scenario):
    """What grants a scenario its allowances: its file, its world, or the awkward values."""
    area, _, name = scenario.id.partition("/")
    if area == "value":
        return "values"
    if area == "world":
        world = worlds()[name.partition(".")[0]]
        return f"world/{world.name}" if "either" in world.outcomes.values() else "values"
    return f"{area}/{scenario.path.stem}"


def test_each_allowance_of_a_scenario_a_world_or_the_values_is_taken():
    granted = set()
    for scenario in all_scenarios().values():
        granted.update((source_of(scenario), each) for each in allowances_in(scenario))
    taken = set(PLAINLY_TAKEN)
    for habit in all_habits():
        for name in habit.scenarios if habit.takes else []:
            taken.add((source_of(all_scenarios()[name]), habit.takes))
    assert taken == granted
