"""What the simulated Google Cloud offers."""

from typing import NamedTuple

ZONES = {
    "europe-west1": ["europe-west1-b", "europe-west1-c", "europe-west1-d"],
    "us-central1": ["us-central1-a", "us-central1-b", "us-central1-c", "us-central1-f"],
}
_PERSISTENT = ("pd-standard", "pd-balanced", "pd-ssd")
_SOLID_STATE = ("pd-balanced", "pd-ssd")
_HYPERDISK = ("hyperdisk-balanced",)


class MachineType(NamedTuple):
    cpus: int
    memory: int
    disks: tuple = _PERSISTENT
    architecture: str = "X86_64"
    accelerator: str | None = None
    zones: str = "abcdf"


MACHINE_TYPES = {
    "a2-highgpu-1g": MachineType(12, 87040, accelerator="nvidia-tesla-a100", zones="ab"),
    "c3-standard-4": MachineType(4, 16384, _SOLID_STATE + _HYPERDISK),
    "c4a-standard-4": MachineType(4, 16384, _HYPERDISK, "ARM64", zones="abc"),
    "ct5lp-hightpu-1t": MachineType(24, 49152, accelerator="ct5lp", zones="b"),
    "e2-highmem-2": MachineType(2, 16384),
    "e2-medium": MachineType(2, 4096),
    "e2-micro": MachineType(2, 1024),
    "e2-small": MachineType(2, 2048),
    "e2-standard-2": MachineType(2, 8192),
    "e2-standard-4": MachineType(4, 16384),
    "e2-standard-8": MachineType(8, 32768),
    "g2-standard-4": MachineType(4, 16384, _SOLID_STATE, accelerator="nvidia-l4", zones="abc"),
    "m2-ultramem-208": MachineType(208, 6029312, zones="b"),
    "n1-standard-1": MachineType(1, 3840),
    "n2-standard-2": MachineType(2, 8192),
    "n2-standard-4": MachineType(4, 16384),
    "n4-standard-2": MachineType(2, 8192, _HYPERDISK),
    "t2a-standard-2": MachineType(2, 8192, architecture="ARM64", zones="abf"),
}
PUBLIC_IMAGES = "ubuntu-os-cloud"


def offers(project, link):
    """Each read-only resource by its path. `link` makes a URL of a path."""
    for region, zones in ZONES.items():
        links = [link(f"projects/{project}/zones/{zone}") for zone in zones]
        yield f"projects/{project}/regions/{region}", {"status": "UP", "zones": links}
        for zone in zones:
            for name, size in MACHINE_TYPES.items():
                if zone[-1] in size.zones:
                    yield f"projects/{project}/zones/{zone}/machineTypes/{name}", _offer(size, zone)
    for name, architecture in (("amd64", "X86_64"), ("arm64", "ARM64")):
        yield (
            f"projects/{PUBLIC_IMAGES}/global/images/ubuntu-2404-noble-{name}-v20260115",
            {"family": f"ubuntu-2404-lts-{name}", "architecture": architecture, "status": "READY"},
        )


def _offer(size, zone):
    offer = {
        "guestCpus": size.cpus,
        "memoryMb": size.memory,
        "architecture": size.architecture,
        "zone": zone,
    }
    if size.accelerator:
        offer["accelerators"] = [
            {"guestAcceleratorType": size.accelerator, "guestAcceleratorCount": 1}
        ]
    return offer
