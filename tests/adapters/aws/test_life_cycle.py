from dataclasses import replace

import pytest

from adapters.aws import AwsCloud
from adapters.aws.resources.join_secrets import parameter_name
from entities.clouds.cloud import Endpoint, InstanceState
from tests.support.aws.clusters import (
    OWNER,
    REGION,
    ZONES,
    create,
    delete,
    kinds,
    machine_plan,
    make_network,
)

pytestmark = pytest.mark.slow
STABLE = [Endpoint.ADDRESS, Endpoint.LOAD_BALANCER]


@pytest.mark.parametrize("endpoint", list(Endpoint))
async def test_a_cluster_comes_and_goes_under_the_stacks_policy(simulated_aws, site, endpoint):
    network, instance = await create(site, endpoint)
    (machine,) = simulated_aws.instances()
    assert (machine.id, machine.name, machine.zone) == (instance.id, "shop-cp-1", ZONES[0])
    assert simulated_aws.endpoints() == (
        {network.endpoint: [machine.id]} if network.endpoint else {}
    )
    assert (network.endpoint is None) == (endpoint is Endpoint.NONE)
    (listed,) = await site.instances(OWNER)
    assert listed.state is InstanceState.RUNNING
    assert listed.private_address == machine.private_address
    is_address = endpoint is Endpoint.ADDRESS
    assert listed.public_address == (network.endpoint if is_address else machine.private_address)

    owned = await site.resources(OWNER.installation_id, OWNER.cluster_id)
    assert {(one.account_name, one.cluster_name, one.region) for one in owned} == {
        ("acme", "shop", REGION)
    }
    untagged = [
        one for one in simulated_aws.leftovers() if one.split()[1] not in {o.id for o in owned}
    ]
    assert kinds(untagged) == ["route-table", "security-group"], "only what comes with each VPC"

    assert await site.sweep(OWNER) == []
    assert simulated_aws.leftovers() == []
    assert await site.instances(OWNER) == []


@pytest.mark.parametrize("endpoint", STABLE)
async def test_a_second_pass_changes_nothing(simulated_aws, site, endpoint):
    network, _ = await create(site, endpoint)
    simulated_aws.faults.calls.clear()
    assert (await create(site, endpoint))[0] == network
    writes = {name for name in simulated_aws.faults.calls if not name.startswith(("Desc", "Get"))}
    assert writes == {"PutParameter", "AddTagsToResource"}


@pytest.mark.parametrize("endpoint", STABLE)
async def test_the_endpoint_moves_to_a_replacement(simulated_aws, site, endpoint):
    network, first = await create(site, endpoint)
    await site.launch(OWNER, network, await machine_plan(site, "shop-cp-2", zone=ZONES[1]))
    _, second = await site.instances(OWNER)
    await site.route_endpoint(OWNER, network, [second])
    assert simulated_aws.endpoints() == {network.endpoint: [second.id]}
    assert simulated_aws.instances()[0].public_address == first.private_address
    await site.route_endpoint(OWNER, network, [])
    assert simulated_aws.endpoints() == {network.endpoint: []}


async def test_a_new_zone_gets_a_subnet_and_joins_the_balancer(simulated_aws, site):
    before = await make_network(site, Endpoint.LOAD_BALANCER)
    after = await make_network(site, Endpoint.LOAD_BALANCER, ("eu-west-1c", ZONES[1]))
    assert after.subnets.items() > before.subnets.items()
    assert after.endpoint == before.endpoint
    (balancer,) = simulated_aws.client("elbv2", region=REGION).describe_load_balancers()[
        "LoadBalancers"
    ]
    assert {zone["SubnetId"] for zone in balancer["AvailabilityZones"]} == {*after.subnets.values()}
    tables = simulated_aws.client("ec2", region=REGION).describe_route_tables(
        Filters=[{"Name": "tag:fleetgraph-name", "Values": ["routes"]}]
    )["RouteTables"]
    assert {one["SubnetId"] for one in tables[0]["Associations"]} == {*after.subnets.values()}
    assert "0.0.0.0/0" in {route["DestinationCidrBlock"] for route in tables[0]["Routes"]}


async def test_a_sweep_takes_one_cluster_and_reads_every_page(simulated_aws, site):
    others = [
        replace(OWNER, cluster_id="cluster-10"),
        replace(OWNER, installation_id="installation-2", cluster_id="cluster-2"),
    ]
    for other in others:
        await create(site, Endpoint.LOAD_BALANCER, other)
    theirs = simulated_aws.leftovers()
    await create(site, Endpoint.LOAD_BALANCER)
    simulated_aws.page_size = 1
    everything = await site.resources(OWNER.installation_id, None)
    assert {one.cluster_id for one in everything} == {"cluster-1", "cluster-10"}
    assert [one.type for one in everything].count("subnet") == 4
    await delete(site)
    assert simulated_aws.leftovers() == theirs


async def test_the_secret_of_a_vanished_machine_is_swept(simulated_aws, site):
    _, instance = await create(site, Endpoint.ADDRESS)
    simulated_aws.vanish(instance.id)
    assert await site.instances(OWNER) == []
    assert f"parameter {parameter_name('cluster-1', instance.name)}" in simulated_aws.leftovers()
    await delete(site)
    assert simulated_aws.leftovers() == []


async def test_a_role_is_assumed_once_and_never_lent_to_another_external_id(simulated_aws):
    role = await simulated_aws.create_role("server", "right-id")
    cloud = AwsCloud(simulated_aws.url, simulated_aws.broker)
    await create(cloud.site(role, REGION, simulated_aws.instance_profile), Endpoint.ADDRESS)
    await delete(cloud.site(role, REGION, simulated_aws.instance_profile))
    assert simulated_aws.leftovers() == []
    assert simulated_aws.faults.calls.count("AssumeRole") == 1
    with pytest.raises(Exception, match="external id"):
        await cloud.site(replace(role, external_id="wrong-id"), REGION, "").instances(OWNER)
