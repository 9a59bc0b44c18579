"""Regions, instance types and images, which the simulated AWS answers without a moto account."""

import hashlib
from datetime import UTC, datetime
from functools import cache

from moto.ec2.models.instance_types import INSTANCE_TYPE_OFFERINGS, INSTANCE_TYPES

from tests.support.aws.http import Refused

REGIONS = ("ap-south-1", "eu-central-1", "eu-west-1", "us-east-1", "us-east-2", "us-west-2")
_FAMILIES = {"c5", "c6a", "c6g", "c6i", "g4dn", "g5", "m5", "m6g", "m6i", "r5", "t2", "t3"}
_FAMILIES |= {"t3a", "t4g", "mac1"}
_FIELDS = ("InstanceType", "ProcessorInfo", "VCpuInfo", "MemoryInfo", "GpuInfo")
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "arm64"}
_UBUNTU = "/aws/service/canonical/ubuntu/server/24.04/stable/current/{}/hvm/ebs-gp3/ami-id"


@cache
def offerings(region):
    """The zones of each instance type, from moto's copy of AWS's data."""
    zones = {}
    for offering in INSTANCE_TYPE_OFFERINGS["availability-zone"][region]:
        name, zone = offering["InstanceType"], offering["Location"]
        if name.partition(".")[0] in _FAMILIES and len(zone) == len(region) + 1:
            zones.setdefault(name, []).append(zone)
    return {name: zones[name] for name in sorted(zones) if name in INSTANCE_TYPES}


def zones(region):
    return sorted({zone for offered in offerings(region).values() for zone in offered})


def _image_id(region, architecture):
    return "ami-" + hashlib.sha256(f"{region} {architecture}".encode()).hexdigest()[:17]


def image(region, image_id):
    for architecture, aws_name in _ARCHITECTURES.items():
        if image_id == _image_id(region, architecture):
            return {
                "ImageId": image_id,
                "Architecture": aws_name,
                "State": "available",
                "CreationDate": datetime(2026, 1, 1, tzinfo=UTC),
                "RootDeviceType": "ebs",
                "RootDeviceName": "/dev/sda1",
            }
    raise Refused("InvalidAMIID.NotFound", f"The image id '[{image_id}]' does not exist")


def architectures(instance_type):
    return INSTANCE_TYPES[instance_type]["ProcessorInfo"]["SupportedArchitectures"]


def _described(name):
    full = INSTANCE_TYPES[name]
    return {key: full[key] for key in (*_FIELDS, "SupportedUsageClasses") if key in full}


def answer(call):
    """None if the call is not about the catalogue."""
    region, given = call.region, call.parameters
    match call.name:
        case "DescribeRegions":
            return {"Regions": [{"RegionName": name} for name in REGIONS]}
        case "DescribeAvailabilityZones":
            return {"AvailabilityZones": [{"ZoneName": zone} for zone in zones(region)]}
        case "DescribeInstanceTypes":
            return {"InstanceTypes": [_described(name) for name in offerings(region)]}
        case "DescribeInstanceTypeOfferings":
            offered = [(name, zone) for name, some in offerings(region).items() for zone in some]
            return {
                "InstanceTypeOfferings": [{"InstanceType": n, "Location": z} for n, z in offered]
            }
        case "DescribeImages":
            return {"Images": [image(region, one) for one in given["ImageIds"]]}
        case "GetParameter":
            for architecture in _ARCHITECTURES:
                if given["Name"] == _UBUNTU.format(architecture):
                    value = _image_id(region, architecture)
                    return {"Parameter": {"Name": given["Name"], "Value": value}}
    return None
