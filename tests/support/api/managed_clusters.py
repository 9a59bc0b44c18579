"""Operations on managed clusters, and one that exists only as a record."""

from entities.events.event import AUDIT
from tests.support.api.operations import CREATE_SECRET, secret_input
from tests.support.waiting import eventually

FIELDS = """
  id displayName recordVersion endpoint clusterUID stale paused deletionProtection expiresAt ownedBy
  markedForDeletion clusterDNSSuffix metadata { name labels }
  status { isReady phase reason checks checkList { name } message { RawMessage } }
  syncStatus { state error }
  cloudResources { type id }
  spec {
    cloudProvider availabilityMode distribution version podCIDR serviceCIDR dnsDomain apiCIDRs
    publicDNSHost taintMasterNodes kloudliteRelease output { jobName }
    registryMirrors { registry endpoints }
    aws {
      region vpc { id publicSubnets { availabilityZone } }
      k3sMasters { instanceType nvidiaGpuEnabled rootVolumeSize rootVolumeType }
    }
    gcp { region gcpProjectID vpc { name } masterNodes { rootVolumeSize rootVolumeType } }
  }
"""
CREATE = f"mutation ($c: ClusterIn!) {{ infra_createCluster(cluster: $c) {{ {FIELDS} }} }}"
UPDATE = f"""mutation ($c: ClusterIn!, $version: Int) {{
  infra_updateCluster(cluster: $c, expectedVersion: $version) {{ {FIELDS} }}
}}"""
GET = f"query ($name: String!) {{ infra_getCluster(name: $name) {{ {FIELDS} }} }}"
RETRY = f"mutation ($name: String!) {{ infra_retryCluster(name: $name) {{ {FIELDS} }} }}"
DELETE = """mutation ($name: String!, $cascade: Boolean, $force: Boolean) {
  infra_deleteCluster(name: $name, cascade: $cascade, force: $force)
}"""
KUBECONFIG = """query ($name: String!) {
  infra_getCluster(name: $name) { adminKubeconfig { value encoding } }
}"""
ORPHANS = """query ($secret: String!, $region: String) {
  infra_listOrphans(secretName: $secret, region: $region) { type id clusterName }
}"""
_CREATE_POOL = """mutation ($cluster: String!, $pool: NodePoolIn!) {
  infra_createNodePool(clusterName: $cluster, pool: $pool) { id }
}"""
BLOCKS = {
    "aws": {
        "region": "eu-west-1",
        "credentials": {"authMechanism": "secret_keys", "secretRef": {"name": "aws"}},
    },
    "gcp": {"region": "europe-west1", "credentialsRef": {"name": "gcp", "namespace": "ignored"}},
}


def change(name="shop", provider="gcp", spec=None, **fields):
    """An input with no more than an update needs."""
    spec = {"cloudProvider": provider, "availabilityMode": "dev"} | (spec or {})
    return {"displayName": name, "metadata": {"name": name}, "spec": spec} | fields


def managed_input(name="shop", provider="gcp", spec=None, block=None, **fields):
    spec = {provider: BLOCKS[provider] | (block or {})} | (spec or {})
    return change(name, provider, spec, **fields)


async def add_gcp_secret(api, gcp, name="gcp"):
    block = {"serviceAccountJSON": gcp.create_key()}
    await api.call(CREATE_SECRET, secret=secret_input(name, "gcp", gcp=block))


async def add_pool(api, cluster, name, count=0, **spec):
    block = {"availabilityZone": "", "machineType": "e2-medium", "poolType": "STANDARD"}
    spec = {"cloudProvider": "gcp", "gcp": block, "minCount": count, "maxCount": count} | spec
    pool = {"displayName": name, "metadata": {"name": name}, "spec": spec}
    await api.call(_CREATE_POOL, cluster=cluster, pool=pool)


async def managed_when(api, condition, name="shop"):
    async def probe():
        cluster = await api.one(GET, name=name)
        assert condition(cluster), cluster["status"]
        return cluster

    return await eventually(probe, timeout=120, interval=0.2)


async def until_gone(api, name="shop"):
    async def probe():
        cluster = (await api.post(GET, name=name)).json()["data"]["infra_getCluster"]
        assert cluster is None, cluster["status"]
        return True

    await eventually(probe, timeout=120, interval=0.2)


def in_phase(phase):
    return lambda cluster: cluster["status"]["phase"] == phase


def is_ready(cluster):
    return cluster["status"]["isReady"]


def says(text):
    return lambda cluster: text in (cluster["status"]["reason"] or "")


async def audited(backend, api, action):
    where = {"action": action, "subjectKind": "Cluster"}
    return await backend.store.records(AUDIT, api.account).all(where)
