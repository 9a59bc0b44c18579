"""What a caller sees while a cloud misbehaves, and that the cluster goes on by itself after it."""

import asyncio

import pytest

from tests.support.api.managed_clusters import (
    CREATE,
    DELETE,
    UPDATE,
    change,
    is_ready,
    managed_input,
    managed_when,
    says,
    until_gone,
)
from tests.support.api.operations import secret_input
from tests.support.gcp.clusters import PROJECT, ZONES, plant
from tests.support.simulated_nodes.cloud import REGIONS, SimulatedFleet
from tests.support.timing import override_timing

pytestmark = pytest.mark.slow

UPDATE_SECRET = """mutation ($secret: CloudProviderSecretIn!) {
  infra_updateProviderSecret(secret: $secret) { id }
}"""
is_booting = says("Waiting for the API server to start")


@pytest.fixture(scope="module")
async def fleet(mongo_url, tmp_path_factory):
    """Shared, because each test ends with empty clouds."""
    async with SimulatedFleet(mongo_url, tmp_path_factory.mktemp("fleet")) as cloud:
        yield cloud


@pytest.fixture(params=["aws", "gcp"])
def provider(request):
    return request.param


@pytest.fixture
def cloud(fleet, provider):
    fleet.joins = lambda _: False
    return getattr(fleet, provider)


def errors(cluster):
    return [each for each in (cluster["status"]["checks"] or {}).values() if each.get("error")]


def fails_with(reason):
    return lambda cluster: reason in {each["reason"] for each in errors(cluster)}


async def create_under(api, provider, faults, **settings):
    """The faults begin once the mutation has read the catalogue."""
    await api.call(CREATE, c=managed_input(provider=provider, paused=True))
    for name, value in settings.items():
        setattr(faults, name, value)
    await api.call(UPDATE, c=change(provider=provider, paused=False))


async def until_empty(api, cloud):
    await until_gone(api)
    assert cloud.leftovers() == []


async def test_throttling_and_a_quota_show_in_a_check_and_pass(fleet, provider, cloud):
    api, faults = fleet.api, cloud.faults
    await create_under(api, provider, faults, throttled=10**6, quota_exhausted=True)
    throttled = await managed_when(api, fails_with("TRANSIENT"))
    assert throttled["status"]["phase"] == "Provisioning"

    faults.throttled = 0
    full = await managed_when(api, fails_with("CAPACITY"))
    assert full["status"]["phase"] == "Provisioning"
    assert "quota" in full["status"]["reason"].lower()
    assert cloud.instances() == []

    faults.quota_exhausted = False
    assert errors(await managed_when(api, is_booting)) == []
    assert len(cloud.instances()) == 1

    faults.throttled = 10**6
    await api.call(DELETE, name="shop")
    await managed_when(api, lambda it: fails_with("TRANSIENT")(it) and says("Still there")(it))
    faults.throttled = 0
    await until_empty(api, cloud)


async def test_what_is_listed_late_is_made_once_and_deleted(fleet, provider, cloud, monkeypatch):
    api, seen = fleet.api, set()
    monkeypatch.setattr(cloud.faults, "after_call", lambda _: seen.update(cloud.leftovers()))
    monkeypatch.setattr(cloud.faults, "invisible_for", 3)
    with override_timing(cloud_visibility=600):
        # The cloud hides things for a number of reads, however long those take.
        await api.call(CREATE, c=managed_input(provider=provider))
        assert errors(await managed_when(api, is_booting)) == []

    (instance,) = cloud.instances()
    assert list(cloud.endpoints().values()) == [[instance.id]]
    assert seen == set(cloud.leftovers())
    await api.call(DELETE, name="shop")
    await until_empty(api, cloud)


async def test_revoked_keys_lose_nothing_and_new_ones_take_over(fleet, provider, cloud):
    api = fleet.api

    async def revoke():
        if provider == "aws":
            await cloud.revoke(fleet.aws_keys)
        else:
            cloud.revoke(fleet.gcp_key)

    async def renew():
        if provider == "aws":
            new = fleet.aws_keys = await cloud.create_stack_user()
            keys = {"accessKey": new.access_key, "secretKey": new.secret_key}
            block = {"authMechanism": "secret_keys", "authSecretKeys": keys}
        else:
            fleet.gcp_key = cloud.create_key()
            block = {"serviceAccountJSON": fleet.gcp_key}
        await api.call(UPDATE_SECRET, secret=secret_input(provider, provider, **{provider: block}))

    fleet.joins = lambda _: True
    await fleet.create_cluster("shop", provider)
    machines = cloud.instances()

    await revoke()
    refused = await managed_when(api, fails_with("CREDENTIALS"))
    assert (refused["status"]["phase"], refused["status"]["isReady"]) == ("Provisioned", False)
    assert "key" in refused["status"]["reason"]
    for secret in (fleet.aws_keys.secret_key, "PRIVATE KEY"):
        assert secret not in repr(refused)
    await renew()
    await managed_when(api, is_ready)
    assert cloud.instances() == machines

    await revoke()
    await api.call(DELETE, name="shop")
    await managed_when(api, lambda it: fails_with("CREDENTIALS")(it) and says("Still there")(it))
    assert cloud.instances() == machines
    await renew()
    await until_empty(api, cloud)


async def test_a_deletion_names_the_strangers_machine_that_blocks_it(fleet, provider, cloud):
    api = fleet.api
    await api.call(CREATE, c=managed_input(provider=provider))
    await managed_when(api, is_booting)
    (own,) = cloud.instances()
    if provider == "aws":
        ec2 = cloud.client("ec2", region=REGIONS["aws"])
        listed = await asyncio.to_thread(ec2.describe_instances, InstanceIds=[own.id])
        described = listed["Reservations"][0]["Instances"][0]
        like_own = {key: described[key] for key in ("ImageId", "InstanceType")}
        interface = {
            "DeviceIndex": 0,
            "SubnetId": described["SubnetId"],
            "DeleteOnTermination": True,
        }
        like_own["NetworkInterfaces"] = [interface]
        made = await asyncio.to_thread(ec2.run_instances, MinCount=1, MaxCount=1, **like_own)
        stranger = made["Instances"][0]["InstanceId"]
    else:
        stranger = f"zones/{ZONES[0]}/instances/bastion"
        interface = cloud.instance(own.id)["networkInterfaces"][0] | {"accessConfigs": []}
        plant(cloud, stranger, networkInterfaces=[interface], status="TERMINATED")

    await api.call(DELETE, name="shop")

    blocked = await managed_when(api, says(stranger.rpartition("/")[2]))
    assert blocked["status"]["phase"] == "Deleting"
    assert "subnet" in {each["type"] for each in blocked["cloudResources"]}
    if provider == "aws":
        cloud.vanish(stranger)
    else:
        cloud.store.remove(f"projects/{PROJECT}/{stranger}")
    await until_empty(api, cloud)


async def test_a_cluster_whose_only_machine_was_stopped_resumes_when_it_is_started(fleet):
    fleet.joins = lambda _: True
    await fleet.create_cluster("shop", "gcp")
    (running,) = fleet.gcp.instances()
    instance = fleet.gcp.instance(running.id)

    instance["status"] = "TERMINATED"
    failed = await managed_when(fleet.api, fails_with("CONTROL_PLANE_LOST"))
    assert failed["status"]["phase"] == "Failed"
    instance["status"] = "RUNNING"

    resumed = await managed_when(fleet.api, is_ready)
    assert resumed["status"]["phase"] == "Provisioned"
    await fleet.until(lambda: fleet.gcp.instances() == [running])
    assert fleet.gcp.endpoints() == {running.public_address: [running.id]}
    await fleet.api.call(DELETE, name="shop")
    await until_empty(fleet.api, fleet.gcp)


async def test_a_second_address_that_a_late_listing_caused_is_released(fleet, monkeypatch, timing):
    # As after a restart, nothing remembers that an address was asked for.
    timing(aws_unlisted=0)
    fleet.joins, at_launch = lambda _: False, []

    def addresses():
        return [each for each in fleet.aws.leftovers() if each.startswith("elastic-ip ")]

    def hide_the_first_until_the_launch(call):
        is_first = call == "AllocateAddress" and len(addresses()) == 1
        if is_first:
            fleet.aws.hide("elastic-ip", 10**6)
        if call == "RunInstances":
            at_launch[:] = addresses()
            fleet.aws.hide("elastic-ip", 0)
        return is_first

    monkeypatch.setattr(fleet.aws.faults, "after_call", hide_the_first_until_the_launch)
    await fleet.api.call(CREATE, c=managed_input(provider="aws"))
    cluster = await managed_when(fleet.api, is_booting)

    assert len(at_launch) == 2
    await fleet.until(lambda: len(addresses()) == 1)
    assert list(fleet.aws.endpoints()) == [cluster["spec"]["publicDNSHost"]]
    await fleet.api.call(DELETE, name="shop")
    await until_empty(fleet.api, fleet.aws)
