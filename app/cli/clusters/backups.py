"""Taking a cluster's backup, and purging those of a deleted one."""

from app.cli.client.api import ApiClient
from app.cli.client.terminal import note, one_line, say
from app.cli.kinds.own import BACKUP
from app.cli.records.targets import Target
from app.cli.records.waiting import Deadline, wait_for

_BACK_UP = "mutation ($name: String!) { infra_backUpCluster(name: $name) { metadata { name } } }"
_RESULT = "query ($name: String!) { infra_getClusterBackup(name: $name) { id state message } }"
_PURGE = """mutation ($name: String!, $id: ID) {
  infra_purgeClusterBackups(clusterName: $name, clusterId: $id)
}"""


def back_up(api: ApiClient, cluster: str, deadline: Deadline | None) -> None:
    target = Target(BACKUP, api.one(_BACK_UP, name=cluster)["metadata"]["name"])
    say(f"{target} requested")
    if deadline is None:
        return
    wait_for(api, [target], "READY", deadline, quiet=True)
    backup = api.one(_RESULT, name=target.name)
    say(f"{target} {backup['state'].lower()}, with the id {backup['id']}")
    if backup["message"]:
        note(one_line(f"Warning: {backup['message']}"))


def purge(api: ApiClient, cluster: str, cluster_id: str | None) -> None:
    count = api.one(_PURGE, name=cluster, id=cluster_id)
    say(f"{count} backup{'s' * (count != 1)} of the deleted cluster/{cluster} purged")
