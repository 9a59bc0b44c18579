import asyncio
import itertools
import threading

import pytest

from entities.clouds.cloud import CloudError, CloudFailure, Endpoint
from entities.clouds.gcp_key import parse_gcp_key
from tests.support.gcp.clusters import (
    OWNER,
    REGION,
    create,
    destroy,
    failure_of,
    machine,
    network_for,
    new_cloud,
    settled,
)


async def is_interrupted(cloud, call_number, work):
    numbers = itertools.count()
    cloud.faults.after_call = lambda _: next(numbers) == call_number
    try:
        await work
    except CloudError as error:
        if error.failure is not CloudFailure.TRANSIENT:
            raise
        return True
    finally:
        cloud.faults.after_call = None
    return False


async def distinct_calls(cloud, work):
    """The numbers of the calls that are the first of their name or that find the cloud changed.

    A crash at any other leaves the same cloud as a crash one call earlier.
    """
    seen = []

    def note(name):
        statuses = [each["status"] for each in cloud.store.operations.values()]
        seen.append((name, repr((cloud.store.resources, cloud.store.members, statuses))))

    cloud.faults.after_call = note
    await work
    cloud.faults.after_call = None
    names, states = zip(*seen, strict=True)
    return [
        n for n, name in enumerate(names) if name not in names[:n] or states[n] != states[n - 1]
    ]


@pytest.mark.slow
@pytest.mark.parametrize("endpoint", [Endpoint.ADDRESS, Endpoint.LOAD_BALANCER])
async def test_a_crash_after_any_call_leaves_no_duplicate_and_no_leftover(simulated_gcp, endpoint):
    key = parse_gcp_key(simulated_gcp.create_key())
    restarted = new_cloud(simulated_gcp)

    def restart():
        # Loses all that a new process would, except the token and the clients, which are slow.
        restarted._journal.clear()
        return restarted.site(key, REGION)

    creation = await distinct_calls(simulated_gcp, create(restart(), endpoint))
    complete = simulated_gcp.leftovers()
    sweep = await distinct_calls(simulated_gcp, destroy(restart()))
    assert min(len(creation), len(sweep)) > len(complete)
    for in_creation, in_sweep in itertools.zip_longest(creation, sweep):
        if in_creation is not None:
            assert await is_interrupted(simulated_gcp, in_creation, create(restart(), endpoint))
        network, [instance] = await create(restart(), endpoint)
        assert simulated_gcp.leftovers() == complete
        assert simulated_gcp.endpoints() == {network.endpoint: [instance.id]}
        if in_sweep is not None:
            assert await is_interrupted(simulated_gcp, in_sweep, destroy(restart()))
        await destroy(restart())
        assert simulated_gcp.leftovers() == []


async def test_a_lost_answer_is_asked_for_again_and_a_failure_is_not_replayed(simulated_gcp, site):
    network = await network_for(site)
    faults = simulated_gcp.faults
    faults.quota_exhausted = True
    faults.after_call = lambda call: call == "compute.instances.insert"
    assert (await failure_of(site.launch, OWNER, network, machine()))[0] is CloudFailure.TRANSIENT
    faults.after_call = None
    assert (await failure_of(site.launch, OWNER, network, machine()))[0] is CloudFailure.CAPACITY
    faults.quota_exhausted = False
    await settled(site.launch, OWNER, network, machine())
    lost, repeated, fresh = (
        parameters["requestId"]
        for method, parameters in simulated_gcp.calls
        if method == "compute.instances.insert"
    )
    assert lost == repeated != fresh


async def test_a_cancelled_call_outlasts_its_write_and_starts_no_other(simulated_gcp, site):
    arrived, release = threading.Event(), threading.Event()

    def hold(call):
        if call == "compute.networks.insert":
            arrived.set()
            release.wait(60)

    simulated_gcp.faults.after_call = hold
    task = asyncio.create_task(create(site, Endpoint.ADDRESS))
    await asyncio.to_thread(arrived.wait, 60)
    task.cancel()
    done, _ = await asyncio.wait([task], timeout=0.05)
    release.set()
    assert not done
    with pytest.raises(asyncio.CancelledError):
        await task
    assert simulated_gcp.faults.calls[-1] == "compute.networks.insert"
    await destroy(site)
    assert simulated_gcp.leftovers() == []
