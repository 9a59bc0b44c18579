"""Lists the images of the pods and workloads that a caller sees."""

import asyncio
from dataclasses import dataclass
from typing import Any

from adapters.mongo.lists.groups import every_group
from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document
from entities.clusters.cluster import CLUSTERS
from entities.errors import violations_under
from entities.mirror.descriptor import NAMESPACE
from entities.mirror.kinds import PODS
from entities.records.kind import CLUSTER_NAME, NAME, Kind
from entities.records.paging import CursorPaginationIn, Window
from entities.search.counts import Grouping
from entities.search.images import IMAGES, ImageUse, page_of_images
from entities.workloads.image_filter import ByImage
from entities.workloads.image_names import search_term
from entities.workloads.images import IMAGE_SET
from entities.workloads.kinds import WORKLOADS
from services.mirror.reading import stale_among
from services.records import records


@dataclass(frozen=True)
class ImageRequest:
    cluster: str | None
    namespace: str | None
    image: str | None
    pagination: CursorPaginationIn | None


async def list_images(store: Store, caller: Caller, request: ImageRequest) -> Document:
    given = {CLUSTER_NAME: request.cluster, NAMESPACE: request.namespace}
    place = {path: value for path, value in given.items() if value is not None}
    with violations_under("pagination"):
        window = Window.of(IMAGES, caller.account, place, request.pagination)
    if request.cluster is not None:
        await records.get(store, caller, CLUSTERS, {NAME: request.cluster})
    search = ByImage(image=request.image)
    grouping = Grouping(place, search, (IMAGE_SET, CLUSTER_NAME), (), CLUSTER_NAME, ())
    term = request.image and search_term(request.image)

    async def use_by(kind: Kind[Any]) -> ImageUse:
        return ImageUse(await every_group(store, caller.scope, kind, grouping), term)

    pods, workloads, stale = await asyncio.gather(
        use_by(PODS),
        use_by(WORKLOADS),
        stale_among(store, caller, [*PODS.checks, *WORKLOADS.checks], request.cluster),
    )
    page = page_of_images(pods, workloads, set(stale), window)
    return page.connection(window.order) | {"staleClusters": stale}
