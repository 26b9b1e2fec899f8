"""nox installs the harness with uv, which must find the packages that pip would."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import nox
import pytest
from uv import find_uv_bin

NOXFILE = Path(__file__).parents[2] / "noxfile.py"


class Session:
    def run(self, *words, silent):
        return subprocess.check_output(words, text=True)


@pytest.fixture
def uv_settings(bench, monkeypatch):
    """Gives the settings for this pip.conf. The machine's own is overridden key by key."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # so that it is restored afterwards
    monkeypatch.setattr(nox.registry, "_REGISTRY", {})
    function = runpy.run_path(str(NOXFILE))["uv_settings"]

    def settings_for(text):
        monkeypatch.setenv("PIP_CONFIG_FILE", str(bench.write("pip.conf", text)))
        return function(Session(), [sys.executable, "-m", "pip"])

    return settings_for


def test_a_release_is_found_though_an_extra_index_has_only_an_older_one(
    bench, index, registry, uv_settings
):
    index.publish("shared", {"1": "2024-01-01", "2": "2024-01-02"}, "")
    extra = bench.folder / "extra"
    wheel = next(path for path in registry.files if "shared-1-" in path and path.endswith(".whl"))
    name = wheel.rpartition("/")[2]
    bench.write("extra/shared/index.html", f'<a href="{registry.address}{wheel}">{name}</a>')
    settings = uv_settings(
        f"[install]\nindex-url = {registry.address}/simple\nextra-index-url = {extra.as_uri()}\n"
    )
    wanted = bench.write("wanted.in", "shared==2")
    command = [find_uv_bin(), "pip", "compile", "--no-config", "--python", sys.executable, wanted]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert "\nshared==2\n" in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("variable", "value", "strategy"),
    [
        ("UV_INDEX", "http://127.0.0.1/own", None),
        ("UV_INDEX_STRATEGY", "first-index", "first-index"),
    ],
)
def test_the_users_own_uv_settings_keep_their_strategy(
    uv_settings, monkeypatch, variable, value, strategy
):
    monkeypatch.setenv(variable, value)
    settings = uv_settings("[install]\nextra-index-url = http://127.0.0.1/extra\n")
    assert settings.get("UV_INDEX_STRATEGY") == strategy


def test_pips_order_of_settings_is_kept(uv_settings, monkeypatch):
    sections = ("install", "global", "wheel")
    text = "".join(f"[{each}]\nindex-url = http://127.0.0.1/{each}\n" for each in sections)
    assert uv_settings(text)["UV_DEFAULT_INDEX"] == "http://127.0.0.1/install"
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1/variable")
    assert uv_settings(text)["UV_DEFAULT_INDEX"] == "http://127.0.0.1/variable"
