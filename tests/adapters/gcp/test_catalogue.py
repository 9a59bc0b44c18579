import pytest

from entities.clouds.cloud import CloudFailure, Region
from tests.support.gcp.clusters import PROJECT, UBUNTU, ZONES, failure_of, plant


async def test_regions_come_with_the_zones_that_exist(simulated_gcp, site):
    simulated_gcp.page_size = 1
    europe, america = await site.regions()
    assert europe == Region(name="europe-west1", zones=list(ZONES))
    assert america.name == "us-central1"


async def test_machine_types_are_merged_across_zones_and_pages(site):
    types = {size.name: size for size in await site.instance_types()}
    medium, gpu, arm = types["e2-medium"], types["g2-standard-4"], types["t2a-standard-2"]
    assert (medium.vcpus, medium.memory_mib, medium.gpus) == (2, 4096, 0)
    assert (medium.architecture, medium.zones) == ("amd64", list(ZONES))
    assert (gpu.gpus, gpu.zones) == (1, list(ZONES[:2]))
    assert arm.architecture == "arm64"
    assert not types["m2-ultramem-208"].supports_spot
    assert "ct5lp-hightpu-1t" not in types


@pytest.mark.parametrize(
    "wanted",
    [
        None,
        UBUNTU,
        f"https://www.googleapis.com/compute/v1/{UBUNTU}",
        "projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64",
    ],
)
async def test_an_image_is_pinned_to_one_version(site, wanted):
    assert await site.image(wanted, "amd64") == UBUNTU


@pytest.mark.parametrize(
    ("wanted", "explanation"),
    [
        ("ami-0123", "has no image ami-0123"),
        ("family/none", "has no family none"),
        ("../../networks/x", "must be NAME"),
        ("old", "obsolete"),
        (UBUNTU, "is for amd64"),
    ],
)
async def test_an_unusable_image_is_invalid(simulated_gcp, site, wanted, explanation):
    plant(simulated_gcp, "global/images/old", status="READY", deprecated={"state": "OBSOLETE"})
    failure, message = await failure_of(site.image, wanted, "arm64")
    assert failure is CloudFailure.INVALID
    assert explanation in message


async def test_a_bare_name_is_an_image_of_the_keys_project(simulated_gcp, site):
    plant(simulated_gcp, "global/images/baked", status="READY")
    assert await site.image("baked", "amd64") == f"projects/{PROJECT}/global/images/baked"
