"""Operations on cluster plugins."""

from tests.support.pods import NO_NODE
from tests.support.waiting import eventually

_POD = "containers { name image command env { name value } } nodeSelector"
_INSTALLATION = """id pluginName clusterName action phase message logTail
  lastRun { action specRevision jobName finishedAt error }"""
PLUGIN = f"""{{
  id displayName recordVersion markedForDeletion installRevision uninstallRevision
  metadata {{ name namespace labels }}
  spec {{
    install {{ {_POD} }} uninstall {{ {_POD} }}
    targets {{ clusterNames selector }} backoffLimit timeoutSeconds
  }}
  summary {{ total pending installed installFailed uninstallFailed unreachable }}
  status {{ isReady checks }} syncStatus {{ state error recordVersion }}
  installations {{ edges {{ node {{ {_INSTALLATION} }} }} }}
}}"""
CREATE = f"mutation ($p: ClusterPluginIn!) {{ infra_createClusterPlugin(plugin: $p) {PLUGIN} }}"
UPDATE = f"""mutation ($p: ClusterPluginChangeIn!, $version: Int) {{
  infra_updateClusterPlugin(plugin: $p, expectedVersion: $version) {PLUGIN}
}}"""
DELETE = 'mutation ($force: Boolean) { infra_deleteClusterPlugin(name: "addon", force: $force) }'
RETRY = f"""mutation ($cluster: String) {{
  infra_retryClusterPlugin(name: "addon", clusterName: $cluster) {PLUGIN}
}}"""
FORGET = """mutation ($cluster: String!) {
  infra_forgetClusterPluginInstallation(name: "addon", clusterName: $cluster)
}"""
GET = f'{{ infra_getClusterPlugin(name: "addon") {PLUGIN} }}'
LIST = f"{{ infra_listClusterPlugins {{ edges {{ node {PLUGIN} }} }} }}"
OF_CLUSTER = f"""query ($name: String!) {{ infra_getBYOKCluster(name: $name) {{
  pluginInstallations {{ edges {{ node {{ {_INSTALLATION} }} }} }}
}} }}"""
RELABEL = """mutation ($name: String!, $labels: Map) {
  infra_updateBYOKCluster(clusterName: $name, labels: $labels) { id }
}"""


def pod(script="true", image="busybox", **env):
    container = {"name": "main", "image": image, "command": ["sh", "-c", script]}
    variables = [{"name": name, "value": value} for name, value in env.items()]
    return {"containers": [container | {"env": variables}], **NO_NODE}


def plugin_input(namespace=None, **spec):
    defaults = {"install": pod(), "targets": {"selector": "env=prod"}, "backoffLimit": 0}
    metadata = {"name": "addon", "namespace": namespace}
    return {"displayName": "An addon", "metadata": metadata, "spec": defaults | spec}


def change(**spec):
    return {"metadata": {"name": "addon"}, "spec": spec}


def installations(plugin):
    return {edge["node"]["clusterName"]: edge["node"] for edge in plugin["installations"]["edges"]}


async def plugin_when(api, phases, timeout=60):
    """The plugin, once its clusters are in these phases and its own status has caught up."""

    async def probe():
        plugin = await api.one(GET)
        assert {name: it["phase"] for name, it in installations(plugin).items()} == phases, plugin
        summary, values = plugin["summary"], list(phases.values())
        assert (summary["total"], summary["pending"]) == (len(phases), 0), plugin
        assert summary["installed"] == values.count("installed"), plugin
        assert summary["installFailed"] == values.count("install_failed"), plugin
        assert summary["uninstallFailed"] == values.count("uninstall_failed"), plugin
        assert summary["unreachable"] == values.count("unreachable"), plugin
        assert plugin["status"]["checks"]["jobs"]["generation"] == plugin["recordVersion"]
        return plugin

    async def reconciled():
        return (await api.one(GET))["status"]["checks"]

    await eventually(reconciled, timeout)
    return await eventually(probe, timeout)


async def plugin_is_gone(api, timeout=60):
    async def probe():
        return await api.nodes(LIST) == []

    await eventually(probe, timeout)
