"""A port's known faults: which findings they excuse, how much is mended, and their file."""
