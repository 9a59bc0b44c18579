"""What an image's reference says of its version."""

import re

from entities.versions.version import reported

_REFERENCE = re.compile(r"(.*?)(?::([^:/@]+))?(?:@.*)?")
_NUMBERS = re.compile(r"v?(\d{1,4})\.(\d{1,4})\.(\d{1,4})", re.ASCII)


def repository_of(image: str) -> str:
    return _parts(image)[0]


def tag_numbers(image: str) -> tuple[int, ...]:
    """Empty if its tag is not a version."""
    found = _NUMBERS.match(_parts(image)[1])
    return tuple(map(int, found.groups())) if found else ()


def release_in(image: str) -> str | None:
    """The Kubernetes release that its tag names."""
    release = _parts(image)[1].replace("-k3s", "+k3s")
    return release if tag_numbers(image) and reported(release) else None


def _parts(image: str) -> tuple[str, str]:
    found = _REFERENCE.fullmatch(image)
    assert found
    return found[1], found[2] or ""
