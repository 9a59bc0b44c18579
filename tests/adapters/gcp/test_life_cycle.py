import json
from dataclasses import replace

import pytest

from adapters.gcp.resources.machines import JOIN_SECRET_KEY
from entities.clouds.cloud import CloudFailure, Endpoint, Firewall, InstanceState, Owner
from tests.support.gcp.clusters import (
    OFFICE,
    OWNER,
    ZONES,
    create,
    destroy,
    failure_of,
    machine,
    network_for,
    settled,
)

pytestmark = pytest.mark.slow

SECRET = f"/computeMetadata/v1/instance/attributes/{JOIN_SECRET_KEY}"
FLAVOR = {"Metadata-Flavor": "Google"}


def writes(cloud):
    return [call for call in cloud.calls if not call[0].split(".")[2].startswith(("get", "list"))]


@pytest.mark.parametrize("operation_calls", [1, 7])
@pytest.mark.parametrize(
    ("endpoint", "machines"), [(Endpoint.ADDRESS, 1), (Endpoint.LOAD_BALANCER, 3)]
)
async def test_a_cluster_comes_and_goes(simulated_gcp, site, endpoint, machines, operation_calls):
    simulated_gcp.operation_calls, simulated_gcp.page_size = operation_calls, 2
    network, instances = await create(site, endpoint, machines)
    assert simulated_gcp.endpoints() == {network.endpoint: [one.id for one in instances]}
    assert [(one.name, one.zone, one.state) for one in await site.instances(OWNER)] == [
        (f"shop-{number}", ZONES[number], InstanceState.RUNNING) for number in range(machines)
    ]
    resources = await site.resources(OWNER.installation_id, OWNER.cluster_id)
    assert sorted(one.id for one in resources) == sorted(
        path.rpartition("/")[2] for path in simulated_gcp.leftovers()
    )
    await destroy(site)
    assert simulated_gcp.leftovers() == []
    assert all("requestId" in parameters for _, parameters in writes(simulated_gcp))


@pytest.mark.parametrize("endpoint", [Endpoint.ADDRESS, Endpoint.LOAD_BALANCER])
async def test_what_already_matches_is_left_alone(simulated_gcp, site, endpoint):
    network, instances = await create(site, endpoint)
    simulated_gcp.calls.clear()
    assert await network_for(site, endpoint) == network
    await site.set_firewall(OWNER, network, OFFICE)
    moved = machine(instances[0].name, zone=ZONES[1])
    assert (await site.launch(OWNER, network, moved)).id == instances[0].id
    await site.route_endpoint(OWNER, network, instances)
    await site.withdraw_secret(OWNER, instances[0])
    assert writes(simulated_gcp) == []


async def test_the_address_moves_and_its_last_holder_keeps_a_way_out(simulated_gcp, site):
    network, [first] = await create(site, Endpoint.ADDRESS)
    second = await settled(site.launch, OWNER, network, machine("second"))
    await settled(site.route_endpoint, OWNER, network, [second])
    assert {one.id: one.public_address for one in await site.instances(OWNER)} == {
        first.id: first.private_address,
        second.id: network.endpoint,
    }
    failure, _ = await failure_of(site.route_endpoint, OWNER, network, [first, second])
    assert failure is CloudFailure.INVALID
    await settled(site.route_endpoint, OWNER, network, [])
    assert simulated_gcp.endpoints() == {network.endpoint: []}


async def test_the_load_balancer_leads_to_exactly_the_given_machines(simulated_gcp, site):
    network, [first, second, third] = await create(site, Endpoint.LOAD_BALANCER, 3)
    simulated_gcp.vanish(first.id)
    await settled(site.route_endpoint, OWNER, network, [third])
    assert simulated_gcp.endpoints() == {network.endpoint: [third.id]}
    assert [one.id for one in await site.instances(OWNER)] == [second.id, third.id]


async def test_the_firewall_admits_only_what_is_listed(simulated_gcp, site):
    network, [server] = await create(site, Endpoint.LOAD_BALANCER)
    worker = await settled(site.launch, OWNER, network, machine("worker", is_control_plane=False))
    admits = simulated_gcp.admits
    assert admits(server.id, "192.0.2.9", 6443)
    assert admits(server.id, "35.191.0.1", 6443)
    assert admits(server.id, "10.20.3.4", 2379)
    assert admits(worker.id, "198.51.100.7", 10250)
    assert admits(worker.id, "203.0.113.1", 51820, "udp")
    assert not admits(worker.id, "192.0.2.9", 6443)
    assert not any(admits(server.id, "203.0.113.1", port) for port in (22, 2379, 6443, 10250))

    await settled(site.set_firewall, OWNER, network, Firewall(("203.0.113.1", "::/0"), ()))
    assert admits(server.id, "203.0.113.1", 6443)
    assert not admits(server.id, "192.0.2.9", 6443)
    assert not admits(worker.id, "198.51.100.7", 10250)

    await settled(site.set_firewall, OWNER, network, Firewall(("2001:db8::/32",), ()))
    assert not admits(server.id, "203.0.113.1", 6443)
    await settled(site.set_firewall, OWNER, network, OFFICE)
    assert admits(server.id, "192.0.2.9", 6443)


async def test_the_secret_is_in_the_metadata_until_it_is_withdrawn(simulated_gcp, site):
    _, [instance] = await create(site, Endpoint.NONE)
    for secret in ("first", "x" * 8192):
        await site.give_secret(OWNER, instance, secret)
        assert simulated_gcp.metadata(instance.id, "GET", SECRET, FLAVOR) == (200, secret)
    assert simulated_gcp.metadata(instance.id, "GET", SECRET, {})[0] == 403
    await site.withdraw_secret(OWNER, instance)
    assert simulated_gcp.metadata(instance.id, "GET", SECRET, FLAVOR)[0] == 404
    assert simulated_gcp.instances()[0].user_data == "#cloud-config\n"


async def test_a_machine_ends_with_its_disk(simulated_gcp, site):
    _, [instance] = await create(site, Endpoint.NONE)
    simulated_gcp.consoles[instance.id] = "boot\n" * 20_000 + "kubelet failed"
    assert (await site.console_output(instance)).endswith("kubelet failed")
    await site.terminate(replace(OWNER, cluster_id="another"), instance)
    assert len(simulated_gcp.instances()) == 1

    simulated_gcp.operation_calls = 6
    await site.terminate(OWNER, instance)
    assert await site.console_output(instance) == ""
    assert [one.state for one in await site.instances(OWNER)] == [InstanceState.ENDING]
    await settled(site.terminate, OWNER, instance)
    await site.withdraw_secret(OWNER, instance)
    assert [path for path in simulated_gcp.leftovers() if "/zones/" in path] == []


async def test_a_machine_has_no_google_identity_and_no_ssh_keys(simulated_gcp, site):
    _, [instance] = await create(site, Endpoint.NONE)
    resource = simulated_gcp.instance(instance.id)
    assert "serviceAccounts" not in resource
    assert {"key": "block-project-ssh-keys", "value": "true"} in resource["metadata"]["items"]
    assert resource["canIpForward"]


@pytest.mark.parametrize("spot", [False, True])
async def test_every_listed_type_launches_with_the_default_disk(simulated_gcp, site, spot):
    network = await network_for(site)
    for size in await site.instance_types():
        if size.supports_spot or not spot:
            image = await site.image(None, size.architecture)
            plan = machine(size.name, instance_type=size.name, zone=size.zones[0], image=image)
            instance = await settled(site.launch, OWNER, network, replace(plan, spot=spot))
            scheduling = simulated_gcp.instance(instance.id)["scheduling"]
            assert scheduling.get("instanceTerminationAction") == ("DELETE" if spot else None)


async def test_any_names_fit_googles_rules_and_come_back_unchanged(simulated_gcp, site):
    owner = Owner("Inst.1", "9" * 63, "C" * 70, "1" + "x" * 62)
    network, [instance] = await create(site, Endpoint.LOAD_BALANCER, owner=owner)
    assert [one.name for one in await site.instances(owner)] == [f"{owner.cluster_name}-0"]
    assert simulated_gcp.endpoints() == {network.endpoint: [instance.id]}
    listed = await site.resources(owner.installation_id, None)
    assert {(one.account_name, one.cluster_id, one.cluster_name) for one in listed} == {
        (owner.account_name, owner.cluster_id, owner.cluster_name)
    }
    for path in simulated_gcp.leftovers():
        resource = simulated_gcp.store.resources[path]
        assert json.loads(resource["description"])["fleetgraph"]["installation_id"] == "Inst.1"
        if path.split("/")[-2] in ("instances", "disks", "addresses", "forwardingRules"):
            assert len(resource["labels"]) == 4
