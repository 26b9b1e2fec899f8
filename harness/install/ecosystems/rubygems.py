"""Gems, from RubyGems, .gem files or a checkout, in a gem folder of their own."""

import json
import shutil
from pathlib import Path

from harness.install import programs
from harness.install.installer import (
    Built,
    InstallRequest,
    advice_if_refused,
    files_in,
    require_program,
)
from harness.install.job import ASK_SECONDS, CacheError, Job, Word
from harness.install.mirrors import gemrc
from harness.install.toolchain import Toolchain
from harness.support.errors import InstallError

RUBY = Toolchain("rubygems", "ruby", "bin/ruby", oldest="3.3")
_IF_REFUSED = advice_if_refused("RubyGems")
# Activating the gem resolves all that it needs, so this is also the health check.
_PRINT_VERSIONS = """
gem ARGV[0]
specs = Gem.loaded_specs.values.reject { |spec| spec.default_gem? }
puts "{#{specs.map { |spec| "#{spec.name.dump}:#{spec.version.to_s.dump}" }.join(",")}}"
"""
_PRINT_DEPENDENCIES = "puts Gem::Specification.load(ARGV[0]).runtime_dependencies.map(&:name)"


def install(request: InstallRequest, job: Job) -> Built:
    request.require_checkout_for_libraries()
    ruby = RUBY.provide(job, request.oldest_toolchain)
    gems = job.folder / "gems"
    # The final colon keeps the gems that come with Ruby in sight.
    env = {"GEM_HOME": str(gems), "GEM_PATH": f"{gems}:"}
    job.env |= env
    gemrc.configure(job, gems)
    _offer_compiler(job)
    command: list[Word] = ["gem", "install", "--no-document", "--no-user-install"]
    command += ["--bindir", job.folder / "bin"]
    if request.source:
        _install_files(request, job, command)
    else:
        release = [request.package, "--version", request.version.removeprefix("v")]
        ask = ["gem", "fetch", *release]
        job.run("asking the registry", ask, seconds=ASK_SECONDS, next_step=_IF_REFUSED)
        job.run("installing", [*command, *release], next_step=_IF_REFUSED)
    script = require_program(job, job.folder / "bin" / request.executable)
    listing = job.run(
        "checking it", ["ruby", "-e", _PRINT_VERSIONS, request.package], seconds=ASK_SECONDS
    )
    versions = json.loads(listing)
    _require_own_gems(request, job, gems, versions)
    return Built(
        command=[ruby.program, script],
        version=versions.pop(request.package),
        toolchain=ruby.label,
        dependencies=versions,
        env=env,
        mounts=ruby.mounts,
        notes=ruby.notes,
    )


def latest(request: InstallRequest, job: Job) -> str:
    RUBY.client(job, RUBY.oldest)
    gemrc.configure(job, job.scratch / "gems")
    job.ask("asking the registry", ["gem", "fetch", request.package], next_step=_IF_REFUSED)
    # The file is NAME-VERSION.gem, perhaps with a platform after the version.
    files = list(job.scratch.glob("*.gem"))
    if not files:
        return ""
    version, _, _ = files[0].stem.removeprefix(f"{request.package}-").partition("-")
    return version


def _offer_compiler(job: Job) -> None:
    """Offer the user's `cc` under the name that Ruby builds extensions with.

    conda-forge's Ruby names a compiler of conda's, which it does not bring.
    """
    ask = ["ruby", "-e", 'print RbConfig::CONFIG["CC"].split.first']
    wanted = Path(job.run("finding a compiler", ask, seconds=ASK_SECONDS)).name
    own = programs.find("cc")
    if own and not shutil.which(wanted, path=job.env["PATH"]):
        (job.scratch / "compiler").mkdir()
        (job.scratch / "compiler" / wanted).symlink_to(own)
        job.put_first_on_path(job.scratch / "compiler")


def _install_files(request: InstallRequest, job: Job, command: list[Word]) -> None:
    files = request.package_files(".gem") or _build(request, job)
    # gem looks in the working folder first, which is how siblings are found.
    own = [file for file in files if file.name.rpartition("-")[0] == request.package] or files
    try:
        job.run("installing", [*command, "--local", *own], cwd=files[0].parent)
    except CacheError:
        raise
    except InstallError:  # it needs gems that are not among the files
        step = "installing with dependencies from the registry"
        job.run(step, [*command, *own], cwd=files[0].parent, next_step=_IF_REFUSED)


def _require_own_gems(
    request: InstallRequest, job: Job, gems: Path, versions: dict[str, str]
) -> None:
    """Raise if gem took a release in the place of a gem that we built, as it does a newer one."""
    for built in job.scratch.glob("built/*.gem"):
        name, _, version = built.stem.rpartition("-")
        installed = gems / "cache" / built.name
        if name not in versions:
            continue
        if versions[name] != version or installed.read_bytes() != built.read_bytes():
            raise InstallError(
                f"{job.title}: gem took the release {name} {versions[name]}, and not the "
                f"checkout's {version}.",
                f"Have {request.package}'s gemspec ask for exactly that version.",
            )


def _build(request: InstallRequest, job: Job) -> list[Path]:
    """Build the server's gem, and the gems of its checkout and libraries that it needs."""
    specs = [request.manifest("*.gemspec", lambda path: path.stem == request.package)]
    local: dict[str, Path] = {}
    for root in request.copies:
        for path in files_in(root, "*.gemspec"):
            local.setdefault(path.stem, path)
        if programs.find("git"):  # most gemspecs ask git for their files
            for step in (["init", "-q"], ["add", "-f", "."]):
                job.run("listing files", ["git", *step], cwd=root, seconds=ASK_SECONDS)
    for spec in specs:  # it grows as dependencies are found
        job.run(f"building {spec.stem}", ["gem", "build", spec.name], cwd=spec.parent)
        ask = ["ruby", "-e", _PRINT_DEPENDENCIES, spec.name]
        needs = job.run("reading it", ask, cwd=spec.parent, seconds=ASK_SECONDS).split()
        specs += [local[name] for name in needs if name in local and local[name] not in specs]
    request.require_libraries_used(specs)
    built = job.scratch / "built"
    built.mkdir()
    files = []
    for spec in specs:
        # The checkout may also hold gems of earlier versions.
        candidates = spec.parent.glob(f"{spec.stem}-[0-9]*.gem")
        newest = max(candidates, key=lambda file: file.stat().st_mtime_ns)
        files.append(Path(shutil.copy(newest, built)))
    return files
