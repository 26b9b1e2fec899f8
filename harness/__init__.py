"""A conformance harness for the libtmux MCP servers."""

import sys

from harness.released import Forwarder

sys.meta_path.append(Forwarder())

__version__ = "0.1.0"
