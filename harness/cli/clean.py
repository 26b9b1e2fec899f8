"""`conform clean`."""

import argparse

from harness.install import clean_cache
from harness.paths import cache_dir
from harness.text import count

EXAMPLE = "conform clean"


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no options."""


def execute(args: argparse.Namespace) -> int:
    print(f"Removed {count(len(clean_cache()), 'entry', 'entries')} from {cache_dir()}.")
    return 0
