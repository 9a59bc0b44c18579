"""The images of a pod or a pod template, and the forms in which they are indexed."""

from collections.abc import Iterator
from typing import Annotated

from entities.base import Document, Internal, Model, objects_at, text_at
from entities.workloads.image_names import digest_in, parse_image

IMAGE_TERMS, IMAGE_SET = "status.imageTerms", "status.imageSet"
BY_IMAGE_SET = (IMAGE_SET, "clusterName", "metadata.namespace")
"""An index that also holds what grants go by."""
_CONTAINERS = {
    "initContainers": "initContainerStatuses",
    "containers": "containerStatuses",
    "ephemeralContainers": "ephemeralContainerStatuses",
}


class ContainerImage(Model):
    """The image of one container."""

    container: str
    """The container's name."""
    reference: str
    """The image's full name: `nginx` is `docker.io/library/nginx:latest`."""
    repository: str
    """The full name without its tag and digest."""
    tag: str | None = None
    """Null for an image that is named by its digest alone."""
    digest: str | None = None
    """The digest that the name pins, if any."""
    running_digest: str | None = None
    """The digest in the `imageID` that a pod's node reports."""


class WithImages(Model):
    images: list[ContainerImage] | None = None
    """The images of its init, main and ephemeral containers, but for those with invalid names."""
    image_terms: Annotated[list[str] | None, Internal] = None
    """What the `image` filter compares with."""
    image_set: Annotated[str | None, Internal] = None
    """All of `images` as one text. Unlike an array, MongoDB can group that from an index alone."""


def image_fields(pod_spec: Document, pod_status: Document) -> Document:
    """The fields of `WithImages`."""
    images: list[Document] = []
    terms: set[str] = set()
    entries: set[str] = set()
    for containers, statuses in _CONTAINERS.items():
        ids = {
            text_at(it, "name"): text_at(it, "imageID") for it in objects_at(pod_status, statuses)
        }
        for container in objects_at(pod_spec, containers):
            if (parsed := parse_image(text_at(container, "image"))) is None:
                continue
            image, name = parsed.as_pulled(), text_at(container, "name")
            running = digest_in(ids.get(name, ""))
            fields = {"container": name, "reference": str(image), "runningDigest": running}
            images.append({key: it for key, it in (fields | vars(image)).items() if it is not None})
            terms.update(image.terms(), [running] if running else [])
            entries.add(f"{image}={running or ''}")
    return {"images": images, "imageTerms": sorted(terms), "imageSet": " ".join(sorted(entries))}


def images_in(image_set: str) -> Iterator[tuple[str, str]]:
    """Each reference with its running digest, which may be empty."""
    for entry in image_set.split():
        reference, _, running = entry.partition("=")
        yield reference, running
