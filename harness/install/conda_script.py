"""The only user of py-rattler. It runs as a script, with the channel in $CHANNEL.

conda_script.py install SUBDIR LOCK PREFIX
conda_script.py solve SUBDIR SPEC...
"""

import asyncio
import json
import os
import sys
import tomllib
from pathlib import Path

import rattler
from rattler.exceptions import SolverError

# The oldest system that the locked builds must run on.
_SYSTEM = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"}


async def install(channel: str, subdir: str, lock: str, prefix: str) -> None:
    base = rattler.Channel(channel).base_url.rstrip("/")
    records = []
    for place, sha256 in tomllib.loads(Path(lock).read_text())[subdir].items():
        folder, file = place.split("/")
        stem = file.removesuffix(".conda").removesuffix(".tar.bz2")
        name, version, build = stem.rsplit("-", 2)
        record = rattler.PackageRecord(
            name, version, rattler.BuildString(build), 0, folder, sha256=bytes.fromhex(sha256)
        )
        records.append(rattler.RepoDataRecord(record, file, f"{base}/{place}", base))
    # Files are hard links into the package cache, so a shared one would share any damage.
    await rattler.install(records, prefix, cache_dir=Path.cwd() / "packages", show_progress=False)
    # These hold the mirror's address, and builds, servers and images all get to see the prefix.
    for record_file in Path(prefix, "conda-meta").glob("*.json"):
        record_file.unlink()


async def solve(channel: str, subdir: str, *specs: str) -> None:
    """Print the SHA-256 of each file to install, as JSON. It is empty if there is no solution."""
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in _SYSTEM.items()
    ]
    try:
        records = await rattler.solve(
            [channel],
            specs,
            gateway=rattler.Gateway(cache_dir=Path.cwd() / "repodata"),
            platforms=[rattler.Subdir(subdir), rattler.Subdir("noarch")],
            virtual_packages=system,
        )
    except SolverError as error:
        print(error, file=sys.stderr)
        records = []
    hashes = {}
    for record in records:
        hashes[f"{record.subdir}/{record.file_name}"] = (record.sha256 or b"").hex()
    print(json.dumps(hashes))


if __name__ == "__main__":
    status = 0
    try:
        verb, *arguments = sys.argv[1:]
        if verb == "install":
            asyncio.run(install(os.environ["CHANNEL"], *arguments))
        else:
            asyncio.run(solve(os.environ["CHANNEL"], *arguments))
    except Exception as error:  # rattler's errors share no base class
        print(error, file=sys.stderr)
        status = 1
    sys.stdout.flush()
    os._exit(status)  # rattler's threads can crash an interpreter that is shutting down
