"""What goes into an image, and so when one is built again. No engine is needed."""

import dataclasses
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.adapters.ports import find_port, port_names
from harness.install.checkout import read_source
from harness.model.ports import DEFAULT_TMUX, Target
from harness.sandbox.docker_context import contexts, private_arguments, tools_context
from harness.sandbox.docker_inside import write_java_trust_store

CERTIFICATE = "-----BEGIN CERTIFICATE-----\nb3du\n-----END CERTIFICATE-----"


def tools():
    return tools_context("base", "owner")


def digests(port, version=None, source=None, tmux=DEFAULT_TMUX, base="base"):
    checkout = read_source(source) if source else None
    stages = contexts(tools(), Target(port, version, source), checkout, [], tmux, mounted=False)
    return {stage.stage: stage.digest(base) for stage in stages}


def changed(before, after):
    return [stage for stage in before if before[stage] != after[stage]]


def test_each_input_rebuilds_only_the_stages_that_hold_it(tmp_path):
    port = find_port("py")
    usual = digests(port)
    assert changed(usual, digests(dataclasses.replace(port, surfaces=()))) == []
    assert changed(usual, digests(port, "0.1.0a18")) == ["port"]
    assert changed(usual, digests(port, tmux="3.3")) == ["port"]
    assert changed(usual, digests(find_port("rs"))) == ["toolchain", "port"]
    assert changed(usual, digests(port, base="newer")) == ["tools", "toolchain", "port"]
    (tmp_path / "server.py").write_text("one")
    checkout = digests(port, source=tmp_path)
    (tmp_path / "server.py").write_text("two")
    assert changed(checkout, digests(port, source=tmp_path)) == ["port"]


@pytest.mark.parametrize("name", port_names())
def test_no_scenario_adapter_or_check_goes_in(name):
    last = contexts(tools(), Target(find_port(name)), None, [], DEFAULT_TMUX, mounted=False)[-1]
    assert f"ports/{name}/port.toml" in last.files
    left_out = ("contracts/", "/surfaces/", "known.toml", "harness/checks/", "harness/driver/")
    for part in left_out:
        assert [file for file in last.files if part in file] == []


def test_the_installers_need_nothing_that_the_image_lacks(tmp_path):
    context = tools()
    context.write(tmp_path)
    sources = [file for file in context.files if file.endswith(".py") and "__init__" not in file]
    modules = [file.removesuffix(".py").replace("/", ".") for file in sources]
    assert "harness.sandbox.docker_inside" in modules
    script = f"""
import importlib, sys
sys.modules.update(dict.fromkeys(["jsonschema", "jsonpath", "rich", "platformdirs", "docker"]))
for name in {[name for name in modules if not name.endswith("guard")]}:
    importlib.import_module(name)
assert sys.modules["harness"].__path__ == [{str(tmp_path / "harness")!r}]
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_certificates_go_in_without_the_key_beside_them(tmp_path, monkeypatch):
    bundle = tmp_path / "bundle.pem"
    key = CERTIFICATE.replace("CERTIFICATE", "PRIVATE KEY")
    bundle.write_text(f"{key}\n{CERTIFICATE}\n")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(bundle))
    files = tools().files
    assert CERTIFICATE.encode() in files["network/ca.pem"]
    assert b"PRIVATE KEY" not in files["network/ca.pem"]
    assert b"SSL_CERT_FILE=/opt/conform/network/ca.pem\n" in files["network/settings"]


@pytest.mark.parametrize(
    "variable", ["CONFORM_CONDA_CHANNEL", "CONFORM_ARCHIVE_MIRROR", "PIP_INDEX_URL", "GOPROXY"]
)
def test_a_mirror_reaches_the_build_and_is_no_input_of_the_image(monkeypatch, variable):
    port = find_port("py")
    monkeypatch.delenv("CONFORM_ARCHIVE_MIRROR")
    without = digests(port)
    monkeypatch.setenv(variable, "https://mirror.invalid/any-segment-may-be-a-token/simple")
    assert digests(port) == without
    assert f"{variable}=https://mirror.invalid/any-" in private_arguments(port)["ftp_proxy"]


@pytest.mark.programs
def test_java_reads_the_trust_store(tmp_path):
    bundle = tools().files.get("network/ca.pem", b"").decode()
    keytool = shutil.which("keytool")
    if not (bundle and keytool):
        pytest.fail("this needs a JDK's keytool and the system's certificates")
    damaged = CERTIFICATE.replace("b3du", "b")
    (tmp_path / "bundle.pem").write_text(f"{damaged}\n{bundle}")
    java = Path(keytool).resolve().with_name("java")
    write_java_trust_store(java, tmp_path / "bundle.pem", tmp_path / "store")
    command = ["keytool", "-list", "-keystore", tmp_path / "store", "-storepass", "changeit"]
    listing = subprocess.check_output(command, text=True)
    assert listing.count("trustedCertEntry") == bundle.count("BEGIN CERTIFICATE")
