import os
import socket
import sys
import venv
from dataclasses import replace
from pathlib import Path

import pytest

from harness.support.errors import InstallError, InvalidFile, UsageError


@pytest.fixture
def port(bench, monkeypatch):
    monkeypatch.chdir(bench.folder)
    return bench.port("server")


def script(bench, place, text="#!/bin/sh\necho started\n"):
    path = bench.write(place, text)
    path.chmod(0o755)
    return path


@pytest.mark.usefixtures("bwrap")
def test_relative_paths_work_from_any_folder(bench, port):
    program = script(bench, "built/server", '#!/bin/sh\ncat "$2" "${3#*=}"\n')
    first, second = bench.write("a.txt", "one "), bench.write("conf/b.txt", "two")
    (bench.folder / "serve").mkdir()
    installed = bench.install(port, server=("built/server", "serve", "a.txt", "--with=conf/b.txt"))
    assert installed.command == [str(program), "serve", str(first), f"--with={second}"]
    assert installed.mounts == sorted(map(str, (program, first, second)))
    assert (installed.origin, installed.version) == ("server", "local")
    assert bench.output(installed) == "one two"


@pytest.mark.usefixtures("bwrap")
def test_a_script_in_a_venv_brings_the_venv_and_its_base(bench, port):
    venv.create(bench.folder / "env", symlinks=True)
    program = script(bench, "env/bin/server", f"#!{bench.folder}/env/bin/python\nimport mine\n")
    library = f"env/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
    bench.write(f"{library}/editable.pth", f"{bench.folder}/source\n")
    bench.write("source/mine.py", "import json; print(json.dumps('started'))")
    (bench.folder / "my-link").symlink_to(program)
    installed = bench.install(port, server=("my-link",), version="0.3")
    assert str(bench.folder / "env") in installed.mounts
    assert installed.version == "0.3"
    assert bench.output(installed) == '"started"'


@pytest.mark.usefixtures("bwrap")
def test_a_script_gets_the_interpreter_that_it_would_get_outside(bench, port, monkeypatch):
    own = script(bench, "own/python3")
    monkeypatch.setenv("PATH", str(own.parent), prepend=os.pathsep)
    program = script(bench, "server.py", "#!/usr/bin/env python3\n")
    installed = bench.install(port, server=("./server.py",))
    assert installed.command == [str(own), str(program)]
    assert bench.output(installed) == "started"


def test_a_shim_gives_the_program_behind_it(bench, port, monkeypatch):
    real = script(bench, "versions/1/real-server")
    script(bench, ".pyenv/bin/pyenv", f"#!/bin/sh\necho {real}\n")
    shim = script(bench, ".pyenv/shims/my-server", "#!/bin/sh\nexit 1\n")
    monkeypatch.setenv("PATH", str(shim.parent), prepend=os.pathsep)
    assert bench.install(port, server=("my-server",)).command == [str(real)]


def test_the_home_the_root_and_sockets_are_never_mounted_unasked(bench, port):
    program = script(bench, "home/bin/server")
    (bench.home / "conda-meta").mkdir()
    (bench.folder / "to-home").symlink_to(bench.home)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("sock")
        words = (str(program), str(bench.home), "/", ".", "./to-home", "./sock", "x" * 5000)
        assert bench.install(port, server=words).mounts == [str(program)]


def test_mounts_are_added_and_checked(bench, port):
    words = (str(script(bench, "server")),)
    assert str(bench.home) in bench.install(port, server=words, mounts=(Path("home"),)).mounts
    with pytest.raises(UsageError, match=r"Cannot mount .*absent"):
        bench.install(port, server=words, mounts=(Path("absent"),))


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ((), "is empty"),
        (("no-such-server",), "not found on PATH"),
        (("./absent",), "not found at"),
        (("./plain",), "not a program"),
        (("./home",), "not a program"),
    ],
)
def test_a_missing_program_is_named(bench, port, words, complaint):
    bench.write("plain", "text")
    with pytest.raises(UsageError, match=complaint):
        bench.install(port, server=words)


def test_a_port_with_no_package_asks_for_a_server(bench, port):
    with pytest.raises(InstallError, match=r"(?s)no package.*--server"):
        bench.install(port)


@pytest.mark.usefixtures("bwrap")
def test_a_default_command_starts_at_the_ports_folder(bench, port):
    script(bench, "port/server")
    data = bench.write("port/data/file", "").parent
    table = {"ecosystem": "server", "command": ["./server"], "mounts": ["data"]}
    installed = bench.install(replace(port, install=table))
    assert str(data) in installed.mounts
    assert bench.output(installed) == "started"


@pytest.mark.usefixtures("bwrap", "locked_python")
def test_a_bundled_server_is_copied_compiled_and_follows_its_source(bench):
    port = bench.port("bundled", module="code/server")
    with pytest.raises(InvalidFile, match=r"install\.module"):
        bench.install(port)
    bench.write("port/code/server/__main__.py", "import words")
    for word in ("one", "two"):
        bench.write("port/code/server/words.py", f"print({word!r})")
        installed = bench.install(port)
        assert list(Path(installed.command[-1]).glob("__pycache__/words.*.pyc"))
        assert (installed.origin, bench.output(installed)) == ("bundled", word)
