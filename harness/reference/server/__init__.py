"""The reference server. It runs in the sandbox, on the standard library alone."""
