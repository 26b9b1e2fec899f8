"""Checks of the Model Context Protocol itself, and of its Apps extension."""
