import pytest

from adapters.aws import AwsCloud
from entities.clouds.aws.secret import AwsKeys, AwsRole
from entities.clouds.cloud import CloudError, CloudFailure, Endpoint
from tests.support.aws.clusters import (
    OWNER,
    REGION,
    ZONES,
    create,
    create_once,
    delete,
    machine_plan,
    make_network,
    network_plan,
)
from tests.support.components.canned_http import Answer, canned
from tests.support.waiting import free_port

pytestmark = pytest.mark.slow
KEYS = AwsKeys("AKIAEXAMPLEEXAMPLE00", "hunter2")


async def fails(work, failure, explanation):
    with pytest.raises(CloudError) as raised:
        await work
    assert raised.value.failure is failure, raised.value
    assert explanation in str(raised.value)
    assert "hunter2" not in str(raised.value)


async def test_throttling_is_transient(simulated_aws, site):
    simulated_aws.faults.throttled = 5
    await fails(create_once(site, Endpoint.NONE), CloudFailure.TRANSIENT, "throttling")
    await create_once(site, Endpoint.NONE)


async def test_late_visibility_is_pending(simulated_aws, site):
    simulated_aws.faults.invisible_for = 1
    await fails(create_once(site, Endpoint.NONE), CloudFailure.PENDING, "list the new vpc")


async def test_a_quota_is_named_and_can_be_raised(simulated_aws, site):
    simulated_aws.faults.quota_exhausted = True
    await fails(create_once(site, Endpoint.NONE), CloudFailure.CAPACITY, "VpcLimitExceeded")
    simulated_aws.faults.quota_exhausted = False
    await site.ensure_network(OWNER, network_plan())
    simulated_aws.faults.quota_exhausted = True
    for endpoint in Endpoint:
        await fails(create_once(site, endpoint), CloudFailure.CAPACITY, "Service Quotas")
    assert await site.sweep(OWNER) == []


async def test_a_zone_without_capacity_leaves_the_name_free_for_another(simulated_aws, site):
    simulated_aws.faults.zones_without_capacity = {ZONES[0]}
    await fails(create_once(site, Endpoint.NONE), CloudFailure.CAPACITY, "another zone")
    plan = await machine_plan(site, zone=ZONES[1])
    assert (await site.launch(OWNER, await make_network(site), plan)).zone == ZONES[1]


async def test_revoked_keys_fail_every_service(simulated_aws, site, keys):
    network, instance = await create(site, Endpoint.LOAD_BALANCER)
    await simulated_aws.revoke(keys)
    for work in (
        site.regions(),
        site.instances(OWNER),
        site.image(None, "amd64"),
        site.give_secret(OWNER, instance, "hunter2"),
        site.route_endpoint(OWNER, network, []),
        site.sweep(OWNER),
    ):
        await fails(work, CloudFailure.CREDENTIALS, "provider secret")


async def test_a_client_is_not_lent_to_a_wrong_secret_key(simulated_aws, keys):
    cloud = AwsCloud(simulated_aws.url, None)
    assert await cloud.site(keys, REGION, "").instances(OWNER) == []
    wrong = cloud.site(AwsKeys(keys.access_key, "hunter2"), REGION, "")
    await fails(wrong.instances(OWNER), CloudFailure.CREDENTIALS, "refused the credentials")


async def test_a_missing_permission_is_named(simulated_aws):
    reader = await simulated_aws.create_user(actions=["ec2:Describe*"])
    site = AwsCloud(simulated_aws.url, None).site(reader, REGION, "")
    await fails(make_network(site), CloudFailure.PERMISSION, "ec2:CreateVpc")


@pytest.mark.parametrize(
    ("change", "explanation"),
    [
        ({"instance_type": "t3.huge"}, "t3.huge"),
        ({"instance_type": "t4g.medium"}, "architectures"),
        ({"image": "ami-0123456789abcdef0"}, "no image"),
        ({"image": "ubuntu"}, "starts ami-"),
        ({"zone": "eu-west-1z"}, "no subnet"),
        ({"disk_gib": 1}, "InvalidBlockDeviceMapping"),
    ],
)
async def test_a_machine_that_aws_never_accepts_is_invalid(site, change, explanation):
    network, plan = await make_network(site), await machine_plan(site, **change)
    await fails(site.launch(OWNER, network, plan), CloudFailure.INVALID, explanation)


async def test_without_the_stacks_profile_the_remedy_is_the_stack(simulated_aws, keys):
    looker = await simulated_aws.create_user(actions=["ec2:*", "ssm:*", "iam:Get*", "iam:List*"])
    for credentials in (looker, keys):
        site = AwsCloud(simulated_aws.url, None).site(credentials, REGION, "absent")
        await fails(create_once(site, Endpoint.NONE), CloudFailure.PERMISSION, "CloudFormation")
    await simulated_aws.create_instance_profile("absent")
    await create(site, Endpoint.NONE)
    await delete(site)
    assert simulated_aws.leftovers() == []


@pytest.mark.parametrize(
    ("credentials", "region", "failure", "explanation"),
    [
        (AwsKeys("", ""), REGION, CloudFailure.CREDENTIALS, "no access key yet"),
        (AwsKeys("AKIA\nhunter2", "x"), REGION, CloudFailure.CREDENTIALS, "copy both"),
        (AwsRole("arn", "hunter2"), REGION, CloudFailure.CREDENTIALS, "BROKER"),
        (KEYS, "Ireland", CloudFailure.INVALID, "eu-west-1"),
    ],
)
async def test_what_cannot_work_is_not_sent(credentials, region, failure, explanation):
    with canned(Answer(404)) as (url, requests):
        site = AwsCloud(url, None).site(credentials, region, "")
        await fails(site.instances(OWNER), failure, explanation)
    assert requests == []


@pytest.mark.parametrize(
    "answer",
    [Answer(503, "hunter2"), Answer(403, "<html>hunter2</html>"), Answer(200, "<html>hi</html>")],
)
async def test_an_answer_that_is_not_awss_is_never_taken_for_an_empty_account(answer):
    with canned(answer) as (url, _):
        site = AwsCloud(url, None).site(KEYS, REGION, "")
        await fails(site.instances(OWNER), CloudFailure.TRANSIENT, "AWS")


async def test_an_unreachable_cloud_is_transient():
    site = AwsCloud(f"http://127.0.0.1:{free_port()}", None).site(KEYS, REGION, "")
    await fails(site.sweep(OWNER), CloudFailure.TRANSIENT, "could not be reached")
