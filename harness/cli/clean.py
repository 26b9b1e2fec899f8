"""`conform clean`."""

import argparse

from harness.install import clean_cache
from harness.sandbox.docker_engine import engine, remove_ours
from harness.support.errors import SandboxError
from harness.support.paths import cache_dir
from harness.support.text import count, printable

EXAMPLE = "conform clean"


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no options."""


def execute(args: argparse.Namespace) -> int:
    print(f"Removed {count(len(clean_cache()), 'entry', 'entries')} from {cache_dir()}.")
    try:
        engine()
    except SandboxError as error:
        print(printable(f"No containers or images were removed. {error.message}"))
        return 0
    containers, images = remove_ours()
    print(f"Removed {count(containers, 'container')} and {count(images, 'image')}.")
    return 0
