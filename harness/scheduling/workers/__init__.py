"""A pool of worker processes, here or on other machines. Only this package uses pytest-xdist."""
