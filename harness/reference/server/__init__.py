"""The reference server. It runs in the sandbox, on the standard library alone."""

from . import arranging, following, keys, reading, running, settings, waiting

# Importing them registers their tools.
__all__ = ["arranging", "following", "keys", "reading", "running", "settings", "waiting"]
