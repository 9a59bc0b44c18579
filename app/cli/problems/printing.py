"""What `status` prints."""

from app.cli.client.api import ApiClient, Json
from app.cli.client.formats import as_json
from app.cli.client.terminal import emit, note, say, table
from app.cli.exit_codes import ExitCode
from app.cli.kinds.columns import age, plain
from app.cli.kinds.registry import KINDS

_STATUS = """query ($cluster: String, $namespace: String) {
  infra_fleetSummary(limit: 1000) {
    unhealthy(clusterName: $cluster, namespace: $namespace) {
      total
      items {
        id: recordId kind objectKind name namespace clusterName
        category reason since failingPods podName stale
      }
      unseenClusters
      unseen { clusterName cause resources reason }
    }
    warnings(clusterName: $cluster) { total items { clusterName category at message } }
  }
}"""
_HEADERS = ["CLUSTER", "NAMESPACE", "NAME", "PROBLEM", "FOR", "CAUSE"]
_NAMES = {kind.type: kind.name for kind in KINDS}


def print_status(
    api: ApiClient, cluster: str | None, namespace: str | None, *, is_json: bool
) -> ExitCode:
    summary = api.one(_STATUS, cluster=cluster, namespace=namespace)
    found = summary["unhealthy"]
    warnings = {"total": 0, "items": []} if namespace else summary["warnings"]
    if is_json:
        emit(as_json(found | {"warnings": warnings}))
    else:
        say("\n\n".join([*_problems(found), *_unseen(found)]))
        _warn(warnings)
    if found["total"]:
        return ExitCode.PROBLEMS
    return ExitCode.UNSEEN if found["unseenClusters"] else ExitCode.SUCCESS


def _problems(found: Json) -> list[str]:
    if not found["total"]:
        return ["No problem is known." if found["unseenClusters"] else "Nothing is wrong."]
    rows = table([_HEADERS, *map(_row, found["items"])])
    return [rows, *_rest(found["total"] - len(found["items"]))]


def _row(item: Json) -> list[str]:
    kind = item["objectKind"] if item["kind"] == "Workload" else item["kind"]
    return [
        plain(item["clusterName"]),
        plain(item["namespace"]),
        f"{_NAMES.get(kind, kind.lower())}/{item['name']}",
        item["category"],
        age(item["since"]),
        ("(last known) " if item["stale"] else "") + " ".join(item["reason"].split()),
    ]


def _unseen(found: Json) -> list[str]:
    if not found["unseenClusters"]:
        return []
    rows = table([[each["clusterName"], each["reason"]] for each in found["unseen"]], indent="  ")
    shown = {each["clusterName"] for each in found["unseen"]}
    heading = "Not seen (`fleetgraph describe cluster/NAME` says why):"
    return [f"{heading}\n{rows}", *_rest(found["unseenClusters"] - len(shown))]


def _warn(warnings: Json) -> None:
    """On standard error, since they are not part of the verdict."""
    if warnings["total"]:
        rows = table([[it["clusterName"], it["message"]] for it in warnings["items"]], indent="  ")
        note("\n".join(["\nWarnings:", rows, *_rest(warnings["total"] - len(warnings["items"]))]))


def _rest(count: int) -> list[str]:
    return [f"And {count:,} more. Narrow it with --cluster or --namespace."] if count else []
