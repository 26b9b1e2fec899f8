"""Docker: the port installed in an image, and a new container for each sandbox."""

import contextlib
import json
import os
import re
import stat
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from harness.model.ports import Installed, Port, Target, Tools
from harness.model.stored import from_json
from harness.sandbox.backend import Environment, Pipes
from harness.sandbox.docker_container import ContainerPipes
from harness.sandbox.docker_engine import engine, explained, owner
from harness.support import limits
from harness.support.errors import InstallError, SandboxError, UsageError, did_you_mean
from harness.support.files import Json
from harness.support.progress import Progress
from harness.support.text import fold

_USER = 1000
_ON_THE_HOST = ("server", "harness")  # ecosystems that name a program, and install nothing
_PROCESSORS = {"amd64": "x86_64", "arm64": "aarch64"}  # as an engine and as Linux name them
_ELF = b"\x7fELF"
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")  # for one processor, and for several
_EXEC_LINE = re.compile(r"^exec (/usr/[\w./+-]+)\s", re.MULTILINE)
# Prints where the container has the program $0, then whatever it and the other programs lack.
_LOOK_FOR = """
program=$0
[ -e "$program" ] || program=$(command -v "${program##*/}") || program=$0
echo "$program"
for each in "$program" "$@"; do
    if [ -x "$each" ]; then ldd "$each" 2>&1 | grep 'not found'; else echo "$each"; fi
done
"""


class Docker:
    sandboxed = True

    def unavailable(self, progress: Progress) -> SandboxError | None:
        try:
            with explained("be reached"):
                system = engine().version().get("Os")
        except SandboxError as error:
            return error
        if system != "linux":
            return SandboxError(f"Docker runs {system} containers.", "Switch it to Linux ones.")
        return None

    def prepare(self, target: Target, tmux: str, progress: Progress) -> Environment:
        # Imported here, because every command loads this module and few need the installers.
        from harness.install import install_port
        from harness.install.checkout import read_source
        from harness.install.packages import read_libraries, require_override
        from harness.install.releases import resolve
        from harness.sandbox.docker_context import contexts, private_arguments, tools_context
        from harness.sandbox.docker_image import base_image, provide_image

        own_tmux = _own_tmux(tmux)
        require_override(target)
        target = resolve(target, progress)

        # A server that is already built stays on the host, and is mounted into each container.
        mounted = target.server is not None or target.port.install["ecosystem"] in _ON_THE_HOST
        on_host = None
        if mounted:
            on_host = install_port(target, progress)
            mounts = on_host.mounts
        else:
            mounts = [str(path) for path in target.mounts]
            if not target.source:
                require_platform(target.port)
        for mount in mounts:
            _require_readable(Path(mount))

        source = None
        if target.source:
            source = read_source(target.source, is_copy=target.is_copy)
        libraries = read_libraries(target)
        tools = tools_context(base_image(), owner())
        stages = contexts(tools, target, source, libraries, own_tmux or tmux, mounted=mounted)
        image = provide_image(stages, private_arguments(target.port), progress)

        contents = _image_contents(image)
        if on_host:
            installed = _runnable_in(image, on_host)
        else:
            installed = replace(Installed(**contents["installed"]), mounts=mounts)
        # The image has copies with no git history, so the host describes the user's code.
        if source and installed.origin != "bundled":
            installed = replace(installed, **asdict(source.described()))
        installed = replace(installed, libraries=[library.described() for library in libraries])
        tools_in_image = replace(from_json(contents["tools"], Tools), mounts=[])
        return Environment("docker", installed, tools_in_image, {"image": image})

    def start(self, environment: Environment, command: list[str]) -> Pipes:
        return ContainerPipes(environment.details["image"], environment.installed.mounts, command)


def run_interactive(environment: Environment, command: list[str]) -> int:
    """Run `command` in a new container, on our own stdin and stdout, and give its exit status."""
    from harness.sandbox.docker_terminal import run_attached

    return run_attached(environment.details["image"], environment.installed.mounts, command)


def require_platform(port: Port) -> None:
    """Raise if the port's release is published only for other processors than the engine's."""
    published = port.install.get("platforms")
    if not published:
        return
    with explained("be reached"):
        processor = engine().version().get("Arch")
    here = f"linux-{_PROCESSORS.get(processor, processor)}"
    if here not in published:
        raise InstallError(
            f"{port.name} is published for {', '.join(published)}, and the engine is {here}.",
            "Build the server for the engine, and give it with --server.",
        )


def _own_tmux(choice: str) -> Path | None:
    """The program that --tmux names, which goes into the image. None for one of our versions."""
    from harness.install import programs
    from harness.install.tools import tmux_versions

    if choice in tmux_versions():
        return None
    program = None
    if choice != "system":
        program = programs.find(str(programs.absolute(choice)))
    if program is None or _magic(program) != _ELF:
        raise UsageError(
            f"--tmux {choice}: a container can have only a locked version of tmux, "
            "or the path of a static build for Linux.",
            f"{did_you_mean(choice, tmux_versions())} Any other tmux needs --isolation bwrap.",
        )
    return program.resolve()


def _magic(program: Path) -> bytes:
    """A program's first bytes, which tell what system it is for."""
    with contextlib.suppress(OSError), program.open("rb") as stream:
        return stream.read(4)
    return b""


def _require_readable(mount: Path) -> None:
    """Unlike bubblewrap's, a container's user does not have the rights of whoever started it."""
    status = mount.stat()
    is_readable = status.st_uid == _USER or status.st_mode & stat.S_IROTH
    if not is_readable:
        raise SandboxError(
            f"A container runs as user {_USER}, who cannot read {mount}.",
            "Make it readable with `chmod -R a+rX`, or use --isolation bwrap.",
        )


def _runnable_in(image: str, server: Installed) -> Installed:
    """The server, with its program's path in the container. Raise if it cannot start there.

    A container has a /usr of its own, and a server that needs the host's is not at fault.
    """
    program, *arguments = server.command
    if _magic(Path(program)) in _MACH_O:
        raise SandboxError(
            f"{program} is a macOS program, and a container runs Linux ones.",
            "Give --server a build for Linux, or --from a checkout.",
        )
    look = ["sh", "-c", _LOOK_FOR, program, *_started_by(Path(program))]
    printed = _run_in_container(image, server.mounts, look).stdout
    found, *lacking = printed.splitlines() or [program]
    if lacking:
        raise SandboxError(
            f"The server cannot start in a container, which lacks: {fold(lacking[0].strip(), 300)}",
            "Name a base image that has it in CONFORM_BASE_IMAGE, or use --isolation bwrap.",
        )
    return replace(server, command=[found, *arguments])


def _started_by(script: Path) -> list[str]:
    """A script's interpreter, and the program in /usr that it is plainly a wrapper of."""
    from harness.install.programs import interpreter_of

    interpreter = interpreter_of(script)
    if not interpreter:
        return []
    with script.open(errors="replace") as text:
        return [str(interpreter), *_EXEC_LINE.findall(text.read(4096))]


@dataclass(frozen=True)
class _ContainerOutput:
    stdout: str
    stderr: str


def _run_in_container(image: str, mounts: list[str], command: list[str]) -> _ContainerOutput:
    pipes = ContainerPipes(image, mounts, command)
    stdout = b""
    try:
        with explained("read from a container"):
            while data := pipes.read(limits.STARTUP_SECONDS):
                stdout += data
    finally:
        stderr = pipes.close().strip()
    return _ContainerOutput(os.fsdecode(stdout), stderr)


def _image_contents(image: str) -> Json:
    """What the image's build installed. Reading it also shows that containers start."""
    from harness.sandbox.docker_inside import READY

    output = _run_in_container(image, [], ["cat", str(READY)])
    try:
        contents: Json = json.loads(output.stdout)
    except ValueError:
        raise SandboxError(
            f"The image {image} is damaged: {output.stderr or 'it does not say what it holds'}.",
            "Run `conform clean`.",
        ) from None
    return contents


BACKEND = Docker()
