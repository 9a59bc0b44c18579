"""Applying several records at once, and each record's manifest."""

from functools import partial
from weakref import WeakKeyDictionary

from strawberry.dataloader import DataLoader

from entities.base import Document
from entities.manifests.apply import ApplyRequest, ApplyResult, ManifestComparison, ManifestsRequest
from entities.manifests.plan import manifest_of
from entities.registry import MANIFEST_KINDS, RecordKind
from resolvers.request.context import Call, Context
from schema.fields import Fields
from services.manifests import apply, comparing
from services.records.kinds import service_of, shown

fields = Fields()

_MANIFEST = "What `infra_apply` takes to leave it as it is. Secrets are masked as in its fields."


@fields.mutation("infra_apply", ApplyResult | None, arguments=ApplyRequest)
async def apply_manifests(call: Call, request: ApplyRequest) -> Document:
    """Create or update records of any writable kind, in dependency order: all of them or none.
    Without `set`, what a manifest leaves out stays. Without `prune`, nothing is deleted."""
    return await apply.apply_manifests(call.backend, call.caller, request)


@fields.query("infra_compareManifests", ManifestComparison | None, arguments=ManifestsRequest)
async def compare_manifests(call: Call, request: ManifestsRequest) -> Document:
    """What `infra_apply` would change, for viewers. It compares no secret, and renders releases
    without their clusters, stored values or stored logins."""
    return await comparing.compare_manifests(call.backend, call.caller, request)


def _serve_manifest(kind: RecordKind) -> None:
    selected = service_of(kind).manifest_reveals
    loaders: WeakKeyDictionary[Context, DataLoader[Document, Document]] = WeakKeyDictionary()

    async def revealed(context: Context, record: Document) -> Document:
        """The secrets of a page's records are read together."""
        if context not in loaders:
            load = partial(shown, context.backend, context.caller, kind, selected=selected)
            loaders[context] = DataLoader(load, cache=False)
        return await loaders[context].load(record)

    @fields.on(kind.descriptor.model, "manifest", Document | None, description=_MANIFEST)
    async def manifest(call: Call) -> Document:
        record = await revealed(call.context, call.parent) if selected else call.parent
        return manifest_of(kind, record)


for _kind in MANIFEST_KINDS:
    _serve_manifest(_kind)
