"""Choosing among instance types."""

import difflib
from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

from entities.base import Model
from entities.clouds.cloud import InstanceType
from entities.errors import BadInput, Violation

_CONTROL_PLANE_VCPUS, _CONTROL_PLANE_MIB = 2, 2048


def fits_control_plane(size: InstanceType) -> bool:
    return size.vcpus >= _CONTROL_PLANE_VCPUS and size.memory_mib >= _CONTROL_PLANE_MIB


class InstanceTypeFiltersIn(Model):
    """Filters for instance types; all must match. Ranges include their ends."""

    min_vcpus: int | None = Field(default=None, ge=0)
    """The fewest virtual CPUs."""
    max_vcpus: int | None = Field(default=None, ge=0)
    """The most virtual CPUs."""
    min_memory_mib: int | None = Field(default=None, ge=0)
    """The least memory in MiB."""
    max_memory_mib: int | None = Field(default=None, ge=0)
    """The most memory in MiB."""
    gpu: bool | None = None
    """Whether it has NVIDIA GPUs."""
    fits_control_plane: bool | None = None
    """Whether it can run a control plane."""

    @model_validator(mode="after")
    def _ranges_are_in_order(self) -> Self:
        ranges = {
            "Vcpus": (self.min_vcpus, self.max_vcpus),
            "MemoryMib": (self.min_memory_mib, self.max_memory_mib),
        }
        faults = [
            Violation(f"max{name}", f"must be at least min{name}, which is {low}")
            for name, (low, high) in ranges.items()
            if low is not None and not _within(low, None, high)
        ]
        BadInput.raise_for(faults)
        return self

    def admits(self, size: InstanceType) -> bool:
        return (
            _within(size.vcpus, self.min_vcpus, self.max_vcpus)
            and _within(size.memory_mib, self.min_memory_mib, self.max_memory_mib)
            and self.gpu in (None, size.gpus > 0)
            and self.fits_control_plane in (None, fits_control_plane(size))
        )


def _within(number: int, low: int | None, high: int | None) -> bool:
    return (low is None or low <= number) and (high is None or number <= high)


def type_named(types: Sequence[InstanceType], region: str, name: str, path: str) -> InstanceType:
    known = {each.name: each for each in types}
    if name not in known:
        raise BadInput.at(
            path,
            f"{name!r} is not an instance type of {region}; "
            + advice_on(name, list(known), "infra_listInstanceTypes"),
        )
    return known[name]


def advice_on(given: str, known: Sequence[str], query: str) -> str:
    near = difflib.get_close_matches(given.strip().lower()[:100], known, n=3)
    listed = f"{query} lists them all"
    return f"did you mean {' or '.join(near)}? {listed}" if near else listed
