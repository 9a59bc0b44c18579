"""What `images` prints."""

from collections.abc import Iterator

from app.cli.client.api import ApiClient, Json
from app.cli.client.lists import print_list
from app.cli.client.terminal import table
from app.cli.options import Format
from app.cli.records.lookup import PAGE_SIZE
from app.cli.search.staleness import warn_of_stale

_IMAGES = """query (
  $cluster: String, $namespace: String, $image: String, $page: CursorPaginationIn
) {
  infra_listImages(clusterName: $cluster, namespace: $namespace, image: $image, pagination: $page) {
    edges { node {
      reference repository tag digest runningDigests podCount workloadCount
      clusters { clusterName podCount workloadCount stale }
    } }
    pageInfo { hasNextPage endCursor }
    staleClusters
  }
}"""


def list_images(api: ApiClient, variables: Json, output: Format) -> None:
    found = list(_images(api, variables))
    print_list(
        found,
        output,
        "No pod or workload has such an image.",
        lambda each: each["reference"],
        _table,
    )


def _images(api: ApiClient, variables: Json) -> Iterator[Json]:
    page: Json = {"first": PAGE_SIZE}
    while True:
        answer = api.one(_IMAGES, page=page, **variables)
        yield from (edge["node"] for edge in answer["edges"])
        if not answer["pageInfo"]["hasNextPage"]:
            warn_of_stale(answer["staleClusters"])
            return
        page = page | {"after": answer["pageInfo"]["endCursor"]}


def _table(images: list[Json]) -> str:
    rows = [["IMAGE", "CLUSTER", "PODS", "WORKLOADS", "MIRROR"]]
    for image in images:
        for use in image["clusters"]:
            counts = str(use["podCount"]), str(use["workloadCount"])
            mirror = "stale" if use["stale"] else "current"
            rows.append([image["reference"], use["clusterName"], *counts, mirror])
    has_stale = any(row[-1] == "stale" for row in rows)
    return table(rows if has_stale else [row[:-1] for row in rows])
