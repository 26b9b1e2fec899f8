"""Mirrors, proxies and certificates work, and no address or login gets into what we write."""

import shutil
import subprocess
from urllib.parse import urlsplit

import pytest
import requests
from loopback import basic, serving
from python_index import PythonIndex

from harness.install.cache import CacheEntry
from harness.install.locking import lock_release
from harness.install.relay import Mirror, Relay
from harness.support import secrets
from harness.support.errors import InstallError
from harness.support.progress import silent

pytestmark = pytest.mark.usefixtures("locked_python")

LOGIN = basic("someone", "p@ss-secret")


def with_login(address):
    return address.replace("//", "//someone:p%40ss-secret@")


@pytest.mark.parametrize("where", ["address", "netrc", "variables", "uv.toml"])
@pytest.mark.usefixtures("bwrap")
def test_an_index_is_reached_with_its_login(bench, registry, monkeypatch, where):
    index = PythonIndex(bench, registry, "/team/feed", links_start_with=registry.address)
    registry.login = LOGIN
    if where == "address":
        monkeypatch.setenv("PIP_INDEX_URL", with_login(index.address))
    elif where == "netrc":
        monkeypatch.setenv("UV_DEFAULT_INDEX", index.address)
        bench.write("home/.netrc", "machine 127.0.0.1 login someone password p@ss-secret\n")
    elif where == "variables":
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"our-index={index.address}")
        monkeypatch.setenv("UV_INDEX_OUR_INDEX_USERNAME", "someone")
        monkeypatch.setenv("UV_INDEX_OUR_INDEX_PASSWORD", "p@ss-secret")
    else:
        table = f'[[index]]\nurl = "{with_login(index.address)}"\ndefault = true\n'
        bench.write("home/.config/uv/uv.toml", table)
    assert bench.output(bench.install(bench.port("python"))) == "1.0"


@pytest.mark.usefixtures("bwrap")
def test_an_index_of_html_pages_with_relative_links(bench, registry, monkeypatch):
    index = PythonIndex(bench, registry, "/team")
    for name, version in (("words", "1.0"), ("conform_fixture", "1.2.3")):
        wheel = f"{name}-{version}-py3-none-any.whl"
        page = f'<html><a href="../../{wheel}">{wheel}</a></html>'
        registry.files[f"/team/simple/{name.replace('_', '-')}/"] = page.encode(), "text/html"
    monkeypatch.setenv("PIP_INDEX_URL", index.address)
    assert bench.output(bench.install(bench.port("python"))) == "1.0"


@pytest.mark.usefixtures("bwrap")
def test_a_locked_release_is_found_though_an_extra_index_has_only_an_older_one(bench, index):
    port = bench.port("python", pins={"1.2.3": ["words==2.0"]})
    lock_release(port, "1.2.3", silent)
    extra = PythonIndex(bench, index, "/extra")
    extra.publish("words", {"0.1": "2020-01-01"}, "VERSION = '{}'")
    settings = f"[global]\nindex-url = {index.address}/simple\nextra-index-url = {extra.address}\n"
    bench.write("home/.config/pip/pip.conf", settings)
    assert bench.output(bench.install(port)) == "2.0"


@pytest.mark.programs
@pytest.mark.usefixtures("bwrap")
def test_a_mirror_is_trusted_by_the_users_own_authority(bench, monkeypatch):
    if not shutil.which("openssl"):
        pytest.fail("this needs openssl")
    pem = bench.folder / "own.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=mirror"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "-", "-out", "-"]
    pem.write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    with serving(pem) as registry:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        settings = f"[global]\nindex-url = {PythonIndex(bench, registry).address}\n"
        bench.write("home/.config/pip/pip.conf", settings)
        with pytest.raises(InstallError, match=r"could not be reached.*certificate verify failed"):
            bench.install(bench.port("python"))
        bench.write("home/.config/pip/pip.conf", f"{settings}cert = {pem}\n")
        assert bench.output(bench.install(bench.port("python"))) == "1.0"


@pytest.mark.programs
@pytest.mark.parametrize(
    ("address", "asked"),
    [("https://host.invalid/x", "host.invalid:443"), ("http://host.invalid/x",) * 2],
)
def test_a_step_goes_through_a_proxy_without_its_password(
    empty_cache, registry, monkeypatch, address, asked
):
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, with_login(registry.address))
    with CacheEntry.of("tool").job("tool", silent) as job:
        seen = job.run("trying", ["sh", "-c", f"env; curl -s {address}; true"])
    assert (registry.asked, registry.proxy_logins) == ([asked], [LOGIN])
    assert "https_proxy=" in seen and "ss-secret" not in seen


def test_the_relay_lends_a_login_for_nothing_but_reading_the_mirror(registry):
    registry.login = LOGIN
    registry.files = {"/team/feed/file": b"a package", "/team/private": b"not for a build"}
    relay = Relay()
    address = relay.address_for(Mirror("MIRROR", with_login(f"{registry.address}/team/feed")))
    try:
        assert requests.get(f"{address}/file").content == b"a package"
        assert requests.get(f"{address}/%252e%252e/private").status_code == 404
        assert requests.get(f"{address}/..%2fprivate").status_code == 404
        assert requests.get(f"http://{urlsplit(address).netloc}/team/private").status_code == 404
        assert requests.post(f"{address}/file").status_code == 405
    finally:
        relay.close()
    assert [path for path in registry.asked if "private" in path] == []


@pytest.mark.parametrize(
    ("variable", "form"),
    [
        ("PIP_INDEX_URL", "{login}/simple"),
        ("PIP_INDEX_URL", "{host}/x?k=ss-secret"),
        ("CONFORM_CONDA_CHANNEL", "{login}/simple"),
        ("CONFORM_CONDA_CHANNEL", "{host}/t/p@ss-secret/x"),
        ("CONFORM_ARCHIVE_MIRROR", "{host}/p@ss-secret/"),
    ],
)
@pytest.mark.long
def test_no_address_or_login_reaches_a_report_or_a_log(conform, tmp_path, registry, variable, form):
    registry.login = "nobody has it"
    address = form.format(login=with_login(registry.address), host=registry.address)
    words = {
        "CONFORM_CONDA_CHANNEL": ["reference", "--tmux", "3.1"],
        "PIP_INDEX_URL": ["py@0.1.0a21"],
        "CONFORM_ARCHIVE_MIRROR": ["reference", "--tmux", "3.7c"],
    }
    cache = tmp_path / "cache"
    env = {"CONFORM_CACHE": str(cache), variable: address}
    done = conform("run", *words[variable], "--isolation=none", "--scenario=effect/keys", env=env)
    assert done.status == 3
    # pip's index reaches uv, and so the messages, under uv's name for it.
    assert variable.replace("PIP_INDEX_URL", "<UV_DEFAULT_INDEX>") in done.stdout
    files = [*done.folder.rglob("*.*"), *cache.glob("*/installs/*.*")]
    texts = {path.name: path.read_text(errors="replace") for path in files if path.is_file()}
    texts |= {"stdout": done.stdout, "stderr": done.stderr}
    for part in ("ss-secret", LOGIN.split()[1], urlsplit(registry.address).netloc):
        assert [name for name, text in texts.items() if part in text] == []


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("GET https://u:hunter2@pkg.corp.invalid/t/abcd/x/a.whl: 403", "GET <OURS>/a.whl: 403"),
        ("(host='PKG.corp.invalid', port=443)", "(host='<OURS>', port=443)"),
        ("with url: /t/abcd/x/a.whl", "with url: <OURS>/a.whl"),
        ("Basic dTpodW50ZXIy, password hunter2", "Basic <OURS>, password <OURS>"),
        ("https://other.invalid/x stays", "https://other.invalid/x stays"),
    ],
)
def test_each_form_of_an_address_is_hidden(text, shown):
    secrets.remember_address("OURS", "https://u:hunter2@pkg.corp.invalid/t/abcd/x")
    assert secrets.hide(text) == shown


def test_a_repositorys_login_reaches_no_report(conform, tmp_path, registry):
    registry.login = "nobody has it"
    repository = with_login(f"{registry.address}/port.git")
    (tmp_path / "port.toml").write_text(f'extends = "py"\nrepository = "{repository}"\n')
    done = conform("run", f"{tmp_path}@main", "--scenario", "effect/keys")
    assert (done.status, done.run["subjects"][0]["repository"]) == (
        3,
        f"{registry.address}/port.git",
    )
    texts = [path.read_text() for path in done.folder.glob("*.*")]
    assert "ss-secret" not in "".join([*texts, done.stdout, done.stderr])


def test_git_has_the_users_rules_and_ssh_agent(bench, index, monkeypatch):
    repository = bench.checkout("packages/python")
    commit = bench.commit(repository)
    # It stands in for ssh, and lets in only whoever has the agent.
    script = '#!/bin/sh\n[ "$SSH_AUTH_SOCK" = agent ] || exit 255\nshift; exec sh -c "$1"\n'
    ssh = bench.write("ssh", script)
    ssh.chmod(0o755)
    rule = f'[url "host.invalid:{repository}"]\ninsteadOf = https://github.com/owner/name.git\n'
    bench.write("home/.gitconfig", f"{rule}[core]\nsshCommand = {ssh}\n[ssh]\nvariant = simple\n")
    monkeypatch.setenv("SSH_AUTH_SOCK", "agent")
    assert bench.install(bench.port("python"), version="HEAD").commit == commit
