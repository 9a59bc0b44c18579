"""Who can use a relay. This one has no agent, and says for whom it was asked."""

import pytest

from adapters.agent import Relay, Unreachable, for_user
from adapters.kubernetes import Failure, KubeClient, KubeError
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.egress import EgressPolicy


async def nowhere(request):
    raise Unreachable(f"asked for {request.cluster_id} of {request.account}")


@pytest.fixture
async def relays():
    both = Relay(nowhere), Relay(nowhere)
    for relay in both:
        await relay.listen("127.0.0.1", 0)
    yield [relay.access("127.0.0.1", "team", "one") for relay in both]
    for relay in both:
        await relay.close()


async def outcome(access, *, allow_loopback=True, **changes):
    policy = EgressPolicy(allow_loopback=allow_loopback)
    async with KubeClient(access.model_copy(update=changes), policy) as kube:
        with pytest.raises(KubeError) as failed:
            await kube.create("/api/v1/namespaces", {"padding": "x" * 500_000})
    return failed.value.failure, str(failed.value)


async def test_a_token_leads_to_its_own_cluster_and_a_missing_agent_is_an_outage(relays):
    assert await outcome(relays[0]) == (Failure.CONNECTION, "asked for one of team")


async def test_knowing_the_port_or_another_token_is_not_enough(relays):
    access, other = relays
    altered = access.token.replace("/one/", "/two/"), access.token.replace("team/", "rival/")

    for token in (None, "team/one/", other.token, *altered):
        assert (await outcome(access, token=token))[0] is Failure.AUTHENTICATION


async def test_a_users_request_that_impersonates_nobody_goes_no_further(relays):
    access = for_user(relays[0])

    assert (await outcome(access))[0] is Failure.AUTHENTICATION
    assert (await outcome(access, impersonate=" "))[0] is Failure.AUTHENTICATION
    assert (await outcome(access, impersonate="ci"))[1] == "asked for one of team"


async def test_a_client_does_not_talk_to_another_listener_on_the_port(relays):
    assert (await outcome(relays[0], server=relays[1].server))[0] is Failure.TLS


async def test_a_kubeconfig_cannot_claim_the_relays_exemption_from_the_egress_policy(relays):
    own = relays[0].model_copy(update={"is_own_listener": True})
    uploaded = parse_kubeconfig(own.to_kubeconfig(), None)

    assert (await outcome(own, allow_loopback=False))[0] is Failure.CONNECTION
    assert (await outcome(uploaded, allow_loopback=False))[0] is Failure.EGRESS
