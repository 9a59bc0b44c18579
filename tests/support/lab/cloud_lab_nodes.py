"""Boots nodes in the cloud lab straight through the adapters, with no server and no reconciler."""

from dataclasses import replace
from datetime import timedelta

from adapters.aws import AwsCloud
from adapters.bootstrap import NodeBoot, NodeRole, join_secret, user_data
from adapters.gcp import GcpCloud
from entities.built_clusters.distribution import Distribution
from entities.clouds.cloud import Endpoint, MachinePlan, NetworkPlan
from entities.egress import EgressPolicy
from tests.support.aws import clusters
from tests.support.gcp import clusters as gcp_clusters
from tests.support.gcp.clusters import OWNER, settled
from tests.support.waiting import eventually

HOUR = timedelta(hours=1)
# Only asked for scripts and settings, which calls nothing.
_CLOUDS = {"aws": AwsCloud(None, None), "gcp": GcpCloud(None, EgressPolicy())}
_BOOT = NodeBoot(
    cluster_id=OWNER.cluster_id,
    node_name="first",
    cloud=_CLOUDS["gcp"],
    region=gcp_clusters.REGION,
    distribution=Distribution.KUBEADM,
    version="1.34.3",
    role=NodeRole.FIRST,
    endpoint="api.example.test",
    pod_cidr="10.244.0.0/16",
    service_cidr="10.43.0.0/16",
    dns_domain="cluster.local",
)


def node_boot(provider="gcp", **changes):
    return replace(_BOOT, cloud=_CLOUDS[provider], **changes)


class LabSite:
    """One network in one of the lab's clouds."""

    @classmethod
    async def on_gcp(cls, lab, endpoint=Endpoint.LOAD_BALANCER):
        site = cls(lab.gcp, gcp_clusters.new_site(lab.gcp), "gcp", gcp_clusters.ZONES[0])
        return await site._open(gcp_clusters.REGION, endpoint, "e2-medium", "pd-ssd")

    @classmethod
    async def on_aws(cls, lab, endpoint=Endpoint.LOAD_BALANCER):
        keys, region = await lab.aws.create_stack_user(), clusters.REGION
        adapter = AwsCloud(lab.aws.url, None).site(keys, region, lab.aws.instance_profile)
        site = cls(lab.aws, adapter, "aws", clusters.ZONES[0])
        return await site._open(region, endpoint, "t3.medium", "gp3")

    def __init__(self, cloud, site, provider, zone):
        self.cloud, self.site, self._provider, self._zone = cloud, site, provider, zone

    async def _open(self, region, endpoint, instance_type, disk_type):
        plan = NetworkPlan("10.20.0.0/16", (self._zone,), endpoint)
        self.network = await settled(self.site.ensure_network, OWNER, plan)
        image = await self.site.image(None, "amd64")
        self._plan = MachinePlan(
            "", True, self._zone, instance_type, image, False, 50, disk_type, ""
        )
        self._region = region
        return self

    def boot(self, name, role, **changes):
        here = {"provider": self._provider, "region": self._region}
        here["endpoint"] = self.network.endpoint
        return node_boot(node_name=name, role=role, **(here | changes))

    async def launch(self, boot):
        plan = replace(
            self._plan,
            name=boot.node_name,
            is_control_plane=boot.role != NodeRole.WORKER,
            user_data=user_data(boot),
        )
        return await settled(self.site.launch, OWNER, self.network, plan)

    async def route(self, *instances):
        await settled(self.site.route_endpoint, OWNER, self.network, instances)

    async def admit(self, boot, pki, token=None):
        """Hand over the join secret, and return the console once the boot has succeeded."""
        (instance,) = [i for i in await self.site.instances(OWNER) if i.name == boot.node_name]
        secret = join_secret(boot, pki, token, instance)
        await settled(self.site.give_secret, OWNER, instance, secret)
        console = await self.final_console(instance)
        assert "fleetgraph: boot finished" in console, console
        return console

    async def final_console(self, instance):
        def ended():
            console = self.cloud.consoles.get(instance.id, "")
            assert any(end in console for end in ("boot finished", "FAILED", "The lab ")), console
            return console

        return await eventually(ended, timeout=400)
