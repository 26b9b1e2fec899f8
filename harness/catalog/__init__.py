"""Loaders for ports and contracts."""
