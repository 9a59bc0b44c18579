"""Searches by name and grouped counts, and a small fleet to ask them of."""

from entities.base import now
from entities.clusters.cluster import CLUSTERS
from entities.mirror.mirrored import SOURCES
from entities.records.status import Check, CheckState
from tests.support.api.operations import create_cluster
from tests.support.object_states import container_status
from tests.support.seeding import claim, manifest, pod, seed, workload

SEARCH = """query (
  $text: String!, $kinds: [RecordKind!], $cluster: String, $namespace: String,
  $page: CursorPaginationIn
) {
  infra_search(
    text: $text, kinds: $kinds, clusterName: $cluster, namespace: $namespace, pagination: $page
  ) {
    totalCount staleClusters
    pageInfo { hasNextPage hasPreviousPage startCursor endCursor }
    edges { cursor kind name clusterName namespace }
  }
}"""
_COUNTS = "{ total groupCount isTruncated staleClusters groups { values count staleCount } }"


def places_in(page):
    """Each result as `Kind cluster/namespace/name`."""
    return [
        f"{each['kind']} {each['clusterName'] or ''}/{each['namespace'] or ''}/{each['name']}"
        for each in page["edges"]
    ]


async def found(api, text, **arguments):
    return places_in(await api.one(SEARCH, text=text, **{"page": {"first": 1000}} | arguments))


def count_query(field, arguments=""):
    return f"{{ infra_count {{ {field}{f'({arguments})' if arguments else ''} {_COUNTS} }} }}"


async def counted(api, field, arguments=""):
    return (await api.one(count_query(field, arguments)))[field]


def sizes(counts):
    return {tuple(each["values"]): each["count"] for each in counts["groups"]}


async def mirror_everything(backend, account, cluster_name, **fields):
    """Has the cluster's record say that it is online, with every kind up to date."""
    passed = Check(status=True, state=CheckState.PASSED, generation=1).document()
    names = ["connection", *(source.check for _, source in SOURCES)]
    seen = {"lastOnlineAt": now(), **{f"status.checks.{name}": passed for name in names}}
    await backend.store.records(CLUSTERS, account).set(
        {"metadata.name": cluster_name}, seen | fields
    )


def _node(name, version):
    return manifest("Node", name, {}) | {"status": {"nodeInfo": {"kubeletVersion": version}}}


def _pod(name, namespace, phase, **labels):
    return pod(name, namespace, labels=labels) | {"status": {"phase": phase}}


async def small_fleet(api, backend):
    """`shop-eu` is online, and `west` has never answered."""
    await create_cluster(api, "shop-eu", labels={"env": "prod"})
    await create_cluster(api, "west", displayName="Große ÉCOLE (Shop)")
    await mirror_everything(backend, api.account, "shop-eu", kubernetesVersion="v1.34.3")
    for cluster, version in (("shop-eu", "v1.34.3"), ("west", "v1.33.4")):
        await seed(
            backend,
            api.account,
            cluster,
            manifest("Namespace", "shop", {}),
            manifest("Namespace", "billing", {}),
            manifest("Service", "webshop", {}, "shop"),
            claim("shop-data", "shop"),
            _node("a", "v1.34.3"),
            _node("b", version),
            _pod("a-shop-1", "shop", "Running", **{"app.kubernetes.io/name": "web"}),
            _pod("shop", "billing", "Pending", **{"app.kubernetes.io/name": "db"}),
            _pod("cart.v1", "shop", "Running"),
            _pod("cart-v1", "shop", "Running"),
        )


DIGESTS = [f"sha256:{digit * 64}" for digit in "123"]


def _pod_with(name, namespace, image, running="", init=()):
    """Two of its containers have the image."""
    spec = {
        "containers": [{"name": each, "image": image} for each in ("a", "b")],
        "initContainers": [{"name": "init", "image": each} for each in init],
    }
    status = container_status("a", {}, imageID=running and f"registry.test/x@{running}")
    return manifest("Pod", name, spec, namespace) | {"status": {"containerStatuses": [status]}}


async def fleet_with_images(api, backend):
    """`east` is online, and `west` has never answered."""
    for cluster in ("east", "west"):
        await create_cluster(api, cluster)
    await mirror_everything(backend, api.account, "east")
    await seed(
        backend,
        api.account,
        "east",
        _pod_with("short", "shop", "nginx:1.27", DIGESTS[0], init=["busybox"]),
        _pod_with("long", "shop", "docker.io/library/nginx:1.27", DIGESTS[1]),
        _pod_with("pinned", "billing", f"ghcr.io/acme/api@{DIGESTS[2]}"),
        workload("Deployment", "web", "shop", "nginx:1.27"),
        workload("CronJob", "probe", "shop", "nginx"),
    )
    await seed(backend, api.account, "west", _pod_with("alias", "shop", "library/nginx:1.27"))
