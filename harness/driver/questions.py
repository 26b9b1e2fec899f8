"""Put a question to tmux over its socket, as its own client does, without starting a process.

A client process costs ten times as much, and the witness asks several times for each step. This
speaks version 8 of tmux's protocol, which every tmux since 2.0 has. It has no terminal, and reads
and writes no file, so a command that needs those goes through the real program. The protocol is
private to tmux, so `Tmux.ask` first checks that this gets the answer that the real program gets.
"""

import os
import socket
import struct
from typing import NamedTuple

from harness.driver.loop import DriverError, decode, encode
from harness.support import limits

_VERSION = 8
_HEADER = struct.Struct("=IIII")  # type, length, version, pid
_NUMBER = struct.Struct("=i")
_LONG_NUMBER = struct.Struct("=Q")

# The types of message, as tmux-protocol.h numbers them.
_WRONG_VERSION = 12
_FLAGS = 100
_TERM = 101
_TTY = 102
_VARIABLE = 105
_IDENTIFIED = 106
_PID = 107
_DIRECTORY = 108
_LONG_FLAGS = 111
_COMMAND = 200
_EXIT = 203
_WRITE_OPEN = 303
_WRITE = 304
_WRITE_READY = 305

_UTF8 = 0x10000  # as `tmux -u`
_STDERR = 2


class Output(NamedTuple):
    """How a tmux command ended, and what it printed."""

    status: int
    stdout: str
    stderr: str


NO_SERVER = Output(1, "", "no server running")


class Client(NamedTuple):
    """What a client tells tmux of itself."""

    pid: int  # tmux's log names the client after it
    directory: str
    env: dict[str, str]


def ask(path: str, words: list[str], client: Client | None = None) -> Output:
    client = client or Client(os.getpid(), "/", {})
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(limits.TMUX_SECONDS)
        try:
            connection.connect(path)
            connection.sendall(_request(words, client))
            return _answer(connection)
        except (ConnectionError, FileNotFoundError):
            return NO_SERVER
        except TimeoutError:
            seconds = limits.TMUX_SECONDS
            raise DriverError(f"tmux {words[0]} did not end within {seconds:.0f} s") from None
        except (struct.error, ValueError):
            raise DriverError(f"tmux's answer to {words[0]} cannot be read") from None


def _message(kind: int, body: bytes = b"") -> bytes:
    return _HEADER.pack(kind, _HEADER.size + len(body), _VERSION, 0) + body


def _request(words: list[str], client: Client) -> bytes:
    """The messages with which a client introduces itself, and then its command."""
    variables = [encode(f"{name}={value}\0") for name, value in client.env.items()]
    return b"".join(
        [
            # tmux 3.1 knows only the first of these. A newer tmux's client sends only the second.
            _message(_FLAGS, _NUMBER.pack(_UTF8)),
            _message(_LONG_FLAGS, _LONG_NUMBER.pack(_UTF8)),
            _message(_TERM, b"\0"),
            _message(_TTY, b"\0"),
            _message(_DIRECTORY, encode(client.directory) + b"\0"),
            _message(_PID, _NUMBER.pack(client.pid)),
            *(_message(_VARIABLE, variable) for variable in variables),
            _message(_IDENTIFIED),
            _message(_COMMAND, _NUMBER.pack(len(words)) + encode("\0".join(words)) + b"\0"),
        ]
    )


def _answer(connection: socket.socket) -> Output:
    stdout = bytearray()
    stderr = bytearray()
    with connection.makefile("rb", 1 << 16) as stream:
        while len(header := stream.read(_HEADER.size)) == _HEADER.size:
            kind, length, _, _ = _HEADER.unpack(header)
            body = stream.read(length - _HEADER.size)
            # A body starts with the number of a stream, or for _EXIT with the exit status.
            number = _NUMBER.unpack_from(body)[0] if body else 0
            if kind == _WRITE_OPEN:
                # tmux prints nothing until it hears that the stream opened with no error.
                no_error = _NUMBER.pack(0)
                connection.sendall(_message(_WRITE_READY, _NUMBER.pack(number) + no_error))
            elif kind == _WRITE and number == _STDERR:
                stderr += body[_NUMBER.size :]
            elif kind == _WRITE:
                stdout += body[_NUMBER.size :]
            elif kind == _EXIT:
                return Output(number, decode(stdout), decode(stderr))
            elif kind == _WRONG_VERSION:
                raise DriverError(f"this tmux does not speak version {_VERSION} of its protocol")
    return Output(1, decode(stdout), "server exited unexpectedly")
