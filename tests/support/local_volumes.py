"""Volumes as the default storage class makes them, and their claims."""

HOSTNAME = "kubernetes.io/hostname"


def affinity(key, *values, operator="In", part="matchExpressions"):
    test = {"key": key, "operator": operator} | ({"values": list(values)} if values else {})
    return {"required": {"nodeSelectorTerms": [{part: [test]}]}}


def volume(name, node, **spec):
    """Reserved for the claim of the same name. A field that is given as None is left out."""
    usual = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Mi"},
        "claimRef": {"namespace": "default", "name": name},
        "hostPath": {"path": f"/var/lib/local-path/{name}", "type": "DirectoryOrCreate"},
        "nodeAffinity": affinity(HOSTNAME, node),
        "persistentVolumeReclaimPolicy": "Delete",
        "storageClassName": "local-path",
    }
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {
            "name": name,
            "annotations": {"pv.kubernetes.io/provisioned-by": "rancher.io/local-path"},
        },
        "spec": {key: value for key, value in (usual | spec).items() if value is not None},
    }


def claim(name):
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Mi"}},
            "storageClassName": "local-path",
            "volumeName": name,
        },
    }
