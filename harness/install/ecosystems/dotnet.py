""".NET tools, from NuGet, a .nupkg file or a checkout."""

import html
import re
from pathlib import Path

from harness.install.installer import (
    Built,
    InstallRequest,
    advice_if_refused,
    read_manifest,
    require_program,
)
from harness.install.job import STEP_SECONDS, Job, Word
from harness.install.mirrors import nuget_config
from harness.install.toolchain import Toolchain

DOTNET = Toolchain("dotnet", "dotnet-sdk", "lib/dotnet/dotnet", oldest="8")
_IF_REFUSED = advice_if_refused("NuGet")
_RUNTIME = {
    "DOTNET_EnableDiagnostics": "0",  # or it leaves sockets in the temporary folder
    "DOTNET_ROLL_FORWARD": "Major",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",  # a sandbox may have no ICU
}
_BUILD = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
    "DOTNET_NOLOGO": "1",
    "NUGET_ENHANCED_MAX_NETWORK_TRY_COUNT": "1",
}
# A NuGet.Config whose only source is one folder.
_ONLY_FOLDER = """<configuration><packageSources>
<clear/><add key="local" value="{}"/></packageSources></configuration>"""


def install(request: InstallRequest, job: Job) -> Built:
    dotnet = DOTNET.provide(job, request.oldest_toolchain)
    env = _configure(job, dotnet.program)
    notes = list(dotnet.notes)
    version = request.version.removeprefix("v")
    command: list[Word] = [dotnet.program, "tool", "install", request.package]
    if request.source:
        file = request.package_file(".nupkg") or _pack(request, job, notes)
        if not file.name.lower().startswith(f"{request.package.lower()}."):
            raise request.wrong_source(f"its name does not start with {request.package}")
        version = file.stem[len(request.package) + 1 :]  # the file is PACKAGE.VERSION.nupkg
        only = _ONLY_FOLDER.format(html.escape(str(file.parent)))
        command += ["--configfile", job.write_home("local.config", only.encode())]
    command += ["--version", version, "--tool-path", job.folder / "bin"]
    job.run("installing", command, next_step=_IF_REFUSED)
    return Built(
        command=[require_program(job, job.folder / "bin" / request.executable)],
        version=version,
        toolchain=dotnet.label,
        dependencies=_dependencies(job.folder / "bin", request.package),
        env=env,
        mounts=dotnet.mounts,
        notes=notes,
    )


def latest(request: InstallRequest, job: Job) -> str:
    """Install the tool and see which version came. No other way works with every SDK and feed."""
    dotnet = DOTNET.client(job, DOTNET.oldest)
    _configure(job, dotnet)
    tools = job.scratch / "tools"
    ask: list[Word] = [dotnet, "tool", "install", request.package, "--tool-path", tools]
    job.ask("asking the registry", ask, seconds=STEP_SECONDS, next_step=_IF_REFUSED)
    versions = list(tools.glob(f".store/{request.package.lower()}/*"))
    return versions[0].name if versions else ""


def _configure(job: Job, dotnet: Path) -> dict[str, str]:
    """Set the job up for building, and give the variables that running needs too."""
    nuget_config.configure(job)
    env = {**_RUNTIME, "DOTNET_ROOT": str(dotnet.parent)}
    job.env |= {**env, **_BUILD}
    return env


def _pack(request: InstallRequest, job: Job, notes: list[str]) -> Path:
    """Build the checkout into a .nupkg, and give that file. This may add to `notes`."""

    def declares(path: Path) -> bool:
        named = re.search(r"<PackageId>([^<$]+)<", path.read_text(errors="replace"))
        package = named[1] if named else path.stem
        return package.lower() == request.package.lower()

    assert request.source is not None
    project = request.manifest("*.?sproj", declares)
    # dotnet refuses to build with another SDK than global.json names, and we have only one.
    for pin in request.source.rglob("global.json"):
        if "sdk" in read_manifest(pin):
            pin.unlink()
            notes.append(f"{job.title}: the SDK version in global.json was not followed.")
    packed = job.scratch / "packed"
    options = ["--disable-build-servers", "-p:NuGetAudit=false", "-p:UseAppHost=false"]
    job.run(
        "compiling",
        ["dotnet", "pack", project, "--output", packed, *options],
        cwd=project.parent,
        env={"NUGET_PACKAGES": str(request.work / "nuget")},
        next_step=_IF_REFUSED,
    )
    files = [file for file in packed.glob("*.nupkg") if not file.stem.endswith(".symbols")]
    if not files:
        raise request.wrong_source(f"{project.name} packs nothing")
    return min(files, key=lambda file: len(file.name))


def _dependencies(tools: Path, package: str) -> dict[str, str]:
    listings = sorted(tools.glob(".store/**/*.deps.json"))
    if not listings:
        return {}
    versions = {}
    for library in read_manifest(listings[-1]).get("libraries", {}):
        name, _, version = library.partition("/")
        if name.lower() != package.lower():
            versions[name] = version
    return versions
