"""Reading plugins and their installations.

Env values and log tails are stored sealed, so a document that has not come through here shows
neither. They are opened here, for members alone.
"""

from collections.abc import Callable

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.plugins.installation import log_binding
from entities.plugins.plugin import PLUGINS, ClusterPlugin, PluginPods
from entities.records.conditions import In
from entities.records.kind import NAME
from entities.records.record import Sealed
from services.records import listing, records
from services.records.listing import ListRequest


def plugin_for(keys: KeyRing, caller: Caller, plugin: ClusterPlugin) -> Document:
    if caller.may(Action.READ_PLUGIN_SECRETS) and (pods := keys.open(plugin, PluginPods)):
        plugin = plugin.model_copy(update={"spec": plugin.spec.with_pods(pods)})
    return plugin.document()


async def get_plugin(store: Store, keys: KeyRing, caller: Caller, name: str) -> Document:
    plugin = await records.load(store, caller, PLUGINS, {NAME: name})
    return plugin_for(keys, caller, plugin)


async def list_plugins(
    store: Store, keys: KeyRing, caller: Caller, request: ListRequest
) -> Document:
    page = await listing.page(store, caller, PLUGINS, request)
    opened = await with_secrets(store, keys, caller, [edge["node"]["id"] for edge in page["edges"]])
    return _with_nodes(page, lambda node: opened.get(node["id"], node))


async def with_secrets(
    store: Store, keys: KeyRing, caller: Caller, ids: list[str]
) -> dict[str, Document]:
    """By id, if the caller may see them. Pages are read without the sealed part."""
    if not caller.may(Action.READ_PLUGIN_SECRETS):
        return {}
    whole = await store.records(PLUGINS, caller.scope).all({"_id": In(ids)})
    return {each.id: plugin_for(keys, caller, each) for each in whole}


def installation_for(keys: KeyRing, caller: Caller, installation: Document) -> Document:
    if "sealedLog" not in installation or not caller.may(Action.READ_PLUGIN_SECRETS):
        return installation
    binding = log_binding(caller.account, installation["id"])
    tail = keys.open_bytes(Sealed.model_validate(installation["sealedLog"]), binding)
    return installation | {"logTail": tail.decode()}


def installations_for(keys: KeyRing, caller: Caller, page: Document) -> Document:
    return _with_nodes(page, lambda node: installation_for(keys, caller, node))


def _with_nodes(page: Document, shown: Callable[[Document], Document]) -> Document:
    return page | {"edges": [edge | {"node": shown(edge["node"])} for edge in page["edges"]]}
