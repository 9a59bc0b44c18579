"""Reading and comparing the versions that clusters report."""

import re
from typing import NamedTuple

_REPORTED = re.compile(r"v?1\.(\d{1,3})(?:\.(\d{1,4})(?:\+k3s(\d{1,2}))?|(?![\d.]))", re.ASCII)
_SERIES = re.compile(r"v?1\.[1-9]\d", re.ASCII)


class Version(NamedTuple):
    minor: int
    patch: int = 0
    k3s_build: int = 0

    @property
    def series(self) -> str:
        return f"1.{self.minor}"


def reported(text: str | None) -> Version | None:
    """From any vendor's form, such as `v1.34.3-eks-113cf36`, or from a series."""
    found = _REPORTED.match((text or "").strip())
    return Version(*(int(each or 0) for each in found.groups())) if found else None


def parsed(text: str) -> Version:
    """For a version that has been checked."""
    version = reported(text)
    assert version, text
    return version


def is_series(text: str) -> bool:
    return bool(_SERIES.fullmatch(text.strip()))


def means(text: str, version: str) -> bool:
    """Whether `text` names `version`: in full, by its series, or without k3s's suffix."""
    short, full = (each.strip().removeprefix("v") for each in (text, version))
    return short in (full, full.partition("+")[0], ".".join(full.split(".")[:2]))
