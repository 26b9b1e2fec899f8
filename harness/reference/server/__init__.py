"""The reference server. It runs in the sandbox, on the standard library alone."""

from . import arranging, reading, settings

__all__ = ["arranging", "reading", "settings"]  # importing them registers their tools
