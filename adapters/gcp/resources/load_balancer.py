"""A regional passthrough load balancer in front of the API servers.

A member's own requests to the balancer's address never leave it, so only a machine whose API server
runs, or is the first, may be a member.
"""

from collections.abc import Sequence

from adapters.gcp.references import (
    BACKEND_SERVICES,
    FORWARDING_RULES,
    HEALTH_CHECKS,
    INSTANCE_GROUPS,
    NETWORKS,
    Reference,
    name_of,
    path_of,
)
from adapters.gcp.refusals import pending
from adapters.gcp.region import RegionApi, together
from adapters.gcp.resources.firewall import admit_health_checks
from adapters.gcp.resources.machines import instance_reference
from entities.base import Document
from entities.clouds.cloud import API_PORT, Instance, Owner

_HEALTH_CHECK = {
    # k3s answers 401 to an anonymous request for /readyz.
    "type": "TCP",
    "tcpHealthCheck": {"port": API_PORT},
    "checkIntervalSec": 5,
    "timeoutSec": 5,
    "healthyThreshold": 2,
    "unhealthyThreshold": 2,
}


async def ensure_load_balancer(api: RegionApi, owner: Owner, address: str) -> None:
    check, service, rule = (
        api.own(collection, owner, "api")
        for collection in (HEALTH_CHECKS, BACKEND_SERVICES, FORWARDING_RULES)
    )
    external = {"loadBalancingScheme": "EXTERNAL"}
    await api.ensure(owner, check, _HEALTH_CHECK)
    await api.ensure(owner, service, external | {"protocol": "TCP", "healthChecks": [check.link]})
    listener = {"IPAddress": address, "IPProtocol": "TCP", "ports": [str(API_PORT)]}
    found = await api.ensure(owner, rule, external | listener | {"backendService": service.link})
    await together(api.label(owner, rule, found), admit_health_checks(api, owner))


async def balance_over(api: RegionApi, owner: Owner, instances: Sequence[Instance]) -> None:
    target = api.own(BACKEND_SERVICES, owner, "api")
    service = await api.find(target)
    if service is None:
        raise pending(f"{target} is not visible yet")
    await api.require_zones(instance.zone for instance in instances)
    backends = service.get("backends", [])
    attached = {path_of(backend["group"]) for backend in backends}
    wanted: dict[Reference, set[str]] = {}
    for zone in await api.zones():
        group = api.own(INSTANCE_GROUPS, owner, f"api-{zone.rpartition('-')[2]}", zone)
        links = {instance_reference(api, one).link for one in instances if one.zone == zone}
        if links or group.path in attached:
            wanted[group] = links
    # Additions come first, so that a swap never leaves the balancer empty.
    surplus = await together(*(_fill(api, owner, group, links) for group, links in wanted.items()))
    if added := [group.link for group in wanted if group.path not in attached]:
        backends += [{"group": link, "balancingMode": "CONNECTION"} for link in added]
        body = {"backends": backends, "fingerprint": service["fingerprint"]}
        await api.change(target, "patch", body)
    await together(
        *(
            api.change(group, "removeInstances", _members(links))
            for group, links in zip(wanted, surplus, strict=True)
            if links
        )
    )


async def _fill(api: RegionApi, owner: Owner, group: Reference, links: set[str]) -> set[str]:
    """Add the missing members, and return those that do not belong."""
    await api.ensure(owner, group, {"network": api.own(NETWORKS, owner).link})
    listed = await api.compute.items(
        group.collection.service, "listInstances", group.parameters, {"instanceState": "ALL"}
    )
    present = {name_of(member["instance"]): member["instance"] for member in listed}
    if missing := {link for link in links if name_of(link) not in present}:
        await api.change(group, "addInstances", _members(missing))
    return {present[name] for name in present.keys() - map(name_of, links)}


def _members(links: set[str]) -> Document:
    return {"instances": [{"instance": link} for link in sorted(links)]}
