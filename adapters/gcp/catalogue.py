"""Regions, machine types and images."""

import re

from adapters.gcp import families
from adapters.gcp.references import MACHINE_TYPES, name_of, path_of
from adapters.gcp.region import RegionApi
from adapters.gcp.resources.ownership import NAME_PATTERN
from entities.base import Document
from entities.clouds.cloud import InstanceType, Region, invalid

_UBUNTU = "projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-{architecture}"
_IMAGE = re.compile(
    r"(https://(www|compute)\.googleapis\.com/compute/v1/)?"
    r"((projects/(?P<project>[a-z0-9][a-z0-9.:-]{0,127})/)?global/images/)?"
    rf"(?P<family>family/)?(?P<name>{NAME_PATTERN})"
)
_ARCHITECTURES = {"ARM64": "arm64", "X86_64": "amd64"}


async def list_regions(api: RegionApi) -> list[Region]:
    regions = await api.compute.items("regions", "list", {"project": api.project})
    return [
        Region(name=region["name"], zones=sorted(map(name_of, region.get("zones", []))))
        for region in sorted(regions, key=lambda region: region["name"])
        if region.get("status") == "UP" and not _is_withdrawn(region)
    ]


async def list_instance_types(api: RegionApi) -> list[InstanceType]:
    await api.require_zones()
    types: dict[str, InstanceType] = {}
    for reference, offered in (await api.listing(MACHINE_TYPES)).items():
        is_tpu = offered.get("accelerators") and not families.gpus(offered)
        if not is_tpu and not _is_withdrawn(offered):
            types.setdefault(reference.name, _instance_type(offered)).zones.append(reference.place)
    return [types[name] for name in sorted(types)]


async def find_image(api: RegionApi, wanted: str | None, architecture: str) -> str:
    parts = _IMAGE.fullmatch(wanted or _UBUNTU.format(architecture=architecture))
    if parts is None:
        raise invalid(
            "the image must be NAME, family/FAMILY, projects/PROJECT/global/images/NAME or "
            "projects/PROJECT/global/images/family/FAMILY"
        )
    project, name = parts["project"] or api.project, parts["name"]
    method, parameter = ("getFromFamily", "family") if parts["family"] else ("get", "image")
    image = await api.compute.get("images", method, {"project": project, parameter: name})
    if image is None:
        raise invalid(f"the project {project} has no {parameter} {name}; check the image's name")
    if image.get("status") != "READY" or _is_withdrawn(image):
        raise invalid(f"the image {image['name']} is obsolete or not ready; choose another")
    built_for = _ARCHITECTURES.get(image.get("architecture", ""), architecture)
    if built_for != architecture:
        raise invalid(
            f"the image {image['name']} is for {built_for} but the machine type is "
            f"{architecture}; change one of them"
        )
    return path_of(image["selfLink"])


def _instance_type(offered: Document) -> InstanceType:
    return InstanceType(
        name=offered["name"],
        vcpus=offered.get("guestCpus", 0),
        memory_mib=offered.get("memoryMb", 0),
        gpus=families.gpus(offered),
        architecture=families.architecture(offered),
        supports_spot=families.supports_spot(offered["name"]),
        zones=[],
    )


def _is_withdrawn(resource: Document) -> bool:
    return resource.get("deprecated", {}).get("state") in ("OBSOLETE", "DELETED")
