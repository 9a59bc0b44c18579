from dataclasses import replace
from unittest.mock import Mock

import pytest

from entities.clouds.cloud import CloudError, CloudFailure, Endpoint, Firewall
from entities.clouds.gcp_key import parse_gcp_key
from tests.support.components.canned_http import Answer
from tests.support.gcp.clusters import (
    OWNER,
    PROJECT,
    REGION,
    ZONES,
    create,
    destroy,
    failure_of,
    machine,
    network_for,
    new_cloud,
    new_site,
    settled,
)
from tests.support.gcp.fixtures import compute_error

pytestmark = pytest.mark.slow


async def test_throttling_passes(simulated_gcp, site):
    simulated_gcp.faults.throttled = 1
    assert (await failure_of(site.regions))[0] is CloudFailure.TRANSIENT
    assert await site.regions()


@pytest.mark.parametrize("endpoint", [Endpoint.ADDRESS, Endpoint.LOAD_BALANCER])
async def test_late_visibility_is_only_pending(simulated_gcp, site, endpoint):
    simulated_gcp.faults.invisible_for = 3
    network, [instance] = await create(site, endpoint)
    assert simulated_gcp.endpoints() == {network.endpoint: [instance.id]}
    assert len(simulated_gcp.instances()) == 1
    await destroy(site)
    assert simulated_gcp.leftovers() == []


@pytest.mark.parametrize("operation_calls", [1, 12])
@pytest.mark.parametrize(
    ("fault", "value", "explanation"),
    [
        ("quota_exhausted", True, "Quota 'CPUS' exceeded"),
        ("zones_without_capacity", {ZONES[0]}, "another zone"),
    ],
)
async def test_an_operation_that_fails_later_surfaces_and_is_tried_again(
    simulated_gcp, site, fault, value, explanation, operation_calls
):
    network = await network_for(site)
    simulated_gcp.operation_calls = operation_calls
    setattr(simulated_gcp.faults, fault, value)
    for _ in range(2):
        failure, message = await failure_of(site.launch, OWNER, network, machine())
        assert failure is CloudFailure.CAPACITY
        assert explanation in message
        assert [path for path in simulated_gcp.leftovers() if "/zones/" in path] == []
    setattr(simulated_gcp.faults, fault, type(value)())
    instance = await settled(site.launch, OWNER, network, machine())
    assert [one.id for one in simulated_gcp.instances()] == [instance.id]


async def test_a_machine_that_may_still_fail_is_not_shown(simulated_gcp, site):
    network = await network_for(site)
    simulated_gcp.operation_calls = 20
    with pytest.raises(CloudError, match="being created"):
        await site.launch(OWNER, network, machine())
    assert await site.instances(OWNER) == []


async def test_an_expired_token_is_renewed_and_a_revoked_key_is_named(simulated_gcp):
    key = simulated_gcp.create_key()
    site = new_site(simulated_gcp, key)
    await site.regions()
    simulated_gcp.accounts.expire_tokens()
    assert await site.regions()
    simulated_gcp.revoke(key)
    for step, *arguments in [(site.regions,), (site.sweep, OWNER)]:
        failure, message = await failure_of(step, *arguments)
        assert failure is CloudFailure.CREDENTIALS
        assert "revoked" in message


async def test_a_token_is_never_lent_to_another_key(simulated_gcp):
    cloud = new_cloud(simulated_gcp)
    key, other = (parse_gcp_key(simulated_gcp.create_key(unique=True)) for _ in range(2))
    await cloud.site(key, REGION).regions()
    mixed = cloud.site(replace(key, private_key=other.private_key), REGION)
    assert (await failure_of(mixed.regions))[0] is CloudFailure.CREDENTIALS


async def test_a_missing_permission_is_named(simulated_gcp, site):
    simulated_gcp.deny(PROJECT, "compute.networks.updatePolicy")
    failure, message = await failure_of(network_for, site)
    assert failure is CloudFailure.PERMISSION
    assert "compute.networks.updatePolicy" in message


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        (compute_error(403, "quotaExceeded", "Quota 'NETWORKS' exceeded"), "CAPACITY"),
        (compute_error(403, "accessNotConfigured", "Off", "SERVICE_DISABLED"), "PERMISSION"),
        (compute_error(412, "conditionNotMet", "constraints/compute.x violated"), "PERMISSION"),
        (compute_error(503, "backendError", "Try again"), "TRANSIENT"),
        (compute_error(404, "notFound", "The project was not found"), "INVALID"),
        (Answer(404, "a proxy's page"), "TRANSIENT"),
        (Answer(200, "<html>"), "TRANSIENT"),
    ],
)
async def test_no_refusal_passes_for_an_empty_project(simulated_gcp, site, answer, failure):
    simulated_gcp.refuse(PROJECT, answer)
    assert (await failure_of(site.sweep, OWNER))[0] == failure


@pytest.mark.parametrize(
    ("changes", "explanation"),
    [
        ({"zone": "europe-west1-a"}, "choose one of europe-west1-b"),
        ({"instance_type": "t2a-standard-2", "zone": ZONES[1]}, "does not offer"),
        ({"instance_type": "../e2"}, "not the name"),
        ({"instance_type": "t2a-standard-2"}, "architecture"),
        ({"disk_type": "gp3"}, "gp3"),
        ({"disk_gib": 2**70}, "at most"),
        ({"image": "projects/demo-project/global/images/gone"}, "not found"),
        ({"user_data": "x" * 300_000}, "256 KiB"),
    ],
)
async def test_an_impossible_machine_is_invalid(site, changes, explanation):
    network = await network_for(site)
    failure, message = await failure_of(site.launch, OWNER, network, machine(**changes))
    assert failure is CloudFailure.INVALID
    assert explanation in message


async def test_a_bad_source_or_secret_is_invalid_and_not_echoed(site):
    network, [instance] = await create(site, Endpoint.NONE)
    for step, *arguments in [
        (site.set_firewall, network, Firewall(("hunter2",), ())),
        (site.give_secret, instance, "hunter2" * 50_000),
    ]:
        failure, message = await failure_of(step, OWNER, *arguments)
        assert failure is CloudFailure.INVALID
        assert "hunter2" not in message


async def test_a_refusal_quotes_neither_the_secret_nor_the_token(simulated_gcp, site, monkeypatch):
    _, [instance] = await create(site, Endpoint.NONE)
    secret, compute = "hunter2" * 100, simulated_gcp._compute
    bearer = Mock(wraps=simulated_gcp.accounts.bearer)

    def quoting(account, method, *request):
        if "setMetadata" not in method:
            return compute(account, method, *request)
        return compute_error(400, "invalid", f"{bearer.call_args.args[0]} sent {secret}")

    monkeypatch.setattr(simulated_gcp.accounts, "bearer", bearer)
    monkeypatch.setattr(simulated_gcp, "_compute", quoting)
    _, message = await failure_of(site.give_secret, OWNER, instance, secret)
    assert "Bearer ******** sent ********;" in message


@pytest.mark.parametrize("region", ["eu-west-1", "Not/A Region"])
async def test_an_unknown_region_takes_nothing_and_holds_nothing(simulated_gcp, region):
    site = new_site(simulated_gcp, region=region)
    assert (await failure_of(network_for, site))[0] is CloudFailure.INVALID
    assert (await failure_of(site.instance_types))[0] is CloudFailure.INVALID
    assert await site.sweep(OWNER) == simulated_gcp.leftovers() == []
