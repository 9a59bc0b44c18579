"""Choosing among instance types."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Self

from pydantic import Field, model_validator

from entities.base import Model
from entities.clouds.cloud import InstanceType
from entities.errors import BadInput, Violation
from entities.node_pools.clouds import AwsSpotCpuNode

_CONTROL_PLANE_VCPUS, _CONTROL_PLANE_MIB = 2, 2048
_SMALLEST_WORKER_MIB = 1024
_ALTERNATIVES_PER_SHAPE = 4
_EVERYDAY_FAMILY = re.compile(r"[cmrt](?P<generation>\d+)[a-z-]*\.(?!metal)")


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
        if faults:
            raise BadInput(faults)
        return self

    def admits(self, size: InstanceType) -> bool:
        return (
            _within(size.vcpus, self.min_vcpus, self.max_vcpus)
            and _within(size.memory_mib, self.min_memory_mib, self.max_memory_mib)
            and self.gpu in (None, size.gpus > 0)
            and self.fits_control_plane in (None, fits_control_plane(size))
        )


def in_spot_range(size: InstanceType, wanted: AwsSpotCpuNode) -> bool:
    per_vcpu = wanted.memory_per_vcpu
    return (
        size.supports_spot
        and size.architecture == "amd64"
        and not size.gpus
        and size.memory_mib >= _SMALLEST_WORKER_MIB
        and wanted.vcpu.holds(size.vcpus)
        and (per_vcpu is None or per_vcpu.holds(size.memory_mib / 1024 / size.vcpus))
    )


def shortlist(sizes: Iterable[InstanceType]) -> list[InstanceType]:
    """A few of each shape, the smallest and newest first, as a stand-in for the cheapest.

    Bare metal and the families for storage or accelerators cost far more for the same shape, so
    they are only taken when nothing else matches.
    """
    generations = [(size, _generation(size)) for size in sizes]
    everyday = [each for each in generations if each[1]] or generations
    everyday.sort(key=lambda each: (each[0].vcpus, each[0].memory_mib, -each[1], each[0].name))
    seen: Counter[tuple[int, int]] = Counter()
    chosen = []
    for size, _ in everyday:
        seen[size.vcpus, size.memory_mib] += 1
        if seen[size.vcpus, size.memory_mib] <= _ALTERNATIVES_PER_SHAPE:
            chosen.append(size)
    return chosen


def _generation(size: InstanceType) -> int:
    found = _EVERYDAY_FAMILY.match(size.name)
    return int(found["generation"]) if found else 0


def _within(number: int, low: int | None, high: int | None) -> bool:
    return (low is None or low <= number) and (high is None or number <= high)
