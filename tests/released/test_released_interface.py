"""Programs written against a release keep working."""

import re
import subprocess
import sys
from pathlib import Path

import anyio
import yaml
from mcp import Client, StdioServerParameters

from harness.cli.main import build_parser
from harness.contract.clauses import clauses
from harness.contract.operations import operations
from harness.contract.scenarios import all_scenarios
from harness.reference.server import faults, tools
from harness.support.schemas import own_schema

ROOT = Path(__file__).parents[2]
REMOVED = {"--pin", "reuse.independent"}


def test_the_changelog_names_what_was_removed():
    changelog = (ROOT / "CHANGELOG.md").read_text()
    assert [name for name in REMOVED if f"{name}`" not in changelog] == []


def assert_still_callable(released, now):
    """`now` gives each tool's input and output schema."""
    for name, was in released.items():
        takes, gives = now[name]
        assert set(was["arguments"]) <= takes["properties"].keys(), name
        assert set(takes.get("required", [])) <= set(was["required"]), name
        assert set(was["result"]) <= gives["properties"].keys(), name


def test_commands_and_flags(interface, capsys):
    for command, flags in interface["commands"].items():
        try:
            build_parser([command]).parse_args([command, "--help"])
        except SystemExit as stop:
            assert stop.code == 0
        assert set(flags) - REMOVED <= set(re.findall(r"--?[a-z-]+", capsys.readouterr().out)), (
            command
        )


def test_nox_sessions(interface):
    listed = subprocess.check_output([sys.executable, "-m", "nox", "--list"], cwd=ROOT, text=True)
    assert set(interface["nox sessions"]) <= set(re.findall(r"^[*-] (\S+)", listed, re.M))


def test_action_inputs_and_outputs(interface):
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    assert set(interface["action inputs"]) <= action["inputs"].keys()
    assert set(interface["action outputs"]) <= action.get("outputs", {}).keys()


def test_mcp_tools(interface, tmp_path):
    async def listed():
        words = ["-m", "harness", "serve"]
        server = StdioServerParameters(command=sys.executable, args=words, cwd=tmp_path)
        async with Client(server) as client:
            return (await client.list_tools()).tools

    now = {tool.name: (tool.input_schema, tool.output_schema) for tool in anyio.run(listed)}
    assert_still_callable(interface["mcp tools"], now)


def test_the_reference_servers_tools_and_faults(interface):
    now = {
        name: (tool.definition["inputSchema"], tool.definition["outputSchema"])
        for name, tool in tools.TOOLS.items()
    }
    assert_still_callable(interface["reference tools"], now)
    assert set(interface.get("reference faults", ())) <= faults.FAULTS.keys()


def test_ids_and_expect_keys(interface):
    assert set(interface["operations"]) <= operations().keys()
    assert set(interface["scenarios"]) <= all_scenarios().keys()
    assert set(interface["clauses"]) - REMOVED <= clauses().keys()
    step = own_schema("scenario")["properties"]["steps"]["items"]["properties"]
    assert set(interface["expect keys"]) <= step["expect"]["properties"].keys()
