# PYTHON_ARGCOMPLETE_OK
"""The entry point, and the one place where errors become messages and exit statuses."""

import argparse
import atexit
import gc
import importlib
import io
import os
import re
import signal
import sys
from collections.abc import Callable

from harness import __version__
from harness.cli.ending import (
    COMMANDS_WITH_LAST_LINE,
    discard_output,
    ignore_interrupts,
    output_may_be_lost,
    say_last_line,
)
from harness.support.errors import ConformError, UsageError, did_you_mean
from harness.support.progress import tell_parent
from harness.support.text import printable

# Each command is a module of this package, with EXAMPLE, configure(parser) and execute(args).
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
    """The parser lists every command, but has the options of only those in `configured`."""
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
    if "_ARGCOMPLETE" in os.environ:  # a shell is asking for completions
        import argcomplete

        argcomplete.autocomplete(build_parser(list(COMMANDS)))

    # argparse has no "Did you mean", so we refuse unknown commands and options ourselves.
    first_words = [*COMMANDS, "-h", "--help", "--version"]
    if words and words[0] not in first_words:
        raise UsageError(f"Unknown command {words[0]!r}.", did_you_mean(words[0], first_words))
    args, left_over = build_parser(words[:1]).parse_known_args(words or ["--help"])
    if not left_over:
        return args
    command_parser: argparse.ArgumentParser = args.parser
    for word in left_over:
        if word.startswith("-"):
            next_step = did_you_mean(word, option_names(command_parser))
            raise UsageError(f"Unknown option {word}.", next_step)

    # Only a command's own parser can take positional words on both sides of an option.
    return command_parser.parse_intermixed_args(words[1:])


def option_names(parser: argparse.ArgumentParser) -> list[str]:
    # argparse has no public list of a parser's options, but its usage names each one.
    return ["-h", "--help", *re.findall(r"--[a-z][a-z-]*", parser.format_usage())]


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv

    def command() -> int:
        args = _parse(words)
        return int(args.execute(args))

    # Looking for cycles among imported modules, at start and at exit, is a tenth of a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    has_last_line = bool(words) and words[0] in COMMANDS_WITH_LAST_LINE
    return run_reporting_errors(command, has_last_line)


def run_reporting_errors(command: Callable[[], int], has_last_line: bool = False) -> int:
    """Give the command's exit status. An error is printed as a message, with no traceback.

    With `has_last_line`, an error too ends in a line that gives the exit status.
    """
    # CI cancels with SIGTERM, and deserves the same partial report as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A character that stdout's encoding lacks must not keep the verdict from being printed.
    if isinstance(sys.stdout, io.TextIOWrapper):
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
        return _report_error(error, has_last_line)
    except KeyboardInterrupt:
        return _report_error(ConformError("Interrupted."), has_last_line)
    except BrokenPipeError:  # `conform list | head`
        if has_last_line:  # it may be only stderr that has gone
            say_last_line(ConformError.exit_status, "Stopped: a pipe was closed.")
        discard_output(sys.stdout)
        return ConformError.exit_status
    except OSError as error:
        cause = f"{error.strerror or error}."
        if error.filename:
            cause = f"{error.filename}: {cause}"
        return _report_error(ConformError(cause, "Mend that, and run again."), has_last_line)
    except Exception as error:
        if os.environ.get("CONFORM_DEBUG"):
            raise
        cause = f"The harness failed: {error!r:.300}"
        next_step = "Run again with CONFORM_DEBUG=1, and report what it prints."
        return _report_error(ConformError(cause, next_step), has_last_line)


def _report_error(error: ConformError, has_last_line: bool) -> int:
    """Print the error, and give its exit status."""
    if has_last_line:
        ignore_interrupts()
    summary = "Stopped: " + printable(error.message).partition("\n")[0]

    # The error for a run that could not be written carries that run. Importing its class from
    # harness.runs.writer, to test for it, would slow down every usage error.
    if unsaved_run := getattr(error, "run", None):
        from harness.report.terminal import show_findings

        summary = "INCOMPLETE: the run could not be saved whole."
        with output_may_be_lost():
            show_findings(unsaved_run)

    with output_may_be_lost():
        tell_parent(error=error.message, next_step=error.next_step)
        print(printable(f"conform: {error}"), file=sys.stderr, flush=True)
    if has_last_line:
        say_last_line(error.exit_status, summary)
    return error.exit_status
