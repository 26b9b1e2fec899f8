"""`conform clean`, with a cache of its own, so that it can own nothing but what is made here."""

import contextlib
import io
import os
import tarfile

import pytest

from harness.install.cache import store
from harness.sandbox.docker_engine import CONTAINER_LABEL, IMAGE_LABEL, REPOSITORY


@pytest.fixture
def make(docker):
    """Makes empty images and unstarted containers, and removes those that are left."""
    from docker.errors import NotFound

    archive = io.BytesIO()
    tarfile.open(fileobj=archive, mode="w").close()

    def forget(remove, name):
        with contextlib.suppress(NotFound):
            remove(name, force=True)

    class Maker:
        def image(self, repository, owner=None):
            tag = f"test-{os.urandom(4).hex()}"
            changes = [f'LABEL {IMAGE_LABEL}="{owner}"'] if owner else None
            docker.import_image_from_data(archive.getvalue(), repository, tag, changes)
            made.callback(forget, docker.remove_image, f"{repository}:{tag}")
            return f"{repository}:{tag}"

        def container(self, image, owner=None):
            labels = {CONTAINER_LABEL: str(owner)} if owner else {}
            name = docker.create_container(image, ["nothing"], labels=labels)["Id"]
            made.callback(forget, docker.remove_container, name)
            return name

    with contextlib.ExitStack() as made:
        yield Maker()


def test_clean_removes_only_what_is_labelled_for_its_cache(docker, make, conform, tmp_path):
    cache = tmp_path / "cache" / store().parent.name
    other_cache = tmp_path / "cache-2"
    our_image = make.image(REPOSITORY, cache)
    in_use = make.image(REPOSITORY, cache)
    others = make.image(REPOSITORY, other_cache)
    unlabelled = make.image(REPOSITORY)
    our_container = make.container(our_image, cache)
    kept_images = {in_use, others, unlabelled, make.image("built-on-ours", cache)}
    kept_containers = {
        make.container(in_use),  # the user's own, which inherits the image's label
        make.container(others, other_cache),
        make.container(unlabelled),
    }

    done = conform("clean", env={"CONFORM_CACHE": str(cache.parent)})

    assert done.status == 0
    assert "Removed 1 container and 1 image." in done.stdout
    images = set()
    for image in docker.images():
        images.update(image["RepoTags"] or ())
    containers = {container["Id"] for container in docker.containers(all=True)}
    assert images & {our_image, *kept_images} == kept_images
    assert containers & {our_container, *kept_containers} == kept_containers


def test_clean_needs_no_engine(conform, tmp_path, no_engine):
    done = conform("clean", env={"CONFORM_CACHE": str(tmp_path / "cache"), **no_engine})
    assert done.status == 0
    assert "No containers or images were removed. Docker could not be reached" in done.stdout
