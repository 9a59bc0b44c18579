"""Trying failed records again, each through its kind's own mutation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from app.cli.client.api import ApiClient
from app.cli.client.terminal import say
from app.cli.kinds.descriptor import Kind
from app.cli.kinds.own import CLUSTER, FLEET_RELEASE, FLEET_UPGRADE, NODE_POOL, PLUGIN, RELEASE
from app.cli.records.choice import named
from app.cli.records.lookup import find
from app.cli.records.targets import Target
from app.cli.records.waiting import look
from entities.errors import ApiError, Unsupported

_CLUSTER = "mutation ($name: String!) { infra_retryCluster(name: $name) { id } }"
_PLUGIN = "mutation ($name: String!) { infra_retryClusterPlugin(name: $name) { id } }"
_ROLLOUT = "mutation ($name: String!) { infra_retryRollout(name: $name) { id } }"
_UPGRADE = "mutation ($name: String!) { infra_retryFleetUpgrade(name: $name) { id } }"
_RELEASE = """mutation ($cluster: String!, $name: String!) {
  infra_updateHelmRelease(clusterName: $cluster, release: {metadata: {name: $name}, spec: {}}) {
    syncStatus { state }
  }
}"""
_POOL = """mutation ($cluster: String!, $pool: NodePoolIn!, $version: Int) {
  infra_updateNodePool(clusterName: $cluster, pool: $pool, expectedVersion: $version) { id }
}"""
_NEEDED_TO_UPDATE_A_POOL = (
    "recordVersion displayName spec.cloudProvider spec.minCount spec.maxCount"
)


def retry(api: ApiClient, targets: Sequence[Target], *, skip_other_kinds: bool) -> list[Target]:
    """Returns those that are not ready. A folder of manifests holds other kinds too."""
    others = [each for each in targets if each.kind not in _RETRIES]
    if others and not skip_other_kinds:
        kinds = ", ".join(kind.plural for kind in _RETRIES)
        raise Unsupported(f"{others[0].kind.plural} cannot be retried; {kinds} can.")
    retriable = [replace(each, is_exact=True) for each in targets if each.kind in _RETRIES]
    pending = []
    for target in named(api, retriable, must_match=True):
        result = look(api, target, "READY", 0)
        if result["outcome"] == "REACHED":
            say(f"{target} is ready")
            continue
        pending.append(target)
        if any(check["state"] == "FAILED" for check in result["checks"]):
            _RETRIES[target.kind](api, target)
            say(f"{target} retrying")
        else:
            say(f"{target} has no failed step")
    return pending


def _update_release(api: ApiClient, target: Target) -> None:
    release = api.one(_RELEASE, cluster=target.cluster, name=target.name)
    if release["syncStatus"]["state"] != "IN_QUEUE":
        raise ApiError(
            f"{target} has no failed change to retry. `fleetgraph describe` shows what is wrong, "
            "and `fleetgraph repair` undoes drift."
        )


def _update_pool(api: ApiClient, target: Target) -> None:
    for found in find(api, target, lambda _: _NEEDED_TO_UPDATE_A_POOL.split()):
        pool = {key: found.record[key] for key in ("displayName", "metadata", "spec")}
        api.call(_POOL, cluster=target.cluster, pool=pool, version=found.record["recordVersion"])


_RETRIES: Mapping[Kind, Callable[[ApiClient, Target], object]] = {
    RELEASE: _update_release,
    FLEET_RELEASE: lambda api, it: api.call(_ROLLOUT, name=it.name),
    FLEET_UPGRADE: lambda api, it: api.call(_UPGRADE, name=it.name),
    PLUGIN: lambda api, it: api.call(_PLUGIN, name=it.name),
    NODE_POOL: _update_pool,
    CLUSTER: lambda api, it: api.call(_CLUSTER, name=it.name),
}
