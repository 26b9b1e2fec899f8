"""Go commands, from the module proxy or a checkout."""

import json
import os
import re
from pathlib import Path

from harness.install import programs
from harness.install.installer import Built, InstallRequest, advice_if_refused, require_program
from harness.install.job import ASK_SECONDS, Job, Word
from harness.install.network import user_config, variables_from_user
from harness.install.toolchain import Toolchain
from harness.support import secrets
from harness.support.files import read_text

GO = Toolchain("go", "go", "bin/go", oldest="1.21", version_option="version")
_NETWORK = ("GOPROXY", "GONOPROXY", "GOPRIVATE", "GOSUMDB", "GONOSUMDB", "GOINSECURE")
_IF_REFUSED = advice_if_refused("the Go module proxy")


def install(request: InstallRequest, job: Job) -> Built:
    request.require_checkout_for_libraries()
    _configure(request, job)
    command = request.settings.get("subdirectory", ".")
    program = job.folder / "bin" / request.executable
    if request.source:
        request.refuse_package_file()
        module = request.manifest("go.mod", lambda path: _module(path) == request.package)
        go = GO.provide(job, _directive("go", module))
        _use_local_modules(request, module, job)
        build = ["build", "-mod=mod", "-o", str(program), f"./{command}"]
        _compile(request, job, go.program, build, module.parent)
        version = _tagged_version(request, module.parent.relative_to(request.source))
    else:
        version = request.version.removeprefix("v")
        _ask(request, job, f"v{version}")  # so that a wrong one is refused before Go is downloaded
        go = GO.provide(job, request.oldest_toolchain)
        release = f"{Path(request.package, command)}@v{version}"
        _compile(request, job, go.program, ["install", release], job.scratch)
    check: list[Word] = [go.program, "version", "-m", require_program(job, program)]
    listing = job.run("checking it", check, seconds=ASK_SECONDS)
    # A module that was taken from a folder is listed as "=> FOLDER (devel)".
    replaced = re.findall(r"^\t=>\t(.+)\t\(devel\)", listing, re.MULTILINE)
    request.require_libraries_used(map(Path, replaced))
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
    env = _users_settings()
    return job.fetch("asking the proxy", ask, env=env, seconds=ASK_SECONDS, next_step=_IF_REFUSED)


def _compile(request: InstallRequest, job: Job, go: Path, words: list[str], folder: Path) -> None:
    """Download with the user's logins, and then compile from what was downloaded, without them."""
    verb, *arguments = words
    # With -n, go fetches and verifies every module, and only prints what it would run.
    only_fetch: list[Word] = [go, verb, "-n", *arguments]
    job.fetch(
        "fetching modules", only_fetch, cwd=folder, env=_users_settings(), next_step=_IF_REFUSED
    )
    downloads = request.work / "go/pkg/mod/cache/download"
    env = {"GOPROXY": downloads.as_uri(), "GOSUMDB": "off"}
    job.run("compiling", [go, *words], cwd=folder, env=env)


def _configure(request: InstallRequest, job: Job) -> None:
    job.env |= {
        "CGO_ENABLED": "0",
        "GOBIN": str(job.folder / "bin"),
        "GOCACHE": str(request.work / "build"),
        "GOFLAGS": "-buildvcs=false -modcacherw",
        "GOPATH": str(request.work / "go"),
        "GOTOOLCHAIN": "local",
        "GOWORK": "off",
    }


def _users_settings() -> dict[str, str]:
    """The user's variables that say where modules come from, and how to log in there."""
    saved = Path(os.environ.get("GOENV") or user_config() / "go/env")
    settings = {}
    if saved.is_file():  # `go env -w` writes it
        for line in read_text(saved).splitlines():
            name, _, value = line.partition("=")
            if name in _NETWORK:
                settings[name] = value
    settings |= variables_from_user(*_NETWORK)
    for name, value in settings.items():
        secrets.remember_setting(name, value)
    # git, which fetches private modules, finds its logins by the home.
    return {**settings, **variables_from_user("HOME", "NETRC", "SSH_AUTH_SOCK"), "GOENV": "off"}


def _directive(name: str, go_mod: Path) -> str | None:
    found = re.search(rf'^{name}\s+"?([^\s"]+)', go_mod.read_text(errors="replace"), re.MULTILINE)
    return found[1] if found else None


def _module(go_mod: Path) -> str | None:
    return _directive("module", go_mod)


def _use_local_modules(request: InstallRequest, module: Path, job: Job) -> None:
    """Add a `replace` to the server's go.mod for each module of the checkout and its libraries.

    A go.work would not do: go would still ask the proxy about those modules.
    """
    local: dict[str, Path] = {}
    for path in request.files_with_libraries("go.mod"):
        if (name := _module(path)) and name != request.package:
            local.setdefault(name, path.parent)
    show = ["go", "mod", "edit", "-json"]
    stated = json.loads(job.run("reading go.mod", show, cwd=module.parent, seconds=ASK_SECONDS))
    for replacement in stated.get("Replace") or ():
        name = replacement["Old"]["Path"]
        is_folder = "Version" not in replacement["New"]
        if is_folder and name not in local:
            request.require_inside(module, name, replacement["New"]["Path"])
    if edits := [f"-replace={name}={folder}" for name, folder in local.items()]:
        edit = ["go", "mod", "edit", *edits]
        job.run("linking local modules", edit, cwd=module.parent, seconds=ASK_SECONDS)


def _tagged_version(request: InstallRequest, folder: Path) -> str:
    """The version in the nearest tag of the module in `folder`, or "". go.mod states none."""
    prefix = "v" if folder == Path() else f"{folder}/v"
    describe = ["describe", "--tags", "--abbrev=0", f"--match={prefix}[0-9]*"]
    tag = programs.output_of("git", "-C", str(request.given), *describe, stderr=False)
    return tag.removeprefix(prefix)


def _dependencies(listing: str) -> dict[str, str]:
    """The version of each module in what `go version -m` printed."""
    found = re.findall(r"^\tdep\t(\S+)\t(\S+).*\n(\t=>.*\(devel\))?", listing, re.MULTILINE)
    versions = {}
    for name, version, replacement_by_folder in found:
        versions[name] = "local" if replacement_by_folder else version
    return versions
