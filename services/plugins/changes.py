"""Creating, changing and deleting cluster plugins."""

from collections.abc import Collection, Sequence

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.errors import BadInput, Conflict, NotFound, violations_under
from entities.events.event import FieldChange
from entities.events.field_changes import field_changes
from entities.plugins.installation import FAILED_PHASES, INSTALLATIONS
from entities.plugins.plugin import (
    DEFAULT_NAMESPACE,
    PLUGINS,
    ClusterPlugin,
    ClusterPluginChange,
    ClusterPluginIn,
    ClusterPluginSpec,
    PluginAction,
    PluginPods,
)
from entities.records.conditions import In
from entities.records.kind import NAME
from entities.registry import RecordKind
from entities.validation import validated
from services.hosted_clusters.hosting import require_may_install
from services.plugins.reading import plugin_for, with_secrets
from services.records import records
from services.records.kinds import KindService, Write


async def create_plugin(
    store: Store, keys: KeyRing, caller: Caller, wanted: ClusterPluginIn
) -> Document:
    caller.require(Action.CHANGE_PLUGIN)
    plugin = ClusterPlugin(
        **records.envelope(caller, wanted.display_name, wanted.metadata),
        spec=wanted.spec,
        is_operators=caller.may(Action.USE_PROCESS_CLUSTER),
    )
    plugin.metadata.namespace = wanted.metadata.namespace or DEFAULT_NAMESPACE
    _give_spec(keys, plugin, wanted.spec)
    await require_may_install(store, caller, *plugin.spec.targets.cluster_names or ())
    await store.transaction(lambda tx: records.create(tx, caller, PLUGINS, plugin))
    return plugin_for(keys, caller, plugin)


async def update_plugin(
    store: Store,
    keys: KeyRing,
    caller: Caller,
    change: ClusterPluginChange,
    expected_version: int | None,
) -> Document:
    caller.require(Action.CHANGE_PLUGIN)
    given = change.metadata

    async def update(tx: Store) -> Document:
        key = {NAME: given.name}
        before = await records.load_for_update(tx, caller, PLUGINS, key, expected_version)
        if given.namespace and given.namespace != before.metadata.namespace:
            raise BadInput.at(
                "plugin.metadata.namespace", "cannot be changed; create another plugin instead"
            )
        after = before.model_copy(deep=True)
        after.metadata = before.metadata.relabelled(given.labels, given.annotations)
        if change.display_name is not None:
            after.display_name = change.display_name
        _give_spec(keys, after, change.spec.applied_to(before.spec))
        if (after.spec, after.sealed) != (before.spec, before.sealed):
            await require_may_install(tx, caller, *await _reach(tx, after))
            after.is_operators = caller.may(Action.USE_PROCESS_CLUSTER)
        return await records.update(tx, caller, PLUGINS, before, after)

    updated = await store.transaction(update)
    return plugin_for(keys, caller, ClusterPlugin.model_validate(updated))


async def delete_plugin(store: Store, caller: Caller, name: str, *, force: bool) -> bool:
    caller.require(Action.CHANGE_PLUGIN)

    async def delete(tx: Store) -> None:
        plugin = await tx.records(PLUGINS, caller.scope).get({NAME: name})
        if plugin and force:
            await tx.records(INSTALLATIONS, caller.whole_account).delete({"pluginId": plugin.id})
            await records.remove(tx, caller, PLUGINS, plugin)
        elif plugin and not plugin.marked_for_deletion:
            await records.mark_for_deletion(tx, caller, PLUGINS, plugin)

    await store.transaction(delete)
    return True


async def retry_plugin(
    store: Store, keys: KeyRing, caller: Caller, name: str, cluster_name: str | None
) -> Document:
    caller.require(Action.CHANGE_PLUGIN, cluster_name)

    async def retry(tx: Store) -> Document:
        plugin = await records.load(tx, caller, PLUGINS, {NAME: name})
        installations = tx.records(INSTALLATIONS, caller.scope)
        where: Document = {"pluginId": plugin.id}
        if cluster_name is not None:
            where["clusterName"] = cluster_name
            if not await installations.get(where):
                raise NotFound(
                    f"The plugin {name!r} is not on a cluster {cluster_name!r}. "
                    "Its `installations` list the clusters that it is on."
                )
        failed = await installations.all(where | {"phase": In(FAILED_PHASES)})
        await require_may_install(tx, caller, *(each.cluster_name for each in failed))
        for each in failed:
            each.retries += 1
        await installations.replace([each.revised(caller.author) for each in failed])
        # A new version of the plugin, so that its status follows the new runs.
        after = plugin.model_copy(update={"retries": plugin.retries + len(failed)})
        return await records.update(tx, caller, PLUGINS, plugin, after)

    retried = await store.transaction(retry)
    return plugin_for(keys, caller, ClusterPlugin.model_validate(retried))


async def forget_installation(store: Store, caller: Caller, name: str, cluster_name: str) -> bool:
    caller.require(Action.CHANGE_PLUGIN, cluster_name)

    async def forget(tx: Store) -> None:
        where = {"pluginName": name, "clusterName": cluster_name}
        installation = await tx.records(INSTALLATIONS, caller.scope).get(where)
        if installation is None:
            return
        if installation.action is PluginAction.INSTALL:
            raise Conflict(
                f"Cluster {cluster_name!r} is a target of the plugin {name!r}, so it would get it "
                "again. Change the plugin's targets or the cluster's labels first."
            )
        await records.remove(tx, caller, INSTALLATIONS, installation)

    await store.transaction(forget)
    return True


async def _reach(tx: Store, plugin: ClusterPlugin) -> list[str]:
    """The clusters that it names, and those where its install or uninstall may yet run."""
    installations = tx.records(INSTALLATIONS, plugin.account_name)
    found = await installations.documents({"pluginId": plugin.id}, ["clusterName"])
    return [*(plugin.spec.targets.cluster_names or ()), *(each["clusterName"] for each in found)]


def _give_spec(keys: KeyRing, plugin: ClusterPlugin, spec: ClusterPluginSpec) -> None:
    stored = keys.open(plugin, PluginPods)
    with violations_under("plugin.spec"):
        pods = spec.pods().unmasked(stored)
    plugin.spec = spec.with_pods(pods.masked())
    if pods != stored:
        plugin.sealed = keys.seal(plugin, pods)
    if stored:
        plugin.install_revision += pods.install != stored.install
        plugin.uninstall_revision += pods.uninstall != stored.uninstall


def _changes(it: Write, before: ClusterPlugin | None, after: ClusterPlugin) -> list[FieldChange]:
    old, new = (
        plugin_for(it.backend.keys, it.caller, each) | {"sealed": None} if each else None
        for each in (before, after)
    )
    return field_changes(PLUGINS, old, new)


async def _reveal(
    store: Store,
    keys: KeyRing,
    caller: Caller,
    plugins: Sequence[Document],
    selected: Collection[str],
) -> Sequence[Document]:
    if "spec" not in selected and "manifest" not in selected:
        return plugins
    opened = await with_secrets(store, keys, caller, [each["id"] for each in plugins])
    return [opened.get(each["id"], each) for each in plugins]


async def _apply_manifest(it: Write, _before: ClusterPlugin) -> None:
    change = validated(ClusterPluginChange, it.step.given)
    # Only a set's revert gives it as None: a manifest's nulls are dropped when it is read.
    change.spec.remove_uninstall = it.step.given["spec"].get("uninstall", ...) is None
    await update_plugin(it.backend.store, it.backend.keys, it.caller, change, None)


def _opened(keys: KeyRing, plugin: ClusterPlugin) -> Document:
    pods = keys.open(plugin, PluginPods)
    return plugin.document() | {
        "spec": (plugin.spec.with_pods(pods) if pods else plugin.spec).document()
    }


SERVICE = KindService(
    RecordKind.CLUSTER_PLUGIN,
    create=lambda it: create_plugin(it.backend.store, it.backend.keys, it.caller, it.wanted),
    update=_apply_manifest,
    delete=lambda it: delete_plugin(it.backend.store, it.caller, it.name, force=False),
    opened=_opened,
    changes=_changes,
    reveal=_reveal,
)
