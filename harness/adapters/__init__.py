"""Load a port's adapter. Turn operations into tool calls and replies into fields, as it says."""
