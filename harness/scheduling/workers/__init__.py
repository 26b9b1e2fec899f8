"""All that touches pytest-xdist, which runs cells on other processes and machines."""
