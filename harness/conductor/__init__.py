"""Play a scenario against a sandbox, and record it. Nothing here judges."""
