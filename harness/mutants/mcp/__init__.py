"""Mutants that break the Model Context Protocol itself, or its Apps extension."""
