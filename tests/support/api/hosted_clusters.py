"""Operations on hosted clusters, and the real `kubectl` to hold them against."""

import asyncio
import os
import subprocess
from contextlib import suppress

import psutil

from adapters.toolchain import locate
from tests.support.api import kubeconfigs
from tests.support.api.managed_clusters import DELETE
from tests.support.components.programs import KUBECTL
from tests.support.waiting import eventually

_COMPONENT = "{ replicas image }"
FIELDS = f"""{{
  id recordVersion endpoint kubernetesVersion clusterUID paused markedForDeletion
  syncStatus {{ state }}
  status {{
    isReady phase reason checks checkList {{ name }}
    hosted {{ endpoint ports {{ name port }} namespace certificatesExpireAt }}
  }}
  spec {{
    availabilityMode distribution version podCIDR serviceCIDR dnsDomain apiCIDRs
    hosted {{
      hostCluster etcd {{ replicas image storageClassName storageSize }} apiServer {_COMPONENT}
      controllerManager {_COMPONENT} scheduler {_COMPONENT} access {{ type address port }}
    }}
  }}
}}"""
CREATE = f"mutation ($c: ClusterIn!) {{ infra_createCluster(cluster: $c) {FIELDS} }}"
UPDATE = f"mutation ($c: ClusterIn!) {{ infra_updateCluster(cluster: $c) {FIELDS} }}"
GET = f"query ($name: String!) {{ infra_getCluster(name: $name) {FIELDS} }}"
LIST = "{ infra_listClusters(pagination: {}) { edges { node { metadata { name } } } } }"


def hosted_input(name="ci", spec=None, hosted=None, labels=None, **fields):
    spec = {"cloudProvider": "hosted", "hosted": hosted} | (spec or {})
    metadata = {"name": name, "labels": labels}
    return {"displayName": name, "metadata": metadata, "spec": spec} | fields


def is_ready(cluster):
    return cluster["status"]["isReady"] and cluster["syncStatus"]["state"] == "UPDATED_AT_AGENT"


def ports_of(cluster):
    return {each["name"]: each["port"] for each in cluster["status"]["hosted"]["ports"]}


async def names(api):
    return [each["metadata"]["name"] for each in await api.nodes(LIST)]


async def hosted_when(api, name, condition, timeout=240):
    async def probe():
        cluster = await api.one(GET, name=name)
        assert condition(cluster), cluster["status"]
        return cluster

    return await eventually(probe, timeout)


async def is_gone(api, name):
    async def probe():
        return name not in await names(api)

    await eventually(probe, 120)


async def forget_all(api):
    for name in reversed(await names(api)):
        await api.call(DELETE, name=name, force=True)


def processes_in(directory):
    """By name, the live processes whose working directory lies there, watchers aside."""
    found = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd().startswith(str(directory)) and process.name() != "sh":
                found[process.name()] = process
    return found


class Kubectl:
    def __init__(self, kubeconfig):
        self.kubeconfig = kubeconfig

    @classmethod
    async def of(cls, api, name, directory):
        path = directory / f"{name}.kubeconfig"
        path.write_text(await kubeconfigs.direct(api, name))
        return cls(path)

    async def __call__(self, *args):
        done = await asyncio.to_thread(
            subprocess.run,
            [await locate(KUBECTL), f"--kubeconfig={self.kubeconfig}", *args],
            env={"PATH": os.defpath, "HOME": str(self.kubeconfig.parent)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout
