import asyncio
import json
import random
import subprocess

import pytest

from adapters.aws import AwsCloud
from adapters.aws.resources.join_secrets import parameter_name
from entities.clouds.cloud import CloudError, Endpoint, InstanceState
from tests.support.aws.clusters import (
    OWNER,
    REGION,
    create,
    delete,
    kinds,
    machine_plan,
    make_network,
    settled,
)

pytestmark = pytest.mark.slow


async def launch(site, name="shop-worker-1", **changes):
    network, plan = await make_network(site), await machine_plan(site, name, **changes)
    return await settled(lambda: site.launch(OWNER, network, plan))


def read_metadata(cloud, instance, path):
    lifetime = {"X-aws-ec2-metadata-token-ttl-seconds": "60"}
    _, token = cloud.metadata(instance.id, "PUT", "/latest/api/token", lifetime)
    headers = {"X-aws-ec2-metadata-token": token}
    status, text = cloud.metadata(instance.id, "GET", f"/latest/meta-data/{path}", headers)
    assert status == 200
    return text


async def read_secret(cloud, reader, machine_name):
    """As a boot script does. The answer is the secret, or else the error's code."""
    role = read_metadata(cloud, reader, "iam/security-credentials/")
    keys = json.loads(read_metadata(cloud, reader, f"iam/security-credentials/{role}"))
    request = {"Name": parameter_name(OWNER.cluster_id, machine_name), "WithDecryption": True}
    command = [
        *("curl", "--silent", "--noproxy", "*", cloud.url, "--data", json.dumps(request)),
        *("--aws-sigv4", f"aws:amz:{read_metadata(cloud, reader, 'placement/region')}:ssm"),
        *("--user", f"{keys['AccessKeyId']}:{keys['SecretAccessKey']}"),
        *("--header", f"X-Amz-Security-Token: {keys['Token']}"),
        *("--header", "X-Amz-Target: AmazonSSM.GetParameter"),
        *("--header", "Content-Type: application/x-amz-json-1.1"),
    ]
    answer = json.loads(await asyncio.to_thread(subprocess.check_output, command))
    return answer["Parameter"]["Value"] if "Parameter" in answer else answer["__type"]


@pytest.mark.parametrize("spot", [False, True])
async def test_a_machine_is_encrypted_and_guards_its_metadata(simulated_aws, site, spot):
    instance = await launch(site, spot=spot)
    ec2 = simulated_aws.client("ec2", region=REGION)
    (described,) = ec2.describe_instances()["Reservations"][0]["Instances"]
    assert described.get("InstanceLifecycle") == ("spot" if spot else None)
    assert described["MetadataOptions"]["HttpTokens"] == "required"
    (disk,) = ec2.describe_volumes()["Volumes"]
    assert (disk["Encrypted"], disk["Size"], disk["VolumeType"]) == (True, 30, "gp3")
    assert simulated_aws.metadata(instance.id, "GET", "/latest/meta-data/instance-id", {})[0] == 401
    assert read_metadata(simulated_aws, instance, "local-ipv4") == instance.private_address
    assert instance.private_address.startswith("127.77.")


@pytest.mark.parametrize("has_stack", [True, False])
async def test_only_its_machine_reads_a_secret(simulated_aws, site, has_stack):
    if not has_stack:
        site = AwsCloud(simulated_aws.url, None).site(simulated_aws.administrator, REGION, "absent")
        simulated_aws.faults.invisible_for = 1
    mine, other = await launch(site, "mine"), await launch(site, "other")
    assert ("role" in kinds(simulated_aws.leftovers())) != has_stack
    await site.give_secret(OWNER, mine, "first")
    await site.give_secret(OWNER, mine, "x" * 8192)
    assert await read_secret(simulated_aws, mine, "mine") == "x" * 8192
    assert await read_secret(simulated_aws, other, "mine") == "AccessDeniedException"
    for _ in range(2):
        await site.withdraw_secret(OWNER, mine)
    assert await read_secret(simulated_aws, mine, "mine") == "AccessDeniedException"
    with pytest.raises(CloudError, match="8192 bytes"):
        await site.give_secret(OWNER, mine, "x" * 8193)
    await delete(site)
    assert simulated_aws.leftovers() == []


async def test_long_user_data_is_compressed_to_fit(simulated_aws, site):
    script = "#!/bin/sh\n" + "echo é\n" * 9000
    await launch(site, user_data=script)
    assert simulated_aws.instances()[0].user_data == script
    with pytest.raises(CloudError, match="when compressed"):
        await launch(site, "noisy", user_data=random.Random(0).randbytes(20000).hex())


async def test_an_ended_machine_takes_its_disk_and_secret_and_stays_ended(simulated_aws, site):
    network, instance = await create(site, Endpoint.NONE)
    for _ in range(2):
        await site.terminate(OWNER, instance)
    gone = {"instance", "volume", "network-interface", "parameter"}
    assert not gone & set(kinds(simulated_aws.leftovers()))
    again = await site.launch(OWNER, network, await machine_plan(site))
    assert (again.id, again.state) == (instance.id, InstanceState.ENDING)


async def test_the_console_is_read_as_text(simulated_aws, site):
    instance = await launch(site)
    assert await site.console_output(instance) == ""
    simulated_aws.consoles[instance.id] = "cloud-init: <failed> ✗\n"
    assert await site.console_output(instance) == "cloud-init: <failed> ✗\n"


async def test_regions_are_listed_even_from_one_that_is_not_enabled(simulated_aws, keys):
    regions = await AwsCloud(simulated_aws.url, None).site(keys, "eu-wets-1", "").regions()
    zones = {region.name: region.zones for region in regions}
    assert zones[REGION] == ["eu-west-1a", "eu-west-1b", "eu-west-1c"]


async def test_instance_types_count_gpus_and_leave_macs_out(simulated_aws, keys):
    site = AwsCloud(simulated_aws.url, None).site(keys, "us-east-2", "")
    simulated_aws.page_size = 50
    types = {one.name: one for one in await site.instance_types()}
    medium = types["t3.medium"]
    assert (medium.vcpus, medium.memory_mib, medium.architecture) == (2, 4096, "amd64")
    assert len(medium.zones) == 3
    assert types["t4g.small"].architecture == "arm64"
    assert (types["g4dn.xlarge"].gpus, medium.gpus) == (1, 0)
    assert "mac1.metal" not in types


async def test_a_wanted_image_must_fit_the_architecture(site):
    arm = await site.image(None, "arm64")
    assert await site.image(arm, "arm64") == arm
    with pytest.raises(CloudError, match="is for arm64"):
        await site.image(arm, "amd64")
