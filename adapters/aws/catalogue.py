"""Regions, instance types and images."""

import asyncio
import re
from collections import defaultdict
from contextlib import suppress

from adapters.aws.api import Api
from adapters.aws.refusals import Refusal
from adapters.aws.resources.tags import Json, where
from entities.clouds.aws.provider import AWS
from entities.clouds.cloud import CloudError, CloudFailure, InstanceType, Region, invalid

UBUNTU = "/aws/service/canonical/ubuntu/server/24.04/stable/current/{}/hvm/ebs-gp3/ami-id"

_ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}
_CLOSED = (CloudFailure.PERMISSION, CloudFailure.CREDENTIALS)


async def regions(api: Api) -> list[Region]:
    names = sorted(region["RegionName"] for region in await _enabled_regions(api))
    answers = await asyncio.gather(
        *(_region(api.in_region(name)) for name in names), return_exceptions=True
    )
    usable = [answer for answer in answers if isinstance(answer, Region)]
    for error in (answer for answer in answers if isinstance(answer, BaseException)):
        # An organisation's policy may close some of the regions that the account has enabled.
        if not (usable and isinstance(error, CloudError) and error.failure in _CLOSED):
            raise error
    return usable


async def _enabled_regions(api: Api) -> list[Json]:
    # The site's own region may be a misspelling, which this list is there to correct.
    try:
        return await api.in_region(AWS.default_region).describe("regions")
    except CloudError as error:
        if error.failure in _CLOSED and api.region != AWS.default_region:
            with suppress(CloudError):
                return await api.describe("regions")
        raise


async def _region(api: Api) -> Region:
    zones = await api.describe(
        "availability_zones", where("zone-type", "availability-zone"), where("state", "available")
    )
    return Region(name=api.region, zones=sorted(zone["ZoneName"] for zone in zones))


async def instance_types(api: Api) -> list[InstanceType]:
    offered = await api.call(
        "ec2", "describe_instance_type_offerings", LocationType="availability-zone"
    )
    zones = defaultdict(list)
    for offering in offered.get("InstanceTypeOfferings", []):
        zones[offering["InstanceType"]].append(offering["Location"])
    types = [
        _instance_type(described, _ARCHITECTURES[architecture], zones[described["InstanceType"]])
        for described in await api.describe("instance_types")
        for architecture in described["ProcessorInfo"]["SupportedArchitectures"]
        if architecture in _ARCHITECTURES and described["InstanceType"] in zones
    ]
    return sorted(types, key=lambda one: one.name)


def _instance_type(described: Json, architecture: str, zones: list[str]) -> InstanceType:
    gpus = described.get("GpuInfo", {}).get("Gpus", [])
    return InstanceType(
        name=described["InstanceType"],
        vcpus=described["VCpuInfo"]["DefaultVCpus"],
        memory_mib=described["MemoryInfo"]["SizeInMiB"],
        gpus=sum(gpu.get("Count", 0) for gpu in gpus if gpu.get("Manufacturer") == "NVIDIA"),
        architecture=architecture,
        supports_spot="spot" in described.get("SupportedUsageClasses", []),
        zones=sorted(zones),
    )


async def image(api: Api, wanted: str | None, architecture: str) -> str:
    found = await describe_image(api, wanted or await _ubuntu(api, architecture))
    built_for = _ARCHITECTURES.get(found["Architecture"], found["Architecture"])
    if built_for != architecture:
        raise invalid(
            f"the image {found['ImageId']} is for {built_for} and the instance type is "
            f"{architecture}; choose an image and a type that match"
        )
    return str(found["ImageId"])


async def describe_image(api: Api, image_id: str) -> Json:
    if not re.fullmatch(r"ami-[0-9a-f]{8,17}", image_id):
        raise invalid("an AWS image is named by its id, which starts ami-")
    try:
        images = (await api.call("ec2", "describe_images", ImageIds=[image_id])).get("Images")
    except Refusal as refused:
        if not refused.code.startswith("InvalidAMIID."):
            raise
        images = None
    found: Json = images[0] if images else {}
    if found.get("State") == "pending":
        raise CloudError(CloudFailure.PENDING, f"waiting for the image {image_id} to be finished")
    if found.get("State") != "available":
        raise invalid(
            f"the account has no image {image_id} in {api.region}; each region has its own ids"
        )
    if found.get("RootDeviceType") != "ebs" or found.get("Platform", "").lower() == "windows":
        raise invalid(f"the image {image_id} must be Linux and boot from EBS")
    return found


async def _ubuntu(api: Api, architecture: str) -> str:
    answer = await api.unless_missing("ssm", "get_parameter", Name=UBUNTU.format(architecture))
    if not answer:
        raise invalid(
            f"Ubuntu publishes no {architecture} image in {api.region}; name a machine image"
        )
    return str(answer["Parameter"]["Value"])
