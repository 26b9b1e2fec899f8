"""A conformance harness for the libtmux MCP servers."""

__version__ = "0.1.0"
