"""Kubernetes objects for tests, and a way to store them as the mirror would."""

from uuid import uuid4

from adapters.mongo.connection.client import settled
from entities.clusters.cluster import CLUSTERS
from entities.kubernetes.masking import Masking
from entities.mirror.descriptor import Source
from entities.mirror.mirrored import SOURCES
from entities.mirror.observation import Observation
from entities.mirror_rules.keeping import Keeping
from entities.mirror_rules.resource import RESOURCES
from entities.mirror_rules.resource_mirror import RESOURCE_MIRRORS, ResourceMirror
from entities.records.status import Check, CheckState
from services.records.records import envelope_in
from tests.support.secret_samples import installed_release, tls_certificate

WIDGETS = "widgets.example.com"
_WIDGET_SOURCE = Source("example.com/v1", "widgets", "Widget", "resources", WIDGETS)


def manifest(kind, name, spec, namespace=None, api_version="v1", **metadata):
    named = {"name": name, **metadata} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": named, "spec": spec}


def volume(name, storage_class="manual", source=None, **metadata):
    spec = {
        "capacity": {"storage": "5Gi"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": storage_class,
    }
    source = source or {"hostPath": {"path": f"/srv/{name}"}}
    return manifest("PersistentVolume", name, spec | source, **metadata)


def claim(name, namespace="default", storage_class="manual", volume_name=None, **metadata):
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
        "storageClassName": storage_class,
        "volumeName": volume_name,
    }
    return manifest("PersistentVolumeClaim", name, spec, namespace, **metadata)


def pod(name, namespace="default", node=None, env=(), **metadata):
    spec = {"nodeName": node, "containers": [{"name": "main", "image": "none:1", "env": list(env)}]}
    return manifest("Pod", name, spec, namespace, **metadata)


def attachment(name, volume_name, node):
    spec = {
        "attacher": "csi.test",
        "nodeName": node,
        "source": {"persistentVolumeName": volume_name},
    }
    return manifest("VolumeAttachment", name, spec, api_version="storage.k8s.io/v1")


def ingress(name, namespace="default", service="web", host=None, **metadata):
    backend = {"service": {"name": service, "port": {"number": 80}}}
    paths = [{"path": "/", "pathType": "Prefix", "backend": backend}]
    spec = {"rules": [{"host": host, "http": {"paths": paths}}]}
    return manifest("Ingress", name, spec, namespace, "networking.k8s.io/v1", **metadata)


def storage_class(name, **fields):
    named = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}}
    return named | {"provisioner": "csi.test", **fields}


def warning(name, about, **fields):
    """`about` is an object, or its manifest."""
    named = {key: about["metadata"].get(key) for key in ("name", "namespace", "uid")}
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": name, "namespace": named["namespace"] or "default"},
        "involvedObject": {"kind": about["kind"], **named},
        "type": "Warning",
        "reason": "BackOff",
        "message": "Back-off restarting failed container",
        **fields,
    }


def workload(kind, name, namespace="default", image="none:1", pod_spec=None, **spec):
    labels = {"app": name, "kind": kind}
    pod_spec = {"containers": [{"name": "main", "image": image}]} | (pod_spec or {})
    template = {"metadata": {"labels": labels}, "spec": pod_spec}
    if not kind.endswith("Job"):
        usual = {"selector": {"matchLabels": labels}, "template": template}
        return manifest(kind, name, usual | spec, namespace, "apps/v1")
    job = {"template": template | {"spec": {"restartPolicy": "Never"} | pod_spec}}
    usual = job if kind == "Job" else {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job}}
    return manifest(kind, name, usual | spec, namespace, "batch/v1")


def widget(name, namespace="default", **metadata):
    """Of `WIDGETS`, the resource that stands for those of mirror rules."""
    return manifest("Widget", name, {"colour": name}, namespace, "example.com/v1", **metadata)


def one_of_each_kind(name):
    return [
        manifest("Namespace", name, {}),
        volume(name),
        claim(name, name, volume_name=name),
        attachment(name, name, name),
        manifest("Node", name, {}),
        pod(name, name, node=name),
        manifest("Service", name, {"ports": [{"port": 80}]}, name),
        ingress(name, name, service=name),
        storage_class(name),
        workload("Deployment", name, name),
        installed_release(name, name),
        tls_certificate(name, name),
        warning(name, pod(name, name)),
        widget(name, name),
    ]


async def seed(backend, account, cluster_name, *objects):
    cluster = await backend.store.records(CLUSTERS, account).get({"metadata.name": cluster_name})
    objects = [
        await _as_kept(backend, cluster, it) if it["kind"] == "Widget" else it for it in objects
    ]
    for kind, source in (*SOURCES, (RESOURCES, _WIDGET_SOURCE)):
        records = [
            Observation.of(
                kind, each | {"metadata": {"uid": str(uuid4())} | each["metadata"]}, source=source
            ).record(cluster, None)
            for each in objects
            if each["kind"] == source.kind
        ]
        await backend.store.records(kind, account).replace(records)


async def _as_kept(backend, cluster, made):
    mirrors = backend.store.records(RESOURCE_MIRRORS, cluster.account_name)
    if not (mirror := await mirrors.get({"clusterName": cluster.metadata.name})):
        said = {"resource": WIDGETS, "state": "MIRRORED", "fields": ["spec"], "rules": ["sample"]}
        await mirrors.insert(mirror := ResourceMirror(**envelope_in(cluster, WIDGETS), **said))
    shared = {"resource": WIDGETS, "isForViewers": True, "mirrorId": mirror.id, "readAs": "v1"}
    return Keeping(["spec"], (), Masking()).of(made) | shared | {"kind": "Widget"}


async def mirror_pods_as_of(backend, account, cluster_name, time):
    """Has the cluster's record say that it last answered then."""
    passed = Check(status=True, state=CheckState.PASSED, generation=1).document()
    seen = {"lastOnlineAt": time, "status.checks.pods": passed}
    await backend.store.records(CLUSTERS, account).set({"metadata.name": cluster_name}, seen)


async def dump(backend, account=None):
    """Every stored document, or those of one account, by collection."""
    database, where = backend.store.database, {"accountName": account} if account else {}
    names = await database.list_collection_names()
    stored = {name: [] for name in names if not name.startswith("system.")}

    def documents_in(name):
        wrapped = {"_id": 0, "collection": {"$literal": name}, "document": "$$ROOT"}
        return [{"$match": where}, {"$sort": {"_id": 1}}, {"$project": wrapped}]

    first, *others = stored
    unions = [{"$unionWith": {"coll": name, "pipeline": documents_in(name)}} for name in others]
    cursor = await settled(database[first].aggregate(documents_in(first) + unions))
    for each in await cursor.to_list(None):
        stored[each["collection"]].append(each["document"])
    return stored
