"""Kubeconfigs for the proxy."""

import json
from base64 import b64decode

from tests.support.api.operations import create_cluster, kubeconfig_for

ISSUE = """mutation ($k: KubeconfigIn!) { infra_issueKubeconfig(kubeconfig: $k) {
  id: recordId displayName clusterNames creationTime expiresAt text
  skipped { clusterName reason } } }"""
LIST = """query ($s: SearchKubeconfigs) { infra_listKubeconfigs(search: $s) {
  totalCount edges { node { id clusterNames firstUsedAt createdBy { userId } } } } }"""
DIRECT = "mutation ($name: String!) { infra_issueDirectKubeconfig(clusterName: $name) { value } }"
REVOKE = "mutation ($id: ID!) { infra_revokeKubeconfig(id: $id) }"


async def attach(api, *names):
    """Clusters that have credentials. Nothing listens on port 1."""
    for name in names:
        await create_cluster(api, name, kubeconfig=kubeconfig_for("https://127.0.0.1:1", "unused"))


async def issue(api, *clusters, **fields):
    return await api.one(ISSUE, k={"clusterNames": list(clusters) or None, **fields})


def secret_of(issued):
    return json.loads(issued["text"])["users"][0]["user"]["token"]


async def direct(api, cluster):
    """The text of a kubeconfig for a built cluster's own API server."""
    return b64decode((await api.one(DIRECT, name=cluster))["value"]).decode()
