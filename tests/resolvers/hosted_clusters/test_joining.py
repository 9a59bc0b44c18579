import json
import re
from base64 import b64decode
from datetime import datetime, timedelta

import pytest

from adapters.kubernetes import Failure, KubeError
from entities.base import now
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.events.event import AUDIT
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS
from entities.hosted_clusters.spec import HostedStatus
from services.built_clusters.pki import renew_leaves
from services.reconcilers.hosted_clusters.pods import workers
from services.reconcilers.hosted_clusters.runner import Exposure
from tests.support.api import managed_clusters as clusters
from tests.support.api.operations import create_cluster
from tests.support.components.control_plane import ControlPlane
from tests.support.lab.pod_hosting import HOST, JOIN, guest_input
from tests.support.pods import client_for
from tests.support.seeding import dump


async def add_guest(api, **spec):
    await create_cluster(api, HOST)
    await api.call(clusters.CREATE, c=guest_input(spec=spec))


async def test_only_a_running_cluster_with_a_host_can_be_joined(api, backend, gcp):
    await add_guest(api)
    await clusters.add_gcp_secret(api, gcp)
    await api.call(clusters.CREATE, c=clusters.managed_input())
    await api.call(clusters.CREATE, c=guest_input("local"))
    stored = backend.store.records(HOSTED_CLUSTERS, api.account)
    await stored.set({"metadata.name": "local"}, {"spec.hosted.hostCluster": None})

    for name, code, words in [
        (HOST, "UNSUPPORTED", "is attached"),
        ("shop", "UNSUPPORTED", "infra_createNodePool"),
        ("local", "UNSUPPORTED", "spec.hosted.hostCluster"),
        ("guest", "UNAVAILABLE", "cannot take workers yet"),
        ("other", "NOT_FOUND", "'other'"),
    ]:
        refusal = await api.refusal(JOIN, name=name)
        assert (refusal["code"], words in refusal["message"]) == (code, True), refusal

    await stored.delete({"metadata.name": "local"})
    await api.call(clusters.DELETE, name="guest")
    assert (await api.refusal(JOIN, name="guest"))["code"] == "CONFLICT"


async def test_a_viewer_gets_no_command_and_a_token_has_bounds(api):
    await add_guest(api)
    viewer = await api.with_role("viewer")

    assert (await viewer.refusal(JOIN, name="guest"))["code"] == "FORBIDDEN"
    for seconds in (0, 59, 7 * 24 * 3600 + 1):
        assert (await api.refusal(JOIN, name="guest", ttl=seconds))["paths"] == ["ttlSeconds"]


async def running_in(plane, api, backend, **spec):
    """A hosted cluster whose stored credentials lead to `plane`."""
    await add_guest(api, **spec)
    stored = backend.store.records(HOSTED_CLUSTERS, api.account)
    before = await stored.get({})
    cluster = before.model_copy(update={"founded_at": now()}, deep=True)
    cluster.sealed = backend.keys.seal(cluster, parse_kubeconfig(plane.kubeconfig, None))
    cluster.status.hosted = HostedStatus(endpoint=plane.url, ports=[])
    await stored.save(before, cluster)
    return cluster


@pytest.mark.slow
async def test_each_command_has_an_expiring_token_of_which_only_the_id_is_kept(
    api, backend, other_control_plane
):
    await running_in(other_control_plane, api, backend)
    earliest = now().replace(microsecond=0) + timedelta(seconds=120)

    joining = await (await api.with_role("member")).one(JOIN, name="guest", ttl=120)

    name = f"secret/bootstrap-token-{joining['tokenId']}"
    data = (await other_control_plane.get_json(name, "--namespace=kube-system"))["data"]
    secret, expiry = (b64decode(data[key]).decode() for key in ("token-secret", "expiration"))
    assert f"--token {joining['tokenId']}.{secret} " in joining["shortCommand"]
    assert joining["shortCommand"] in joining["command"]
    assert datetime.fromisoformat(expiry) == datetime.fromisoformat(joining["expiresAt"])
    assert earliest <= datetime.fromisoformat(expiry) <= now() + timedelta(seconds=120)
    (entry,) = await backend.store.records(AUDIT, api.account).all({"action": "issue_credential"})
    assert (entry.display_name, joining["tokenId"] in entry.message) == ("guest", True)
    assert secret not in repr(await dump(backend, api.account))
    assert (await api.one(JOIN, name="guest"))["tokenId"] != joining["tokenId"]


@pytest.mark.slow
async def test_add_ons_are_accepted_and_repaired_except_for_the_pod_network(api, backend, tmp_path):
    mirrors = [{"registry": "*", "endpoints": ["https://mirror.test"]}]
    async with ControlPlane(tmp_path, controllers=False) as plane:
        spec = {"serviceCIDR": "10.96.0.0/16", "registryMirrors": mirrors}
        cluster = await running_in(plane, api, backend, **spec)
        pki, at = renew_leaves(backend.keys, cluster, [], []), Exposure("127.0.0.1", plane.port, {})

        async def images():
            await workers.prepare(backend.connector, backend.versions, cluster, pki, at)
            found = await plane.get_json("daemonsets,deployments", "--namespace=kube-system")
            return set(re.findall(r'"image": "([^":]+)', json.dumps(found)))

        always = {"mirror.test/kube-proxy", "mirror.test/coredns/coredns"}
        flannel = {f"mirror.test/flannel-io/flannel{each}" for each in ("", "-cni-plugin")}
        assert await images() == always | flannel
        await plane.kubectl("delete", "daemonsets,deployments", "--all", "-n", "kube-system")
        assert await images() == always
        await a_joining_machine_reads_its_settings_and_no_secret(plane)
        await add_ons_follow_an_upgrade_in_their_turn(plane, api, backend, pki, at)


async def add_ons_follow_an_upgrade_in_their_turn(plane, api, backend, pki, at):
    async def applied():
        await workers.prepare(backend.connector, backend.versions, cluster, pki, at)
        found = await plane.get_json("daemonsets,deployments", "--namespace=kube-system")
        return set(re.findall(r'"image": "[^":]+:([^"]+)', json.dumps(found)))

    await api.call(clusters.UPDATE, c=guest_input(spec={"version": "1.37"}))
    cluster = await backend.store.records(HOSTED_CLUSTERS, api.account).get({})
    assert await applied() == {"v1.36.5", "v1.14.2"}
    assert "VERSION=v1.36.5\n" in (await api.one(JOIN, name="guest"))["command"]

    cluster.upgrade.outgoing.clear()
    assert await applied() == {"v1.37.4", "v1.14.6"}
    proxy = await plane.get_json("configmap", "kube-proxy", "--namespace=kube-system")
    assert '"mode":"iptables"' in "".join(proxy["data"].values())


async def a_joining_machine_reads_its_settings_and_no_secret(plane):
    kubeconfig = json.loads(parse_kubeconfig(plane.kubeconfig, None).to_kubeconfig())
    groups = ["system:bootstrappers:kubeadm:default-node-token"]
    kubeconfig["users"][0]["user"] |= {"as": "system:bootstrap:abcdef", "as-groups": groups}
    async with client_for(json.dumps(kubeconfig)) as kube:
        settings = await kube.get("/api/v1/namespaces/kube-system/configmaps/kubelet-config")
        assert json.loads(settings["data"]["kubelet"])["clusterDNS"] == ["10.96.0.10"]
        with pytest.raises(KubeError) as refused:
            await kube.get("/api/v1/namespaces/kube-system/secrets")
    assert refused.value.failure is Failure.PERMISSION
