"""Kubeconfigs for the proxy."""

import json

ISSUE = """mutation ($k: KubeconfigIn!) { infra_issueKubeconfig(kubeconfig: $k) {
  id displayName clusterNames creationTime expiresAt text skipped { clusterName reason } } }"""
LIST = """query ($s: SearchKubeconfigs) { infra_listKubeconfigs(search: $s) {
  totalCount edges { node { id clusterNames firstUsedAt createdBy { userId } } } } }"""
REVOKE = "mutation ($id: ID!) { infra_revokeKubeconfig(id: $id) }"


async def issue(api, *clusters, **fields):
    return await api.one(ISSUE, k={"clusterNames": list(clusters) or None, **fields})


def secret_of(issued):
    return json.loads(issued["text"])["users"][0]["user"]["token"]
