"""`conform clean`."""

import argparse

from harness.install import clean_cache
from harness.install.cache import stores_of_other_releases
from harness.sandbox.docker_engine import engine, remove_ours
from harness.sandbox.docker_image import images_mark
from harness.support.errors import SandboxError
from harness.support.paths import cache_dir
from harness.support.text import count, printable

EXAMPLE = "conform clean"


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no options."""


def execute(args: argparse.Namespace) -> int:
    removed, in_use = clean_cache()
    print(printable(f"Removed {count(len(removed), 'entry', 'entries')} from {cache_dir()}."))
    if in_use:
        print(f"Kept {count(len(in_use), 'entry', 'entries')} that a run is using.")
    for folder in stores_of_other_releases():
        print(printable(f"Kept {folder}, which is another release's. Remove it once none runs."))

    if images_mark().folder in in_use:
        print("No containers or images were removed, since a run is using them.")
        return 0
    try:
        engine()  # only to learn whether Docker can be reached
    except SandboxError as error:
        print(printable(f"No containers or images were removed. {error.message}"))
        return 0
    containers, images = remove_ours()
    print(f"Removed {count(containers, 'container')} and {count(images, 'image')}.")
    return 0
