"""A server that dies after any one call, and a fresh one that takes over."""

import asyncio
import itertools
from contextlib import suppress
from dataclasses import replace

import pytest

from adapters.aws import AwsCloud
from adapters.aws.api import Unseen
from entities.clouds.cloud import CloudError, CloudFailure, Endpoint
from tests.support.aws.clusters import (
    OWNER,
    REGION,
    ZONES,
    create,
    create_once,
    delete,
    kinds,
    machine_plan,
    make_network,
    settled,
    sweep_once,
)

pytestmark = pytest.mark.slow
STABLE = [Endpoint.ADDRESS, Endpoint.LOAD_BALANCER]


def restarted(site):
    """Without the memory of what it created. Its clients hold no state, and are slow to make."""
    return replace(site, unseen=Unseen({}, ""))


async def dies_at(cloud, is_fatal, work):
    """Whether the work was cut short: the fatal call takes effect and is never answered."""
    loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)

    def after_call(name):
        if not is_fatal(name):
            return False
        cloud.faults.after_call = None
        loop.call_soon_threadsafe(task.cancel)
        return True

    cloud.faults.after_call = after_call
    await asyncio.wait([task])
    cloud.faults.after_call = None
    if not task.cancelled():
        task.result()
    return task.cancelled()


def call_number(number):
    counter = itertools.count(1)
    return lambda name: next(counter) == number


async def interrupt_everywhere(cloud, site, endpoint, is_worth_a_run):
    """One life of a cluster for each call, with a death in its creation and one in its sweep."""

    def build(site, owner=OWNER):
        return settled(lambda: create_once(site, endpoint, owner, ZONES[:1]))

    await build(site)
    creation, whole = list(cloud.faults.calls), kinds(cloud.leftovers())
    await delete(site)
    deletion = cloud.faults.calls[len(creation) :]
    points = [
        [number for number, name in enumerate(calls, 1) if is_worth_a_run(name)]
        for calls in (creation, deletion)
    ]
    for run, (in_creation, in_deletion) in enumerate(itertools.zip_longest(*points)):
        owner = replace(OWNER, cluster_id=f"run-{run}")
        died = await dies_at(cloud, call_number(in_creation), build(restarted(site), owner))
        assert died == bool(in_creation)
        network, instance = await build(restarted(site), owner)
        assert kinds(cloud.leftovers()) == whole, f"after call {in_creation}"
        assert cloud.endpoints() == {network.endpoint: [instance.id]}
        died = await dies_at(cloud, call_number(in_deletion), delete(restarted(site), owner))
        assert died == bool(in_deletion)
        await delete(restarted(site), owner)
        assert cloud.leftovers() == [], f"after call {in_deletion}"


def is_read(name):
    return name.startswith(("Describe", "Get", "List"))


@pytest.mark.parametrize("endpoint", STABLE)
async def test_a_death_after_any_write_leaves_no_duplicate_and_no_leftover(
    simulated_aws, site, endpoint
):
    await interrupt_everywhere(simulated_aws, site, endpoint, lambda name: not is_read(name))


@pytest.mark.full
@pytest.mark.parametrize("endpoint", STABLE)
async def test_so_does_a_death_after_any_read(simulated_aws, site, endpoint):
    """A read changes nothing, so these runs meet the same states as the writes before them."""
    await interrupt_everywhere(simulated_aws, site, endpoint, is_read)


async def test_so_does_a_death_around_a_clusters_own_profile(simulated_aws):
    site = AwsCloud(simulated_aws.url, None).site(simulated_aws.administrator, REGION, "absent")
    await interrupt_everywhere(
        simulated_aws,
        site,
        Endpoint.ADDRESS,
        lambda name: not is_read(name) and ("Role" in name or "Profile" in name),
    )


@pytest.mark.parametrize("endpoint", STABLE)
async def test_lost_answers_and_late_listings_never_create_twice(simulated_aws, site, endpoint):
    lost = set()

    def lose_the_first_of_each(name):
        is_first = name not in lost
        lost.add(name)
        return is_first and not is_read(name)

    simulated_aws.faults.after_call = lose_the_first_of_each
    simulated_aws.faults.invisible_for = 2
    network, instance = await create(site, endpoint)
    assert simulated_aws.endpoints() == {network.endpoint: [instance.id]}
    assert len(simulated_aws.instances()) == 1
    assert kinds(simulated_aws.leftovers()).count("subnet") == len(ZONES)
    for name in ("CreateVpc", "CreateInternetGateway"):
        assert simulated_aws.faults.calls.count(name) == 1
    await delete(site)
    assert simulated_aws.leftovers() == []


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        ("CreateVpc", "vpc"),
        ("CreateInternetGateway", "internet-gateway"),
        ("AllocateAddress", "elastic-ip"),
    ],
)
async def test_a_duplicate_that_shows_up_late_is_removed(simulated_aws, site, call, kind):
    hidden_for = 6

    def hide_what_it_creates(name):
        is_fatal = name == call
        if is_fatal:
            simulated_aws.hide(kind, hidden_for)
        return is_fatal

    assert await dies_at(simulated_aws, hide_what_it_creates, create(site, Endpoint.ADDRESS))
    site = restarted(site)
    network, instance = await create(site, Endpoint.ADDRESS)
    assert kinds(simulated_aws.leftovers()).count(kind) == 2
    for _ in range(hidden_for):
        assert await make_network(site, Endpoint.ADDRESS) == network
    assert kinds(simulated_aws.leftovers()).count(kind) == 1
    assert simulated_aws.endpoints() == {network.endpoint: [instance.id]}


@pytest.mark.parametrize("endpoint", STABLE)
async def test_a_server_that_forgets_at_every_step_converges(simulated_aws, site, endpoint):
    await create(site, endpoint)
    whole = kinds(simulated_aws.leftovers())
    await delete(site)
    simulated_aws.faults.invisible_for = 2
    owner = replace(OWNER, cluster_id="forgetful")
    for _ in range(3):
        await settled(lambda: create_once(restarted(site), endpoint, owner))
    assert kinds(simulated_aws.leftovers()) == whole


async def test_a_machine_that_is_not_listed_yet_is_launched_once(simulated_aws, site):
    network, plan = await make_network(site), await machine_plan(site)
    simulated_aws.faults.invisible_for = 5
    first = await site.launch(OWNER, network, plan)
    assert await site.instances(OWNER) == []
    assert (await restarted(site).launch(OWNER, network, plan)).id == first.id
    with pytest.raises(CloudError) as raised:
        await site.terminate(OWNER, first)
    assert raised.value.failure is CloudFailure.PENDING
    await settled(lambda: site.terminate(OWNER, first))
    assert simulated_aws.instances() == []


async def test_a_sweep_waits_for_what_is_not_listed_yet(simulated_aws, site):
    simulated_aws.faults.invisible_for = 3
    with suppress(CloudError):
        await create_once(site, Endpoint.ADDRESS)
    with pytest.raises(CloudError, match="does not list it yet"):
        await sweep_once(site)
    await delete(site)
    assert simulated_aws.leftovers() == []
