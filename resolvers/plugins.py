"""Cluster plugins, and their installations on each cluster."""

from collections.abc import Callable
from typing import Annotated

from entities.base import Document, Model
from entities.clusters.cluster import ClusterRecord
from entities.names import Line
from entities.plugins.installation import (
    INSTALLATIONS,
    ClusterPluginInstallation,
    SearchClusterPluginInstallations,
)
from entities.plugins.plugin import (
    ClusterPlugin,
    ClusterPluginChange,
    ClusterPluginIn,
    SearchClusterPlugins,
)
from resolvers.clusters import link_to_cluster
from resolvers.request.arguments import (
    ClusterName,
    ExpectedVersion,
    Filters,
    Pagination,
    list_request,
)
from resolvers.request.context import Call
from resolvers.request.links import in_cluster
from schema.connections import connection
from schema.fields import Fields, about
from services.plugins import changes, reading

fields = Fields()

_PluginName = Annotated[Line, about("The plugin's name.")]


@fields.query("infra_listClusterPlugins", connection(ClusterPlugin) | None)
async def list_plugins(
    call: Call, search: Filters[SearchClusterPlugins] = None, pagination: Pagination = None
) -> Document:
    """The account's cluster plugins."""
    request = list_request(call, search, pagination)
    return await reading.list_plugins(call.store, call.backend.keys, call.caller, request)


@fields.query("infra_getClusterPlugin", ClusterPlugin | None)
async def get_plugin(call: Call, name: _PluginName) -> Document:
    """One cluster plugin."""
    return await reading.get_plugin(call.store, call.backend.keys, call.caller, name)


@fields.mutation("infra_createClusterPlugin", ClusterPlugin | None)
async def create_plugin(
    call: Call, plugin: Annotated[ClusterPluginIn, about("The plugin.")]
) -> Document:
    """Run an install Job on each target cluster, also on those that match later."""
    return await changes.create_plugin(call.store, call.backend.keys, call.caller, plugin)


@fields.mutation("infra_updateClusterPlugin", ClusterPlugin | None)
async def update_plugin(
    call: Call,
    plugin: Annotated[ClusterPluginChange, about("The plugin's name, and what changes.")],
    expected_version: ExpectedVersion = None,
) -> Document:
    """Change a plugin. Only a changed `spec.install` runs again where it has finished."""
    return await changes.update_plugin(
        call.store, call.backend.keys, call.caller, plugin, expected_version
    )


@fields.mutation("infra_deleteClusterPlugin", bool)
async def delete_plugin(
    call: Call,
    name: _PluginName,
    force: Annotated[
        bool, about("Forget the plugin at once, and leave its clusters as they are.")
    ] = False,
) -> bool:
    """Uninstall a plugin from all its clusters. Its record goes when the last one is done."""
    return await changes.delete_plugin(call.store, call.caller, name, force=force)


@fields.mutation("infra_retryClusterPlugin", ClusterPlugin | None)
async def retry_plugin(
    call: Call,
    name: _PluginName,
    cluster_name: Annotated[Line | None, about("Leave it out for every cluster.")] = None,
) -> Document:
    """Run a plugin's failed installs and uninstalls again."""
    return await changes.retry_plugin(
        call.store, call.backend.keys, call.caller, name, cluster_name
    )


@fields.mutation("infra_forgetClusterPluginInstallation", bool)
async def forget_installation(call: Call, name: _PluginName, cluster_name: ClusterName) -> bool:
    """Give up uninstalling a plugin from one cluster, and leave that cluster as it is."""
    return await changes.forget_installation(call.store, call.caller, name, cluster_name)


def _serve_installations(
    owner: type[Model], name: str, list_of: Callable[[Document], Document], description: str
) -> None:
    @fields.on(owner, name, connection(ClusterPluginInstallation) | None, description=description)
    async def installations(
        call: Call,
        search: Filters[SearchClusterPluginInstallations] = None,
        pagination: Pagination = None,
    ) -> Document:
        context, request = call.context, list_request(call, search, pagination)
        page = await context.page(INSTALLATIONS, request, list_of(call.parent))
        return reading.installations_for(context.backend.keys, context.caller, page)


link_to_cluster(fields, ClusterPluginInstallation)
_serve_installations(
    ClusterPlugin,
    "installations",
    lambda plugin: {"pluginId": plugin["id"]},
    "Its state on each cluster that it targets or has yet to be uninstalled from.",
)
_serve_installations(
    ClusterRecord, "pluginInstallations", in_cluster, "The state of each plugin on this cluster."
)
