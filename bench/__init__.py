"""The benchmark behind docs/performance.md. Run it with `nox -s bench`."""
