"""Cloud keys, and the secrets of the clusters that the server builds."""

import json
from base64 import b64decode
from types import SimpleNamespace
from urllib.parse import urlsplit

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.built_clusters.pki import ClusterPki
from entities.clusters.kinds import CLUSTER_LEAVES, CLUSTER_PKI
from entities.machines.machine import MACHINES
from services.cluster_backups.storage import BackupStorage
from tests.support.api import hosted_clusters, kubeconfigs
from tests.support.api import managed_clusters as managed
from tests.support.api.operations import CREATE_SECRET, secret_input
from tests.support.api.sample_records import MANAGED, NAME
from tests.support.cluster_backups import stored_backup
from tests.support.simulated_nodes.control_plane import managed_plane
from tests.support.waiting import eventually
from tests.system.chaos.markers.peers import ECHOING_PROJECT
from tests.system.chaos.patient_api import PATIENCE

_CHECK = (
    "query ($name: String!) { infra_check%sAccess(cloudproviderName: $name) { result reason } }"
)
_PROFILE = '{ infra_getProviderSecret(name: "%s") { aws { cfParamInstanceProfileName } } }'


async def _add_gcp_key(environment, name, project, **fields):
    key = environment.gcp.create_key(project, **fields)
    environment.markers.add_private_keys("GCP key", json.loads(key)["private_key"])
    secret = secret_input(name, "gcp", gcp={"serviceAccountJSON": key})
    await environment.admin.call(CREATE_SECRET, secret=secret)


async def _add_aws_key(environment, name, user, secret_key=None):
    secret_key = environment.markers.add(f"AWS key {name}", secret_key or user.secret_key)
    keys = {"accessKey": user.access_key, "secretKey": secret_key}
    aws = {"authMechanism": "secret_keys", "authSecretKeys": keys}
    await environment.admin.call(CREATE_SECRET, secret=secret_input(name, aws=aws))
    return await environment.admin.one(_CHECK % "Aws", name=name)


async def aws_keys(environment):
    user = await environment.aws.create_stack_user()
    assert (await _add_aws_key(environment, NAME, user))["result"]
    wrong = environment.markers.new("wrong AWS key")
    assert not (await _add_aws_key(environment, "wrong", user, wrong))["result"]


async def gcp_key(environment):
    await _add_gcp_key(
        environment, "echoed", "demo-project", token_uri=f"{environment.echo_url}/400/token"
    )
    assert "you sent" in (await environment.admin.one(_CHECK % "Gcp", name="echoed"))["reason"]


async def echoing_gcp(environment):
    await _add_gcp_key(environment, "gcp", ECHOING_PROJECT)
    await environment.admin.call(managed.CREATE, c=managed.managed_input(MANAGED))
    await managed.add_pool(environment.admin, MANAGED, NAME)

    async def has_told_of_it():
        machines = await environment.admin.nodes(
            "{ infra_listMachines { edges { node { status { checks } } } } }"
        )
        return environment.gcp.has_echoed and "Compute Engine refused" in json.dumps(machines)

    await eventually(has_told_of_it, PATIENCE, 0.5)


async def hosted_cluster(environment):
    hosted = {"hostCluster": NAME, "access": {"address": environment.new_address()}}
    await environment.admin.call(
        hosted_clusters.CREATE, c=hosted_clusters.hosted_input(hosted=hosted)
    )
    await _until_sealed(environment, CLUSTER_LEAVES.collection, CLUSTER_LEAVES.path)


async def aws_cluster(environment):
    """As far as the join secret of its first machine."""
    await _add_aws_key(environment, "builder", await environment.aws.create_stack_user())
    aws = (await environment.admin.one(_PROFILE % "builder"))["aws"]
    await environment.aws.create_instance_profile(aws["cfParamInstanceProfileName"])
    block = {"credentials": {"authMechanism": "secret_keys", "secretRef": {"name": "builder"}}}
    await environment.admin.call(managed.CREATE, c=managed.managed_input("aws", "aws", block=block))
    await eventually(lambda: "PutParameter" in environment.aws.faults.calls, PATIENCE)


async def joining_worker(environment):
    """A real API server stands for the first machine, so that a worker is given a token."""
    await _add_gcp_key(environment, "sound", "demo-project")
    wanted = managed.managed_input("founded", block={"credentialsRef": {"name": "sound"}})
    await environment.admin.call(managed.CREATE, c=wanted)
    given = {"clusterName": "founded", "secretGivenAt": {"$ne": None}}
    founder = await eventually(
        lambda: environment.database[MACHINES.collection].find_one(given), PATIENCE
    )
    cluster = await environment.database[CLUSTER_PKI.collection].find_one(
        {"metadata.name": "founded"}
    )
    pki = ClusterPki.model_validate_json(environment.evidence.opened(CLUSTER_PKI, cluster))
    plane = managed_plane(
        environment.directory / "founded", urlsplit(cluster["endpoint"]).hostname, pki
    )
    await environment.stack.enter_async_context(plane)
    labels = {"node-role.kubernetes.io/control-plane": ""}
    node = {
        "apiVersion": "v1",
        "kind": "Node",
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    }
    await plane.apply(node | {"metadata": {"name": founder["metadata"]["name"], "labels": labels}})
    await managed.add_pool(environment.admin, "founded", "workers", count=1)
    await _until_sealed(environment, MACHINES.collection, "sealed")
    user = json.loads(await kubeconfigs.direct(environment.admin, "founded"))["users"][0]["user"]
    environment.markers.add_private_keys(
        "admin's kubeconfig", b64decode(user["client-key-data"]).decode()
    )


async def cluster_backup(environment):
    """Stored as its reconciler would, which needs a cluster whose etcd the server can reach."""
    store = Store(environment.database)
    keys = KeyRing.load(environment.server.data_dir / "key-ring.json")
    parts = SimpleNamespace(
        store=store, keys=keys, backup_storage=BackupStorage(store, keys, None, 2**20)
    )
    await stored_backup(parts, "default", environment.markers.new("etcd's snapshot").encode())


async def _until_sealed(environment, collection, path):
    async def is_sealed():
        records = await environment.database[collection].find().to_list(None)
        assert any(each.get(path) for each in records), [each["status"] for each in records]
        return True

    await eventually(is_sealed, PATIENCE, 0.5)


PLANTERS = (aws_keys, gcp_key, hosted_cluster, cluster_backup)
SLOW_PLANTERS = (echoing_gcp, aws_cluster, joining_worker)
