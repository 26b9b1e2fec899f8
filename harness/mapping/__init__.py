"""Turn operations into tool calls and replies into fields, as an adapter says and no further."""
