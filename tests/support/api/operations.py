"""Operations that many tests need on the way to what they test."""

import json

from tests.support.waiting import eventually

CREATE_CLUSTER = """mutation ($cluster: BYOKClusterIn!) {
  infra_createBYOKCluster(cluster: $cluster) { id recordVersion }
}"""
DELETE_CLUSTER = "mutation ($name: String!) { infra_deleteBYOKCluster(name: $name) }"
DELETE_WITH_CONTENTS = """mutation ($name: String!) {
  infra_deleteBYOKCluster(name: $name, cascade: true)
}"""
GET_CLUSTER = """query ($name: String!) { infra_getBYOKCluster(name: $name) {
  id displayName recordVersion updateTime stale lastOnlineAt clusterUID kubernetesVersion endpoint
  metadata { labels annotations generation }
  status { isReady checks checkList { name } lastReadyGeneration }
  syncStatus { action state error recordVersion }
} }"""
CREATE_SECRET = """mutation ($secret: CloudProviderSecretIn!) {
  infra_createProviderSecret(secret: $secret) { id }
}"""
CREATE_DOMAIN = """mutation ($entry: DomainEntryIn!) {
  infra_createDomainEntry(domainEntry: $entry) { domainName }
}"""


def cluster_input(name, labels=None, **fields):
    metadata = {"name": name, "labels": labels}
    return {"displayName": name, "metadata": metadata, "visibility": {"mode": "private"}} | fields


def secret_input(name, provider="aws", **fields):
    return {"displayName": name, "metadata": {"name": name}, "cloudProviderName": provider} | fields


def domain_input(name, cluster):
    return {"displayName": "A site", "domainName": name, "clusterName": cluster}


async def create_cluster(api, name, **fields):
    return await api.one(CREATE_CLUSTER, cluster=cluster_input(name, **fields))


async def cluster_when(api, name, condition, timeout=60):
    async def probe():
        cluster = await api.one(GET_CLUSTER, name=name)
        assert condition(cluster), cluster
        return cluster

    return await eventually(probe, timeout)


def is_synced(record):
    return record["syncStatus"]["state"] == "UPDATED_AT_AGENT"


async def attach(api, name, kubeconfig, **fields):
    await create_cluster(api, name, kubeconfig=kubeconfig, **fields)
    return await cluster_when(api, name, is_synced)


async def detach_all(api):
    everything = """{ infra_listBYOKClusters(
      pagination: {}, search: {allClusters: {matchType: exact, exact: true}}
    ) { edges { node { metadata { name } } } } }"""
    for cluster in await api.nodes(everything):
        await api.call(DELETE_WITH_CONTENTS, name=cluster["metadata"]["name"])


def kubeconfig_for(server, token="a-token", **cluster):
    return json.dumps(
        {
            "current-context": "only",
            "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
            "clusters": [{"name": "only", "cluster": {"server": server, **cluster}}],
            "users": [{"name": "only", "user": {"token": token}}],
        }
    )
