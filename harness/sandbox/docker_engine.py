"""The connection to the engine, and the things in it that are ours."""

import contextlib
import functools
import json
import re
import tempfile
from collections.abc import Iterator
from typing import Any

from harness.install.cache import store
from harness.support.errors import SandboxError, root_cause
from harness.support.secrets import hide

REPOSITORY = "libtmux-conform"
# Two labels, because a container that the user starts from our image inherits the image's.
IMAGE_LABEL = "org.libtmux.conform.image"
CONTAINER_LABEL = "org.libtmux.conform.container"
# Podman puts a registry's name in front.
_OUR_TAG = re.compile(rf"(localhost/|[^/]+/library/)?{REPOSITORY}:")
_ANSWER_SECONDS = 120
# The engine's answers when a thing to be removed has gone, is on its way out, or is in use.
_GONE_OR_IN_USE = (404, 409)


def owner() -> str:
    """The labels' value. Users who share an engine have different caches, and keep their own."""
    return str(store().parent)


@contextlib.contextmanager
def explained(doing: str, next_step: str = "Run `conform doctor`.") -> Iterator[None]:
    """Turn the SDK's errors into ours. `doing` reads like "start a container"."""
    from docker.errors import DockerException
    from urllib3.exceptions import HTTPError

    try:
        yield
    except (DockerException, HTTPError, OSError) as error:  # those of requests are OSErrors
        raise SandboxError(f"Docker could not {doing}: {_cause(error)}.", next_step) from None


def _cause(error: BaseException) -> str:
    if explanation := getattr(error, "explanation", None):
        return str(explanation).rstrip(".")
    return hide(root_cause(error))


@functools.cache
def engine() -> Any:
    """The SDK's low-level client, for the engine that DOCKER_HOST names or the default one."""
    import docker

    advice = (
        "Start the engine, or name it in DOCKER_HOST. "
        "If permission is denied, join the group `docker` or use a rootless engine."
    )
    with explained("be reached", advice):
        return docker.from_env(timeout=_ANSWER_SECONDS).api


def engine_without_logins() -> Any:
    """A client that has none of the user's logins to registries.

    The SDK asks the user's credential helpers before a build, and a stale helper stops the build.
    """
    import docker

    api = docker.from_env(timeout=_ANSWER_SECONDS).api
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as config:
        # Given no login at all, the SDK (7.2) reads the user's again. So it gets a useless one.
        json.dump({"auths": {"none.invalid": {}}}, config)
        config.flush()
        api.reload_config(config.name)
    return api


def image_id(name: str) -> str | None:
    from docker.errors import NotFound

    with explained(f"look up the image {name}"), contextlib.suppress(NotFound):
        return str(engine().inspect_image(name)["Id"])
    return None


def remove_container(name: str) -> None:
    from docker.errors import APIError

    try:
        engine().remove_container(name, force=True, v=True)
    except APIError as error:
        if error.status_code not in _GONE_OR_IN_USE:
            raise


def remove_ours() -> tuple[int, int]:
    """Remove the containers and images of this cache, and give the number of each."""
    api = engine()
    with explained("remove our containers and images"):
        # The containers go first, because an image that one of them uses cannot be removed.
        containers = api.containers(all=True, filters={"label": f"{CONTAINER_LABEL}={owner()}"})
        for container in containers:
            remove_container(container["Id"])

        labelled = {"label": f"{IMAGE_LABEL}={owner()}"}
        images_removed = 0
        for image in api.images(filters=labelled):
            for tag in image["RepoTags"] or ():
                # An image that the user built on ours has our label, and a tag of theirs.
                if _OUR_TAG.match(tag) and _remove_image(tag):
                    images_removed += 1
        api.prune_images({**labelled, "dangling": True})  # what failed builds left
    return len(containers), images_removed


def _remove_image(tag: str) -> bool:
    """Return False if the image has gone already, or a container of the user's needs it."""
    from docker.errors import APIError

    try:
        engine().remove_image(tag)
    except APIError as error:
        if error.status_code in _GONE_OR_IN_USE:
            return False
        raise
    return True
