"""Run a command with all that the Julia fixture downloads served on loopback.

    python tests/julia_mirror.py [--archive] COMMAND...

With --archive, conda-forge's Julia is packed like an official archive, pinned and served too.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from loopback import serving

from harness.install import conda
from harness.install.cache import CacheEntry
from harness.install.ecosystems.julia import JULIA
from harness.support.progress import to_stderr

DEPENDENCY = Path(__file__).parent / "fixtures/packages/julia/FixtureJSON"
# Pkg clones the General registry from GitHub, unless the package server has one with its id.
GENERAL = "23338594-aafe-5451-b93e-139f81909106"


def packed_tree(files):
    """Pkg names a tree by its git hash. Gives that, and the tree as a tarball."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)

        def git(*words):
            return subprocess.check_output(["git", *words], cwd=folder)

        git("init", "-q")
        git("add", ".")
        tree = git("write-tree").decode().strip()
        return tree, git("archive", "--format=tar.gz", tree)


def serve_packages(server, later_versions=()):
    """Make `server` a package server, and give the variables that lead Julia to it."""
    paths = [path for path in DEPENDENCY.rglob("*") if path.is_file()]
    files = {str(path.relative_to(DEPENDENCY)): path.read_text() for path in paths}
    project = tomllib.loads(files["Project.toml"])
    name, uuid, version = project["name"], project["uuid"], project["version"]
    versions = ""
    for each in (version, *later_versions):
        tree, package = packed_tree(
            {**files, "Project.toml": files["Project.toml"].replace(version, each)}
        )
        server.files[f"/package/{uuid}/{tree}"] = package
        versions += f'["{each}"]\ngit-tree-sha1 = "{tree}"\n'
    listing = f'[packages]\n{uuid} = {{ name = "{name}", path = "{name}" }}\n'
    registry_tree, registry = packed_tree(
        {
            "Registry.toml": f'name = "General"\nuuid = "{GENERAL}"\n{listing}',
            f"{name}/Package.toml": f'name = "{name}"\nuuid = "{uuid}"\nrepo = "/nowhere"\n',
            f"{name}/Versions.toml": versions,
        }
    )
    server.files |= {
        "/registries": f"/registry/{GENERAL}/{registry_tree}\n".encode(),
        f"/registry/{GENERAL}/{registry_tree}": registry,
    }
    exempt = ",".join(["127.0.0.1", os.environ.get("no_proxy", "")])
    return {"JULIA_PKG_SERVER": server.address, "no_proxy": exempt}


def serve_julia(server, folder):
    """Make `server` a mirror of a Julia archive, and give the variables that pin and name it."""
    with CacheEntry.of("julia-mirror").job("julia", to_stderr) as job:
        julia = JULIA.provide(job)
    version, prefix = julia.label.split()[-1], julia.program.parents[1]
    archive = folder / f"julia-{version}-repacked.tar.gz"
    renamed = f"--transform=flags=rh;s,^\\.,julia-{version},"
    pack = ["tar", "--create", "--use-compress-program=gzip -1", renamed, "--file", archive]
    # conda's script for 7z, with which Pkg unpacks, names the prefix. An archive can lie anywhere.
    movable = folder / "movable"
    movable.write_text('#!/bin/sh\nexec "$(dirname "$(realpath "$0")")/../lib/p7zip/7z" "$@"\n')
    movable.chmod(0o755)
    pack += ["--exclude=./bin/7z", f"--transform=flags=r;s,^movable$,julia-{version}/bin/7z,"]
    subprocess.run([*pack, "-C", prefix, ".", "-C", folder, movable.name], check=True)
    content = server.files[f"/{archive.name}"] = archive.read_bytes()
    archive.unlink()
    pins = folder / "pins.toml"
    pins.write_text(
        f'[julia]\nversion = "{version}"\nprogram = "julia-{version}/bin/julia"\n'
        f'[julia.{conda.subdir()}]\naddress = "https://julia.invalid/{archive.name}"\n'
        f'sha256 = "{hashlib.sha256(content).hexdigest()}"\n'
    )
    return {"CONFORM_ARCHIVE_MIRROR": server.address, "CONFORM_ARCHIVE_PINS": str(pins)}


def main(words):
    with serving() as server, tempfile.TemporaryDirectory() as folder:
        variables = serve_packages(server)
        if words[:1] == ["--archive"]:
            variables |= serve_julia(server, Path(folder))
            words = words[1:]
        if not words:
            return __doc__
        return subprocess.run(words, env=os.environ | variables).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
