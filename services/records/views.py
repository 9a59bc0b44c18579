"""A stored record of any kind, as its own get would show it to a caller."""

from collections.abc import Collection, Sequence
from copy import deepcopy

from entities.access.rules import Caller
from entities.base import Document
from entities.records.public_kinds import RecordKind
from services.backend import Backend
from services.plugins import reading
from services.releases import secrets


async def shown(
    backend: Backend,
    caller: Caller,
    kind: RecordKind,
    records: Sequence[Document],
    selected: Collection[str],
) -> Sequence[Document]:
    """What is stored is what viewers see. `records` may be shared, and are left as they are."""
    if kind is RecordKind.HELM_RELEASE:
        releases = [deepcopy(each) for each in records]
        await secrets.reveal(backend, caller, releases, selected)
        return releases
    if kind is RecordKind.CLUSTER_PLUGIN and ("spec" in selected or "manifest" in selected):
        opened = await reading.with_secrets(backend, caller, [each["id"] for each in records])
        return [opened.get(each["id"], each) for each in records]
    return records
