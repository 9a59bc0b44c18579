"""Objects as their clusters hold them."""

from entities.base import Document
from entities.live import ObjectRequest
from resolvers.request.context import Call
from schema.fields import Fields
from services.live import manifests

fields = Fields()


@fields.query("infra_getLiveManifest", Document | None, arguments=ObjectRequest)
async def get_manifest(call: Call, wanted: ObjectRequest) -> Document:
    """An object of any kind, read from its cluster as the caller, with nothing masked. It needs
    the role member, or a grant. Reading a Secret is an event."""
    return await manifests.read_manifest(call.backend.connector, call.caller, wanted)
