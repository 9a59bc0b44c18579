"""What `versions` and `cluster plan-upgrade` print."""

from collections.abc import Iterator

from app.cli.client.api import ApiClient, Json
from app.cli.client.formats import as_json
from app.cli.client.lists import print_list
from app.cli.client.terminal import emit, say, table
from app.cli.exit_codes import ExitCode
from app.cli.kinds.columns import day, plain
from app.cli.options import Format

_VERSIONS = """{
  infra_listKubernetesVersions {
    series endOfLife isDefault
    components {
      release k3s processRelease etcd coredns pause kubeadmApiVersion kubeadmGates
      etcdFirst k3sFirst
    }
    removedApis { apiVersion kinds replacement }
    notes
  }
}"""
_PLAN = """query ($name: String!, $version: String) {
  infra_planClusterUpgrade(name: $name, version: $version) {
    clusterName fromVersion toVersion refusal hasObstacles
    removedApis { apiVersion resource removedIn replacement release objectName }
    versionSkew { nodeName kubeletVersion message }
    blockingBudgets { namespace name message }
    localVolumes { name claim machineName }
    machines { name poolName version reasons }
    notes
    unchecked { part reason }
  }
}"""
_COMPONENTS = {
    "KUBEADM": "release",
    "K3S": "k3s",
    "PROCESSES": "processRelease",
    "ETCD": "etcd",
    "COREDNS": "coredns",
}
_SECTIONS = {
    "removedApis": (
        "Removed APIs (those without a release were requested from the API server)",
        {
            "API-VERSION": "apiVersion",
            "RESOURCE": "resource",
            "REMOVED-IN": "removedIn",
            "USE": "replacement",
            "RELEASE": "release",
            "OBJECT": "objectName",
        },
    ),
    "versionSkew": (
        "Version skew",
        {"NODE": "nodeName", "KUBELET": "kubeletVersion", "PROBLEM": "message"},
    ),
    "blockingBudgets": (
        "Disruption budgets that would block a drain",
        {"NAMESPACE": "namespace", "NAME": "name", "PROBLEM": "message"},
    ),
    "localVolumes": (
        "Local volumes, which are lost if their machine is replaced",
        {"VOLUME": "name", "CLAIM": "claim", "MACHINE": "machineName"},
    ),
    "machines": (
        "Machines to be replaced, in order",
        {"MACHINE": "name", "POOL": "poolName", "VERSION": "version", "FOR": "reasons"},
    ),
    "unchecked": ("Not checked", {"PART": "part", "WHY": "reason"}),
}


def print_versions(api: ApiClient, output: Format) -> None:
    found = api.one(_VERSIONS)
    print_list(found, output, "No version is listed.", lambda each: each["series"], _versions)


def _versions(found: list[Json]) -> str:
    rows = [
        [
            each["series"] + (" (default)" if each["isDefault"] else ""),
            day(each["endOfLife"]),
            *(plain((each["components"] or {}).get(key)) for key in _COMPONENTS.values()),
        ]
        for each in found
    ]
    return table([["SERIES", "END-OF-LIFE", *_COMPONENTS], *rows])


def print_plan(api: ApiClient, name: str, version: str | None, *, is_json: bool) -> ExitCode:
    plan = api.one(_PLAN, name=name, version=version)
    if is_json:
        emit(as_json(plan))
    else:
        say("\n\n".join(_paragraphs(plan)))
    if plan["hasObstacles"]:
        return ExitCode.PROBLEMS
    return ExitCode.UNSEEN if plan["unchecked"] else ExitCode.SUCCESS


def _paragraphs(plan: Json) -> Iterator[str]:
    verdict = "Nothing is known to be" if plan["unchecked"] else "Nothing is"
    if plan["hasObstacles"]:
        verdict = "Something is"
    start = plan["fromVersion"] or "an unknown version"
    yield f"cluster/{plan['clusterName']}: {start} to {plan['toVersion']}. {verdict} in the way."
    if plan["refusal"]:
        yield plan["refusal"]
    for field, (heading, columns) in _SECTIONS.items():
        if rows := [[plain(each[key]) for key in columns.values()] for each in plan[field]]:
            yield f"{heading}:\n{table([list(columns), *rows], indent='  ')}"
    if plan["notes"]:
        yield "\n".join(["Notes:", *(f"  {each}" for each in plan["notes"])])
