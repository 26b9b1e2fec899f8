"""How many random bugs in the Python port does the default run catch? See docs/strength.md."""
