"""A managed cluster in the cloud lab, driven as a user would: by GraphQL and kubectl."""

import json

import pytest

from adapters.gcp.resources.machines import JOIN_SECRET_KEY
from tests.support.api import kubeconfigs, node_pools
from tests.support.api.managed_clusters import (
    CREATE,
    DELETE,
    add_gcp_secret,
    managed_input,
)
from tests.support.api.operations import CREATE_SECRET, secret_input
from tests.support.components.programs import KUBERNETES_VERSION
from tests.support.lab.processes import tail
from tests.support.waiting import eventually

NAME = "prod"
_STATE = """{
  clusters: infra_listClusters(pagination: {}) { edges { node {
    metadata { name } status { isReady phase reason checks }
  } } }
  machines: infra_listMachines(pagination: {}) { edges { node {
    metadata { name } phase instanceId poolName joinedAt status { isReady checks }
  } } }
}"""
_POOLS = """query ($cluster: String!) {
  infra_listNodePools(clusterName: $cluster, pagination: {}) { edges { node {
    metadata { name } status { checks }
  } } }
}"""
_PROFILE = '{ infra_getProviderSecret(name: "aws") { aws { cfParamInstanceProfileName } } }'


class LabCluster:
    """One managed cluster, with the rights of the shipped stack and role and no others."""

    def __init__(self, lab, server, api):
        self.lab, self.server, self.api = lab, server, api
        self.clouds = {"aws": lab.aws, "gcp": lab.gcp}

    async def add_secrets(self):
        user = await self.lab.aws.create_stack_user()
        keys = {"accessKey": user.access_key, "secretKey": user.secret_key}
        block = {"authMechanism": "secret_keys", "authSecretKeys": keys}
        await self.api.call(CREATE_SECRET, secret=secret_input("aws", aws=block))
        profile = (await self.api.one(_PROFILE))["aws"]["cfParamInstanceProfileName"]
        await self.lab.aws.create_instance_profile(profile)
        await add_gcp_secret(self.api, self.lab.gcp)

    async def create(self, provider, mode="dev", version=KUBERNETES_VERSION):
        pods = self.lab.lab.network.pod_cidr
        spec = {"distribution": "kubeadm", "availabilityMode": mode, "podCIDR": pods}
        spec["version"] = version
        await self.api.call(CREATE, c=managed_input(NAME, provider, spec))
        await self.until("the cluster is ready", self.is_ready, timeout=600)
        self.kubeconfig = await kubeconfigs.direct(self.api, NAME)

    async def add_pool(self, name, provider, least, **spec):
        block = node_pools.on_gcp() if provider == "gcp" else node_pools.on_demand(gpu=False)
        pool = node_pools.pool_input(name, least, 2, **{provider: block}, **spec)
        await self.api.call(node_pools.CREATE, cluster=NAME, pool=pool)

    async def delete(self):
        async def is_gone():
            return not any((await self.records()).values())

        await self.api.call(DELETE, name=NAME, cascade=True)
        await self.until("the records are gone", is_gone)

    async def records(self):
        found = await self.api.call(_STATE)
        return {kind: [edge["node"] for edge in page["edges"]] for kind, page in found.items()}

    async def is_ready(self):
        (cluster,) = (await self.records())["clusters"]
        return cluster["status"]["isReady"]

    async def pool_is_ready(self, name):
        return (await self.api.one(node_pools.GET, cluster=NAME, name=name))["status"]["isReady"]

    async def machines(self, pool=None):
        """Those of a pool or of the control plane, by name."""
        found = (await self.records())["machines"]
        return {each["metadata"]["name"]: each for each in found if each["poolName"] == pool}

    async def kubectl(self, *args, **options):
        return await self.lab.kubectl(self.kubeconfig, *args, **options)

    async def items(self, *args):
        listing = await self.kubectl("get", *args, "--output=json", "--request-timeout=20s")
        return json.loads(listing)["items"]

    async def nodes(self):
        """Whether each is ready, by name."""
        return {each["metadata"]["name"]: _is_ready(each) for each in await self.items("nodes")}

    async def deploy(self, pool):
        """A Deployment of one pod that only this pool can run."""
        pod = {
            "nodeSelector": {"fleetgraph.io/pool": pool},
            "terminationGracePeriodSeconds": 0,
            "containers": [{"name": "main", "image": self.lab.image, "command": ["sleep", "inf"]}],
        }
        labels = {"app": pool}
        template = {"metadata": {"labels": labels}, "spec": pod}
        manifest = {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": pool},
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        }
        await self.kubectl("create", "--filename=-", stdin=json.dumps(manifest))

    async def host_of(self, pool, other_than=None):
        """The name and record of the pool's only machine, once the Deployment's pod runs there."""

        async def probe():
            machines = await self.machines(pool)
            assert [each["phase"] for each in machines.values()] == ["Running"]
            assert other_than not in machines
            pods = await self.items("pods", f"--selector=app={pool}")
            hosts = [each["spec"]["nodeName"] for each in pods if _is_ready(each)]
            assert hosts == list(machines), [each["status"] for each in pods]
            return machines.popitem()

        return await self.until(f"a pod runs in the pool {pool}", probe)

    async def join_credentials(self):
        in_aws = [each for each in self.lab.aws.leftovers() if each.startswith("parameter ")]
        in_gcp = [
            machine.name
            for machine in self.lab.gcp.instances()
            for item in self.lab.gcp.instance(machine.id)["metadata"]["items"]
            if item["key"] == JOIN_SECRET_KEY
        ]
        of_type = "--field-selector=type=bootstrap.kubernetes.io/token"
        tokens = await self.items("secrets", "--all-namespaces", of_type)
        return in_aws + in_gcp + [each["metadata"]["name"] for each in tokens]

    async def until(self, what, probe, timeout=300):
        """Like `eventually`, but it ends at a failure that waiting cannot cure, and explains."""

        async def unless_failed():
            records = await self.records()
            phases = [each["status"]["phase"] for each in records["clusters"]]
            phases += [each["phase"] for each in records["machines"]]
            consoles = "".join(self._consoles().values())
            if "Failed" in phases or "fleetgraph: FAILED" in consoles or "The lab " in consoles:
                raise RuntimeError("something has failed for good")
            return await probe()

        try:
            return await eventually(unless_failed, timeout, interval=1)
        except (AssertionError, RuntimeError) as error:
            pytest.fail(f"Waiting until {what}: {error}\n{await self.diagnosis()}")

    async def diagnosis(self):
        everything = await self.records()
        if everything["clusters"]:
            everything["pools"] = await self.api.nodes(_POOLS, cluster=NAME)
        lines = [
            f"{kind} {each['metadata']['name']} {each.get('phase', '')}: {_open_checks(each)}"
            for kind, records in everything.items()
            for each in records
        ]
        lines += [f"--- {name}\n{tail(text, 12)}" for name, text in self._consoles().items()]
        output = self.server.output.replace(self.server.token, "[token]")
        return "\n".join([*lines, f"--- server\n{tail(output)}"])

    def _consoles(self):
        return {
            each.name: cloud.consoles.get(each.id, "")
            for cloud in self.clouds.values()
            for each in cloud.instances()
        }


def _is_ready(subject):
    conditions = subject["status"].get("conditions", [])
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def _open_checks(record):
    checks = record["status"]["checks"] or {}
    return {
        name: check.get("error") or check.get("message")
        for name, check in checks.items()
        if not check["status"]
    }
