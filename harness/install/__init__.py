"""Provide tmux, bubblewrap and the ports' servers. A warm call only reads the cache."""

from harness.install.cache import clean_cache
from harness.install.early_downloads import install_with_tools
from harness.install.ports import install_port
from harness.install.tools import provide_bwrap, provide_tools

__all__ = ["clean_cache", "install_port", "install_with_tools", "provide_bwrap", "provide_tools"]
