"""What each family of operations needs beyond its definition in contracts/operations.toml."""
