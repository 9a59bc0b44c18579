"""The list of the fleet's images."""

from typing import Annotated

from entities.base import Document
from entities.names import Line
from entities.search.images import Image
from entities.workloads.image_filter import ImageText
from resolvers.request.arguments import Pagination
from resolvers.request.context import Call
from schema.connections import connection
from schema.fields import Fields, about
from services.search import images

fields = Fields()


@fields.query("infra_listImages", connection(Image) | None)
async def list_images(
    call: Call,
    cluster_name: Annotated[Line | None, about("Leave it out for every cluster.")] = None,
    namespace: Annotated[Line | None, about("Only the namespaces of this name.")] = None,
    image: Annotated[
        ImageText | None, about("Only this repository, tag or digest, as in a pod's filter.")
    ] = None,
    pagination: Pagination = None,
) -> Document:
    """The images of pods and workloads in order of `reference`, with counts by cluster."""
    request = images.ImageRequest(cluster_name, namespace, image, pagination)
    return await images.list_images(call.store, call.caller, request)


@fields.on(connection(Image), "staleClusters", list[str])
def stale_clusters(call: Call) -> list[str]:
    """The clusters whose part of this list may be missing or out of date."""
    return list(call.parent["staleClusters"])
