"""Draft an adapter for a server, validate it, and repair it."""
