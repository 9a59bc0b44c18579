"""A default storage class for a lab cluster, whose volumes are folders on its first machine."""

import asyncio
from contextlib import asynccontextmanager, suppress

from tests.support.lab.processes import CommandFailed

FOLDER = "/var/lib/lab-volumes"
CLASS = "lab"
_PROVISIONER = "lab.test/folders"


@asynccontextmanager
async def providing_volumes(cluster):
    """The class retains its volumes, as careful administrators' classes do."""
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    await cluster.machine.run("mkdir", "-p", FOLDER)
    await cluster.apply(
        {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": CLASS, "annotations": default},
            "provisioner": _PROVISIONER,
            "reclaimPolicy": "Retain",
        }
    )
    providing = asyncio.create_task(_provide(cluster))
    try:
        yield
    finally:
        providing.cancel()
        with suppress(asyncio.CancelledError):
            await providing
        await cluster.kubectl("delete", "storageclass", CLASS)


async def _provide(cluster):
    while True:
        with suppress(CommandFailed):
            found = (await cluster.get_json("pv,pvc", "--all-namespaces"))["items"]
            volumes = {v["metadata"]["name"]: v for v in found if v["kind"] == "PersistentVolume"}
            for each in found:
                name = f"pvc-{each['metadata']['uid']}"
                if each["spec"].get("storageClassName") != CLASS:
                    continue
                if each["kind"] == "PersistentVolume":
                    await _reclaim(cluster, each)
                elif name not in volumes:
                    await cluster.machine.run("mkdir", "-p", f"{FOLDER}/{name}")
                    await cluster.apply(_volume(name, each, cluster.machine.name))
        await asyncio.sleep(2)


async def _reclaim(cluster, volume):
    state = (volume["status"]["phase"], volume["spec"]["persistentVolumeReclaimPolicy"])
    if state == ("Released", "Delete"):
        await cluster.machine.run("rm", "-rf", volume["spec"]["local"]["path"])
        await cluster.kubectl("delete", "pv", volume["metadata"]["name"])


def _volume(name, claim, node):
    on_node = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {
            "name": name,
            "annotations": {"pv.kubernetes.io/provisioned-by": _PROVISIONER},
        },
        "spec": {
            "accessModes": claim["spec"]["accessModes"],
            "capacity": claim["spec"]["resources"]["requests"],
            "claimRef": {key: claim["metadata"][key] for key in ("name", "namespace", "uid")},
            "local": {"path": f"{FOLDER}/{name}"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
            "persistentVolumeReclaimPolicy": "Retain",
            "storageClassName": CLASS,
        },
    }
