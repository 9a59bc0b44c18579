import pytest

from adapters.aws import AwsCloud
from entities.clouds.cloud import Endpoint
from tests.support.aws.clusters import OWNER, REGION, ZONES, create, delete

pytestmark = pytest.mark.slow


def add_what_a_controller_would(cloud, network):
    """The ids of two load balancers, an interface and a group that the nodes' group names."""
    ec2, subnet = cloud.client("ec2", region=REGION), network.subnets[ZONES[0]]
    group = ec2.create_security_group(VpcId=network.id, GroupName="k8s", Description="k8s")
    group = group["GroupId"]
    for one, other in (
        (group, network.details["nodeGroup"]),
        (network.details["nodeGroup"], group),
    ):
        rule = {"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": other}]}
        ec2.authorize_security_group_ingress(GroupId=one, IpPermissions=[rule])
    interface = ec2.create_network_interface(SubnetId=subnet, Groups=[group])["NetworkInterface"]
    modern = cloud.client("elbv2", region=REGION).create_load_balancer(
        Name="k8s-web", Type="network", Subnets=[subnet]
    )["LoadBalancers"][0]
    listener = {"Protocol": "TCP", "LoadBalancerPort": 80, "InstancePort": 30080}
    cloud.client("elb", region=REGION).create_load_balancer(
        LoadBalancerName="k8s-old", Listeners=[listener], Subnets=[subnet], SecurityGroups=[group]
    )
    return {group, interface["NetworkInterfaceId"], modern["LoadBalancerArn"], "k8s-old"}


async def test_strangers_in_the_vpc_are_named_and_go_when_the_policy_allows(simulated_aws, site):
    network, _ = await create(site, Endpoint.ADDRESS)
    strangers = add_what_a_controller_would(simulated_aws, network)
    blocked = {one.id: one.blocked_by for one in await site.sweep(OWNER)}
    assert {one for one in blocked if "delete it in AWS" in blocked[one]} == strangers
    assert "k8s-web" in blocked[network.subnets[ZONES[0]]]
    assert "k8s-old" in blocked[network.id]
    assert network.subnets[ZONES[1]] not in blocked
    assert simulated_aws.instances() == []

    await delete(AwsCloud(simulated_aws.url, None).site(simulated_aws.administrator, REGION, ""))
    assert simulated_aws.leftovers() == []


async def test_a_strangers_machine_is_named_and_never_ended(simulated_aws, site):
    network, _ = await create(site, Endpoint.NONE)
    (stranger,) = simulated_aws.client("ec2", region=REGION).run_instances(
        ImageId=await site.image(None, "amd64"),
        InstanceType="t3.micro",
        SubnetId=network.subnets[ZONES[0]],
        MinCount=1,
        MaxCount=1,
    )["Instances"]
    powerful = AwsCloud(simulated_aws.url, None).site(simulated_aws.administrator, REGION, "")
    reasons = {one.blocked_by for one in await powerful.sweep(OWNER)}
    assert f"it is attached to {stranger['InstanceId']}" in reasons
    assert [one.id for one in simulated_aws.instances()] == [stranger["InstanceId"]]


async def test_the_stacks_user_touches_nothing_without_the_tag(simulated_aws, keys):
    theirs = simulated_aws.client("ec2", region=REGION).create_vpc(CidrBlock="10.9.0.0/16")
    vpc_id, ec2 = theirs["Vpc"]["VpcId"], simulated_aws.client("ec2", keys, REGION)
    tags = [{"Key": "fleetgraph-installation", "Value": "any"}]
    for attempt in (
        lambda: ec2.create_vpc(CidrBlock="10.8.0.0/16"),
        lambda: ec2.delete_vpc(VpcId=vpc_id),
        lambda: ec2.create_tags(Resources=[vpc_id], Tags=tags),
        lambda: ec2.create_subnet(
            VpcId=vpc_id,
            CidrBlock="10.9.0.0/20",
            TagSpecifications=[{"ResourceType": "subnet", "Tags": tags}],
        ),
    ):
        with pytest.raises(Exception, match="UnauthorizedOperation"):
            attempt()
