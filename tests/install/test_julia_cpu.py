"""Which CPU Julia compiles for. A Julia that was built for one CPU cannot do `generic`."""

import hashlib

import pytest

from harness.install import conda
from harness.support.errors import InstallError

# It is newer than any real one, and ends the install by saying what it was told.
JULIA = """#!/bin/sh
case "$1" in
--version) echo julia version 1.99.0 ;;
*) echo "compiling for ${JULIA_CPU_TARGET:-this machine}." >&2; exit 1 ;;
esac
"""


@pytest.mark.parametrize(
    ("whose", "setting", "target"),
    [
        ("ours", None, "generic"),
        ("users", None, "this machine"),
        ("ours", "haswell", "haswell"),
        ("users", "haswell", "haswell"),
    ],
)
def test_only_our_own_julia_compiles_for_a_generic_cpu(
    bench, tiny, tarball, monkeypatch, whose, setting, target
):
    monkeypatch.delenv("JULIA_CPU_TARGET", raising=False)
    if setting:
        monkeypatch.setenv("JULIA_CPU_TARGET", setting)
    if whose == "users":
        program = bench.write("julia/bin/julia", JULIA)
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    else:
        archive = tarball({"bin/julia": JULIA})
        (bench.folder / "julia.tar.gz").write_bytes(archive)
        pins = bench.write(
            "pins.toml",
            f'[julia]\nversion = "1.99.0"\nprogram = "bin/julia"\n[julia.{conda.subdir()}]\n'
            'address = "https://archives.invalid/julia.tar.gz"\n'
            f'sha256 = "{hashlib.sha256(archive).hexdigest()}"\n',
        )
        monkeypatch.setenv("CONFORM_ARCHIVE_PINS", str(pins))
        monkeypatch.setenv("CONFORM_ARCHIVE_MIRROR", str(bench.folder))
    project = bench.checkout("julia") / "Project.toml"
    project.write_text(project.read_text().replace('"1.10"', '"1.99"'))
    with pytest.raises(InstallError, match=rf"compiling for {target}\."):
        bench.install(tiny("julia"), source=project.parent)
