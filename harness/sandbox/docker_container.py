"""A locked-down container that lives as long as the connection to its stdin."""

import contextlib
import os
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

from harness.sandbox.backend import STDERR_BYTES_KEPT
from harness.sandbox.docker_engine import (
    CONTAINER_LABEL,
    engine,
    explained,
    owner,
    remove_container,
)
from harness.support import limits
from harness.support.errors import SandboxError
from harness.support.files import Json

MEMORY_BYTES = 2 * 2**30
PROCESSES = 2048  # threads count, and some runtimes start several for each core
# Podman refuses the options that name an owner. The container has only one user anyway.
_WRITABLE = f"rw,exec,nosuid,nodev,mode=1777,size={limits.FOLDER_BYTES}"
_FRAME = struct.Struct(">BxxxI")  # the stream's number and the length of what follows
STDOUT = 1
# Removes the container after the harness has died. It tries for a while, because the engine may
# still be creating the container.
_SWEEP = """
import contextlib, docker, sys, time
api = docker.from_env().api
for _ in range(20):
    with contextlib.suppress(docker.errors.APIError):
        api.remove_container(sys.argv[1], force=True, v=True)
        break
    time.sleep(0.25)
"""


class Container:
    """One container. Call `start`, talk to it over `connection`, and then call `end`."""

    connection: socket.socket  # carries its stdin one way, and `frames` of output the other

    def __init__(self) -> None:
        self.name = f"conform-{os.urandom(6).hex()}"
        self._attachment: Any = None  # the HTTP response that owns the connection
        self._tty = False
        self._received = bytearray()

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Have a shell stand by, to remove the container if we are killed meanwhile."""
        # The shell runs the sweep if its stdin closes before we have written a line to it.
        watch = ["/bin/sh", "-c", 'read -r done || exec "$@"', "conform-sweep"]
        with subprocess.Popen(
            [*watch, sys.executable, "-P", "-c", _SWEEP, self.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as watcher:
            try:
                yield
            except BaseException:
                self._remove()
                raise
            finally:
                watcher.communicate(b"\n")

    def start(
        self, image: str, mounts: Sequence[str], command: Sequence[str], *, tty: bool = False
    ) -> None:
        api = engine()
        self._tty = tty
        # The engine removes a container by itself only once it has run, so until then we watch.
        with explained("start a container"), self.watched():
            api.create_container(
                image,
                list(command),
                name=self.name,
                hostname="host",
                user="1000:1000",
                working_dir="/",
                labels={CONTAINER_LABEL: owner()},
                # Together these make the engine close its stdin when our connection ends.
                stdin_open=True,
                detach=False,
                tty=tty,
                host_config=_confinement(mounts),
                use_config_proxy=False,
            )
            self._attach()  # before it starts, so that none of its output is lost
            api.start(self.name)

    def _attach(self) -> None:
        # The SDK's attach_socket (7.2) gives a read-only file, and keeps the socket private. So
        # we make the same request ourselves: its client is a Session of `requests`.
        api = engine()
        self._attachment = api.post(
            f"{api.base_url}/v{api.api_version}/containers/{self.name}/attach",
            params={"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1},
            headers={"Connection": "Upgrade", "Upgrade": "tcp"},
            stream=True,
        )
        self._attachment.raise_for_status()
        self.connection = self._attachment.raw.connection.sock

    def frames(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """The stream's number and the content of each frame that `data` completes."""
        if self._tty:  # a terminal has one stream, and no frames
            yield STDOUT, data
            return
        self._received += data
        while len(self._received) >= _FRAME.size:
            stream, length = _FRAME.unpack_from(self._received)
            end = _FRAME.size + length
            if len(self._received) < end:
                return
            yield stream, bytes(self._received[_FRAME.size : end])
            del self._received[:end]

    def end(self) -> None:
        """Close the container's stdin, and wait until the engine has removed the container."""
        from docker.errors import DockerException

        with contextlib.suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)
        self._attachment.close()
        try:
            engine().wait(self.name, timeout=limits.EXIT_SECONDS, condition="removed")
        except (DockerException, OSError):
            self._remove()

    def _remove(self) -> None:
        # If the engine itself has failed, the caller has that error to tell of.
        with contextlib.suppress(SandboxError), explained("remove a container"):
            remove_container(self.name)


def _confinement(mounts: Sequence[str]) -> Json:
    from docker.types import Mount

    settings = engine().create_host_config(
        auto_remove=True,
        network_mode="none",
        extra_hosts={"host": "127.0.0.1"},
        read_only=True,
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        mem_limit=MEMORY_BYTES,
        memswap_limit=MEMORY_BYTES,
        pids_limit=PROCESSES,
        shm_size=limits.FOLDER_BYTES,
        tmpfs=dict.fromkeys(("/tmp", "/home/user"), _WRITABLE),
        mounts=[Mount(path, path, type="bind", read_only=True) for path in mounts],
        log_config={"Type": "none"},
    )
    return {**settings, "Init": False}  # the driver is pid 1, whatever the engine's default


class ContainerPipes:
    """The Pipes of a command in a new container, which the constructor starts."""

    def __init__(self, image: str, mounts: Sequence[str], command: Sequence[str]) -> None:
        self._container = Container()
        self._container.start(image, mounts, command)
        self._connection = self._container.connection
        self._stderr = b""
        self._closed = False

    def write(self, data: bytes) -> None:
        self._connection.settimeout(None)
        self._connection.sendall(data)

    def read(self, seconds: float) -> bytes | None:
        deadline = time.monotonic() + seconds
        output = bytearray()
        while not output:  # what arrives may be stderr, or only part of a frame
            self._connection.settimeout(max(deadline - time.monotonic(), 0.001))
            try:
                data = self._connection.recv(1 << 20)
            except TimeoutError:
                return None
            if not data:
                break
            for stream, content in self._container.frames(data):
                if stream == STDOUT:
                    output += content
                else:
                    self._stderr = (self._stderr + content)[-STDERR_BYTES_KEPT:]
        return bytes(output)

    def close(self) -> str:
        if self._closed:
            return ""
        self._closed = True
        self._container.end()
        return self._stderr.decode(errors="replace")
