"""Operations on clusters' backups."""

from tests.support.api.waits import wait

FIELDS = """{
  id metadata { name } clusterId clusterUID reason state message takenAt kubernetesVersion
  etcdVersion etcdRevision objectCount sizeBytes storedBytes clusterDeletedAt expiresAt
  status { checks }
}"""
BACK_UP = f"mutation ($name: String!) {{ infra_backUpCluster(name: $name) {FIELDS} }}"
GET = f"query ($name: String!) {{ infra_getClusterBackup(name: $name) {FIELDS} }}"
LIST = f"""query ($name: String, $search: SearchClusterBackups) {{
  infra_listClusterBackups(clusterName: $name, search: $search, first: 50) {{
    edges {{ node {FIELDS} }}
  }}
}}"""
PURGE = """mutation ($name: String!, $id: ID) {
  infra_purgeClusterBackups(clusterName: $name, clusterId: $id)
}"""
_STATUS = """query ($name: String!) { infra_getCluster(name: $name) { status { backups {
  offBecause lastGoodId lastGoodAt lastProvenAt nextAt problem
} } } }"""


async def backed_up(api, cluster):
    """A new backup, once it has ended in any way."""
    name = (await api.one(BACK_UP, name=cluster))["metadata"]["name"]
    while (await wait(api, "ClusterBackup", name, seconds=20))["outcome"] == "TIMED_OUT":
        pass
    return await api.one(GET, name=name)


async def backup_status(api, cluster):
    return (await api.one(_STATUS, name=cluster))["status"]["backups"] or {}
