"""The `conform` command. Each module has EXAMPLE, `configure(parser)` and `execute(args)`."""
