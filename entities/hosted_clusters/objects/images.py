"""Pulling through a registry mirror on nodes whose container runtime is not ours to configure."""

from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

DOCKER_HUB = "docker.io"


def mirrored(image: str, mirrors: Mapping[str, Sequence[str]]) -> str:
    """The image's name at the first mirror of its registry, if there is one."""
    registry, slash, rest = image.partition("/")
    if not (slash and ("." in registry or ":" in registry or registry == "localhost")):
        registry, rest = DOCKER_HUB, image
    if registry == DOCKER_HUB and "/" not in rest:
        rest = f"library/{rest}"
    urls = mirrors.get(registry) or mirrors.get("*")
    if not urls or (mirror := urlsplit(urls[0])).netloc == registry:
        return image
    folders = [each for each in mirror.path.split("/") if each]
    # `/v2` is the registry's API, and no part of a name.
    return "/".join([mirror.netloc, *(folders[1:] if folders[:1] == ["v2"] else folders), rest])
