"""Limits on size, depth and time. docs/limits.md lists them; keep the two in step."""

STARTUP_SECONDS = 60.0  # from spawn to the first reply; an adapter may raise it
CALL_SECONDS = 20.0  # for a reply, on top of any timeout that the call itself carries
OVERTAKEN_SECONDS = 3.0  # for the reply to an odd request, once a later ping has had its own
EXIT_SECONDS = 10.0  # from closing stdin to exit
CLOSED_STDOUT_SECONDS = 1.0  # from closing stdout unasked to exit
RELEASE_SECONDS = 4.0  # for an abandoned call to let go of its processes
LATE_SECONDS = 4.0  # for the reply to a call whose timeout is up
NOTICE_SECONDS = 6.0  # for a wait to notice its text, or the end of its pane
SETTLE_SECONDS = 10.0  # for the panes to come to rest after a step
TMUX_SECONDS = 20.0  # for one tmux command, or for an arrangement to show on screen
PAUSE_SECONDS = 1.0  # the longest that the harness may stand still, and still trust its timing
SCHEMA_CPU_SECONDS = 5.0  # to validate one value against a server's schema

LINE_BYTES = 8 * 2**20
STDOUT_BYTES = 32 * 2**20  # per server and cell
STDOUT_LINES = 20_000  # per server and cell
STDERR_BYTES = 32 * 2**10  # the end of stderr is kept; more is no fault
FOLDER_BYTES = 256 * 2**20  # for each of a sandbox's home, /tmp and /dev/shm
FOLDER_FILES = 100_000  # for each of them too
JSON_DEPTH = 128
PAGES = 200
SHRINK_SECONDS = 120.0
