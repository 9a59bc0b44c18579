"""Applying several records at once, and each record's manifest."""

from functools import partial
from weakref import WeakKeyDictionary

from strawberry.dataloader import DataLoader

from entities.base import Document, Model
from entities.built_clusters.cluster import Cluster
from entities.manifests.apply import ApplyRequest, ApplyResult
from entities.manifests.kinds import MANIFEST_KINDS, manifest_of
from entities.records.public_kinds import RecordKind
from resolvers.request.context import Call, Context
from schema.fields import Fields
from services.manifests import apply
from services.manifests.views import with_secrets

fields = Fields()

_MANIFEST = "What `infra_apply` takes to leave it as it is. Secrets are masked as in its fields."
_release_loaders: WeakKeyDictionary[Context, DataLoader[Document, Document]] = WeakKeyDictionary()


@fields.mutation("infra_apply", ApplyResult | None, arguments=ApplyRequest)
async def apply_manifests(call: Call, request: ApplyRequest) -> Document:
    """Create or update records of any writable kind, in dependency order: all of them or none.
    What a manifest leaves out stays, and nothing is deleted."""
    return await apply.apply_manifests(call.context.backend, call.context.caller, request)


def _serve_manifest(kind: RecordKind) -> None:
    owner: type[Model] = Cluster if kind is RecordKind.CLUSTER else kind.stored.model

    @fields.on(owner, "manifest", Document | None, description=_MANIFEST)
    async def manifest(call: Call) -> Document:
        is_release = kind is RecordKind.HELM_RELEASE
        return manifest_of(kind, await _opened_release(call) if is_release else call.parent)


async def _opened_release(call: Call) -> Document:
    """A release comes with its values only if a query selects them. A page's are read together."""
    context = call.context
    if context not in _release_loaders:
        load = partial(with_secrets, context.backend, context.caller)
        _release_loaders[context] = DataLoader(load, cache=False)
    return await _release_loaders[context].load(call.parent)


for _kind in MANIFEST_KINDS:
    _serve_manifest(_kind)
