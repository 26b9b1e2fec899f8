"""The pages on adapters work as written."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from harness.adapters.ports import find_port, load_port, port_names
from harness.adapters.requests import ENCODERS
from harness.adapters.selectors import DECODERS
from harness.adapters.surfaces import load_surface
from harness.support.schemas import own_schema

ROOT = Path(__file__).parents[2]
TOML_BLOCK = r"(?s)```toml\n(.*?)```"


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def toml_of(name):
    return re.search(TOML_BLOCK, page(name))[1]


def first_line(example):
    return example.partition("\n")[0]


def test_the_tutorial_leads_to_a_first_run(conform):
    (conform.folder / "harness").symlink_to(ROOT / "harness")
    (conform.folder / "mine").mkdir()
    (conform.folder / "mine/port.toml").write_text(toml_of("extending"))
    command = re.search(r"^    conform (run .*)", page("extending"), re.M)[1]
    finished = conform(*shlex.split(command), "--jobs", "1")
    assert finished.status == 0, finished.stdout + finished.stderr
    assert [cell["outcome"] for cell in finished.run["cells"]] == ["pass", "pass"]
    assert {"create.effect", "capture.text"} <= finished.clauses("pass")
    assert "split.effect" in finished.clauses("unsupported")


@pytest.mark.parametrize("example", re.findall(TOML_BLOCK, page("adapters")), ids=first_line)
def test_each_example_of_the_reference_loads(example, tmp_path):
    stated = tomllib.loads(example)
    if example.startswith("# port.toml"):
        (tmp_path / "port.toml").write_text(example)
        assert load_port(tmp_path).name == stated.get("name", stated.get("extends"))
    else:
        (tmp_path / "1.toml").write_text(example)
        surface = load_surface(tmp_path / "1.toml")
        assert surface.operations.keys() >= stated.get("operations", {}).keys()
        assert surface.conventions.items() >= stated.get("conventions", {}).items()


def words_of(schema):
    for name, inner in schema.get("properties", {}).items():
        yield name
        yield from words_of(inner)
    if isinstance(schema.get("additionalProperties"), dict):
        yield from words_of(schema["additionalProperties"])


def test_the_reference_names_every_key_encoder_and_decoder():
    words = {*words_of(own_schema("surface")), *words_of(own_schema("port")), *ENCODERS, *DECODERS}
    quoted = set(re.findall(r"`\[?(\w+)", page("adapters")))
    assert words - quoted == set()


def test_each_port_has_a_row_with_its_release():
    for name in port_names():
        assert f"\n| {name} | {find_port(name).version} | " in page("ports")
