"""A conformance harness for the libtmux MCP servers."""

__version__ = "0.2.0"
