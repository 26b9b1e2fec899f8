# PYTHON_ARGCOMPLETE_OK
"""The entry point, and the one place where errors become messages and exit statuses."""

import argparse
import atexit
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Callable

from harness import __version__
from harness.cli.ending import (
    COMMANDS_WITH_LAST_LINE,
    ignore_interrupts,
    output_may_be_lost,
    say_last_line,
)
from harness.support.errors import ConformError, UsageError, did_you_mean
from harness.support.progress import tell_parent
from harness.support.text import printable

# Only the chosen command's module is imported, so that each starts quickly.
COMMANDS = {
    "run": "run scenarios against ports, and judge them",
    "init": "set up conformance/ in a port's own repository",
    "explain": "say what a fault, a trap, a clause or a scenario is about",
    "explore": "try random sequences of calls, and shrink those that fail",
    "list": "list ports, scenarios and clauses",
    "judge": "judge recordings, or the docs site's transcripts",
    "record": "write a port's example transcripts, or check them",
    "merge": "join shards into one run",
    "report": "write a run's reports again",
    "diagram": "draw a fault or a scenario, from client to pane",
    "diff": "compare two runs",
    "baseline": "draft and prune a port's known faults",
    "mutants": "prove that every check can fail, and that a right server passes",
    "adapt": "draft an adapter for a server",
    "install": "install ports without running them",
    "lock": "pin a release's dependencies, or the tools",
    "doctor": "say what works on this machine",
    "shell": "open a shell in a port's sandbox",
    "clean": "remove the cache, and our containers and images",
    "serve": "serve the harness over MCP, on stdio",
    "completion": "print the script that completes this command in a shell",
}
_EPILOG = """\
example:
  conform run py --scenario 'example/*'

exit status:
  0 clean; 1 a fail or a stale baseline entry; 2 wrong usage or an invalid file; 3 incomplete
"""


def build_parser(configured: list[str]) -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        prog="conform",
        description="Judge libtmux's MCP servers against shared contracts and against tmux.",
        epilog=_EPILOG,
        formatter_class=layout,
    )
    parser.add_argument("--version", action="version", version=f"conform {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, formatter_class=layout)
        if name in configured:
            module = importlib.import_module(f"harness.cli.{name}")
            command.description = summary[0].upper() + summary[1:] + "."
            command.epilog = f"example:\n  {module.EXAMPLE}"
            command.set_defaults(execute=module.execute, parser=command)
            module.configure(command)
    return parser


def _parse(words: list[str]) -> argparse.Namespace:
    if "_ARGCOMPLETE" in os.environ:
        import argcomplete

        argcomplete.autocomplete(build_parser(list(COMMANDS)))
    if words and words[0] not in (first := [*COMMANDS, "-h", "--help", "--version"]):
        raise UsageError(f"Unknown command {words[0]!r}.", did_you_mean(words[0], first))
    args, extra = build_parser(words[:1]).parse_known_args(words or ["--help"])
    if unknown := [word for word in extra if word.startswith("-")]:
        options = args.parser._option_string_actions
        raise UsageError(f"Unknown option {unknown[0]}.", did_you_mean(unknown[0], options))
    # Only a command's own parser can take positional words on both sides of an option.
    parsed: argparse.Namespace = args.parser.parse_intermixed_args(words[1:]) if extra else args
    return parsed


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv

    def command() -> int:
        args = _parse(words)
        return int(args.execute(args))

    # Looking for cycles among imported modules, at start and at exit, is a tenth of a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    has_last_line = bool(words) and words[0] in COMMANDS_WITH_LAST_LINE
    return within_boundary(command, has_last_line)


def within_boundary(command: Callable[[], int], has_last_line: bool = False) -> int:
    """With `has_last_line`, an error too ends in a line that gives the exit status."""
    # CI cancels with SIGTERM, and deserves the same partial report as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a narrow encoding must not cost the verdict
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = command()
        sys.stdout.flush()
        return status
    except SystemExit as stop:  # argparse has printed the help, or what is wrong
        if stop.code and has_last_line:
            say_last_line(UsageError.exit_status, "Stopped: the command line is wrong.")
        raise
    except ConformError as error:
        return _complain(error, has_last_line)
    except KeyboardInterrupt:
        return _complain(ConformError("Interrupted."), has_last_line)
    except BrokenPipeError:  # `conform list | head`
        if has_last_line:  # it may be only stderr that has gone
            say_last_line(3, "Stopped: a pipe was closed.")
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 3
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        cause = f"{place}{error.strerror or error}."
        return _complain(ConformError(cause, "Mend that, and run again."), has_last_line)
    except Exception as error:
        if os.environ.get("CONFORM_DEBUG"):
            raise
        cause = f"The harness failed: {error!r:.300}"
        next_step = "Run again with CONFORM_DEBUG=1, and report what it prints."
        return _complain(ConformError(cause, next_step), has_last_line)


def _complain(error: ConformError, has_last_line: bool) -> int:
    if has_last_line:
        ignore_interrupts()
    summary = "Stopped: " + printable(error.message).partition("\n")[0]
    if unsaved := getattr(error, "run", None):
        from harness.report.terminal import show_findings

        summary = "INCOMPLETE: the run could not be saved whole."
        with output_may_be_lost():
            show_findings(unsaved)
    with output_may_be_lost():
        tell_parent(error=error.message, next_step=error.next_step)
        print(printable(f"conform: {error}"), file=sys.stderr, flush=True)
    if has_last_line:
        say_last_line(error.exit_status, summary)
    return error.exit_status
