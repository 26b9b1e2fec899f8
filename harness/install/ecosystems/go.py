"""Go commands, from the module proxy or a checkout."""

import re
from pathlib import Path

from harness.install import programs
from harness.install.installer import Built, InstallRequest, refused, require_program
from harness.install.job import ASK_SECONDS, Job, Word, inherited, user_config
from harness.install.toolchain import Toolchain

GO = Toolchain("go", "go", "bin/go", oldest="1.21", version_option="version")
_NETWORK = ("GOPROXY", "GONOPROXY", "GOPRIVATE", "GOSUMDB", "GONOSUMDB", "GOINSECURE")
_PROXY = refused("the Go module proxy")


def install(request: InstallRequest, job: Job) -> Built:
    _configure(request, job)
    command = request.settings.get("subdirectory", ".")
    program = job.folder / "bin" / request.executable
    if request.source:
        request.package_file()
        module = request.manifest("go.mod", lambda path: _module(path) == request.package)
        go = GO.provide(job, _directive("go", module))
        _use_siblings(request.source, module, job)
        build = ["build", "-mod=mod", "-o", str(program), f"./{command}"]
        job.run("compiling", [go.program, *build], cwd=module.parent, next_step=_PROXY)
        version = _tagged_version(request, module.parent.relative_to(request.source))
    else:
        version = request.version.removeprefix("v")
        _ask(request, job, f"v{version}")
        go = GO.provide(job, request.oldest_toolchain)
        release = f"{Path(request.package, command)}@v{version}"
        job.run("compiling", [go.program, "install", release], next_step=_PROXY)
    check: list[Word] = [go.program, "version", "-m", require_program(job, program)]
    listing = job.run("checking it", check, seconds=ASK_SECONDS)
    return Built(
        command=[program],
        version=version,
        toolchain=go.label,
        dependencies=_dependencies(listing),
        notes=go.notes,
    )


def latest(request: InstallRequest, job: Job) -> str:
    _configure(request, job)
    return _ask(request, job, "latest")


def _ask(request: InstallRequest, job: Job, query: str) -> str:
    """The version that the proxy gives for `query`."""
    ask: list[Word] = [GO.client(job, GO.oldest), "list", "-m", "-f", "{{.Version}}"]
    ask.append(f"{request.package}@{query}")
    return job.run("asking the proxy", ask, seconds=ASK_SECONDS, next_step=_PROXY)


def _configure(request: InstallRequest, job: Job) -> None:
    saved = Path(inherited("GOENV").get("GOENV") or user_config() / "go/env")
    job.lend(saved, "go.env")
    job.lend(Path.home() / ".netrc", ".netrc")
    if (job.home / "go.env").exists():
        lines = (job.home / "go.env").read_text(errors="replace").splitlines()
        pairs = (line.partition("=") for line in lines)
        job.env |= {name: value for name, _, value in pairs if name in _NETWORK}
    job.env |= {
        **inherited(*_NETWORK),
        "CGO_ENABLED": "0",
        "GOBIN": str(job.folder / "bin"),
        "GOCACHE": str(request.work / "build"),
        "GOFLAGS": "-buildvcs=false -modcacherw",
        "GOPATH": str(request.work / "go"),
        "GOTOOLCHAIN": "local",
        "GOWORK": "off",
    }


def _directive(name: str, go_mod: Path) -> str | None:
    found = re.search(rf'^{name}\s+"?([^\s"]+)', go_mod.read_text(errors="replace"), re.MULTILINE)
    return found[1] if found else None


def _module(go_mod: Path) -> str | None:
    return _directive("module", go_mod)


def _use_siblings(root: Path, module: Path, job: Job) -> None:
    """With a go.work, go still asks the proxy about siblings. With replacements it does not."""
    others = [path for path in root.rglob("go.mod") if path != module and _module(path)]
    if edits := [f"-replace={_module(path)}={path.parent}" for path in others]:
        edit = ["go", "mod", "edit", *edits]
        job.run("linking sibling modules", edit, cwd=module.parent, seconds=ASK_SECONDS)


def _tagged_version(request: InstallRequest, folder: Path) -> str:
    """A Go module states no version; its tags do."""
    prefix = "v" if folder == Path() else f"{folder}/v"
    describe = ["describe", "--tags", "--abbrev=0", f"--match={prefix}[0-9]*"]
    tag = programs.ask("git", "-C", str(request.given), *describe, stderr=False)
    return tag.removeprefix(prefix)


def _dependencies(listing: str) -> dict[str, str]:
    found = re.findall(r"^\tdep\t(\S+)\t(\S+).*\n(\t=>.*\(devel\))?", listing, re.MULTILINE)
    return {name: "local" if replaced else version for name, version, replaced in found}
