import pytest

from entities.clouds.cloud import CloudError, CloudFailure, Endpoint, Firewall
from tests.support.aws.clusters import OWNER, REGION, create, machine_plan, make_network

pytestmark = pytest.mark.slow


def admitted(cloud, group_id):
    """Each port, or None for all of them, with its source."""
    ec2 = cloud.client("ec2", region=REGION)
    (group,) = ec2.describe_security_groups(GroupIds=[group_id])["SecurityGroups"]
    return {
        (rule.get("FromPort"), source.get("CidrIp") or source["GroupId"])
        for rule in group["IpPermissions"]
        for source in rule["IpRanges"] + rule["UserIdGroupPairs"]
    }


def groups_of(cloud, instance):
    answer = cloud.client("ec2", region=REGION).describe_network_interfaces()
    (interface,) = [
        one for one in answer["NetworkInterfaces"] if one["Attachment"]["InstanceId"] == instance.id
    ]
    return {group["GroupId"] for group in interface["Groups"]}


async def test_behind_a_balancer_only_the_sources_and_the_machines_reach_the_api(
    simulated_aws, site
):
    network, instance = await create(site, Endpoint.LOAD_BALANCER)
    elbv2 = simulated_aws.client("elbv2", region=REGION)
    (api,) = elbv2.describe_load_balancers()["LoadBalancers"][0]["SecurityGroups"]
    (nodes,) = groups_of(simulated_aws, instance)
    own = f"{instance.public_address}/32"
    assert admitted(simulated_aws, api) == {(6443, "203.0.113.0/24"), (6443, own)}
    assert admitted(simulated_aws, nodes) == {
        (None, nodes),
        (6443, api),
        (51820, "0.0.0.0/0"),
        (10250, "198.51.100.7/32"),
    }
    answer = elbv2.describe_target_group_attributes(TargetGroupArn=network.details["targetGroup"])
    assert {"Key": "preserve_client_ip.enabled", "Value": "false"} in answer["Attributes"]


async def test_with_an_address_only_the_control_plane_opens_the_api(simulated_aws, site):
    network, server = await create(site, Endpoint.ADDRESS)
    plan = await machine_plan(site, "worker", is_control_plane=False)
    worker = await site.launch(OWNER, network, plan)
    (api,) = groups_of(simulated_aws, server) - groups_of(simulated_aws, worker)
    await site.set_firewall(OWNER, network, Firewall(("192.0.2.9/24", "2001:db8::/32"), ()))
    sources = {"192.0.2.0/24", f"{network.endpoint}/32", f"{worker.public_address}/32"}
    assert admitted(simulated_aws, api) == {(6443, source) for source in sources}
    await site.set_firewall(OWNER, network, Firewall(("0.0.0.0/0",), ()))
    assert admitted(simulated_aws, api) == {(6443, "0.0.0.0/0")}


async def test_the_owners_rules_for_other_ports_stay(simulated_aws, site):
    network, _ = await create(site, Endpoint.NONE)
    nodes = network.details["nodeGroup"]
    web = {"IpProtocol": "tcp", "FromPort": 443, "ToPort": 443}
    simulated_aws.client("ec2", region=REGION).authorize_security_group_ingress(
        GroupId=nodes, IpPermissions=[web | {"IpRanges": [{"CidrIp": "0.0.0.0/0"}]}]
    )
    await site.set_firewall(OWNER, network, Firewall((), ()))
    assert {port for port, _ in admitted(simulated_aws, nodes)} == {None, 443, 51820}


async def test_a_full_group_can_be_rewritten_but_not_overfilled(simulated_aws, site):
    network = await make_network(site, Endpoint.LOAD_BALANCER)
    for prefix in ("192.0.2", "203.0.113"):
        sources = tuple(f"{prefix}.{host}/32" for host in range(40))
        await site.set_firewall(OWNER, network, Firewall(sources, ()))
    assert admitted(simulated_aws, network.details["apiGroup"]) == {(6443, s) for s in sources}
    too_many = tuple(f"203.0.113.{host}/32" for host in range(61))
    with pytest.raises(CloudError, match="RulesPerSecurityGroup") as raised:
        await site.set_firewall(OWNER, network, Firewall(too_many, ()))
    assert raised.value.failure is CloudFailure.CAPACITY
