"""A stored record of any kind, as its own get would show it to a caller."""

from collections.abc import Collection, Sequence
from copy import deepcopy

from entities.access.accounts import Caller, Role
from entities.base import Document
from entities.plugins.plugin import PLUGINS
from entities.records.conditions import In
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
    if not caller.role.includes(Role.MEMBER):
        return records
    if kind is RecordKind.HELM_RELEASE:
        releases = [deepcopy(each) for each in records]
        await secrets.reveal(backend, caller, releases, selected)
        return releases
    if kind is RecordKind.CLUSTER_PLUGIN and ("spec" in selected or "manifest" in selected):
        where = {"_id": In([each["id"] for each in records])}
        whole = await backend.store.records(PLUGINS, caller.account).all(where)
        opened = {each.id: reading.plugin_for(backend.keys, caller, each) for each in whole}
        return [opened.get(each["id"], each) for each in records]
    return records
