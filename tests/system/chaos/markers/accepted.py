"""Secrets that the server takes or makes. Each planter returns once they have been put to use."""

import base64
import json
from urllib.parse import urlsplit

from websockets.asyncio.client import connect

from adapters.agent_program import tunnel
from adapters.mongo.store import Store
from entities.vpns.gateway_protocol import HUB_PATH
from services.access.sessions import create_link
from tests.support.api import manifests, plugins, releases, templates, vpns
from tests.support.api import operations as ops
from tests.support.api.in_process import Api
from tests.support.api.sample_records import NAME
from tests.support.components import agents
from tests.support.waiting import eventually
from tests.system.chaos.markers.peers import quoting_policy
from tests.system.chaos.patient_api import PATIENCE

_NAMESPACE, _NO_SECRETS = "apps", "secret-forbidden"
_EVERYTHING = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
_REPLACE_KUBECONFIG = """mutation ($name: String!, $kubeconfig: String) {
  infra_updateBYOKCluster(clusterName: $name, kubeconfig: $kubeconfig) { id }
}"""
_PLUGIN_MESSAGES = """query ($name: String!) { infra_getClusterPlugin(name: $name) {
  installations { edges { node { phase message logTail } } }
} }"""
_POLICIES = {
    "job-invalid": ("jobs", "Invalid"),
    "pod-forbidden": ("pods", "Forbidden"),
}


async def attach_cluster(scene):
    """First with a client key, then with a token."""
    cluster, markers = scene.cluster, scene.markers
    policies = _POLICIES | {_NO_SECRETS: ("secrets", "Forbidden")}
    await cluster.apply(*(it for name in policies for it in quoting_policy(name, *policies[name])))
    markers.add_private_keys("kubeconfig's client key", cluster.admin.key_pem)
    await ops.attach(scene.admin, NAME, cluster.kubeconfig)
    kubeconfig = await cluster.kubeconfig_for("server", _EVERYTHING)
    markers.add("kubeconfig's token", kubeconfig.split("token: ")[1].split()[0].rpartition(".")[2])
    await scene.admin.call(_REPLACE_KUBECONFIG, name=NAME, kubeconfig=kubeconfig)
    await ops.cluster_when(scene.admin, NAME, ops.is_synced)
    await vpns.create_vpn(scene.admin, NAME, endpoint=vpns.ENDPOINT, CIDR="10.192.0.0/12")


def _trust(scene):
    return {"certificate-authority-data": base64.b64encode(scene.authority.pem.encode()).decode()}


async def echoing_clusters(scene):
    new, url, trust = scene.markers.new, scene.tls_echo_url, _trust(scene)
    basic = json.loads(ops.kubeconfig_for(f"{url}/401", **trust))
    basic["users"][0]["user"] = {"username": "me", "password": new("echoed cluster password")}
    proxy = {"proxy-url": f"http://me:{new('proxy password')}@{urlsplit(scene.echo_url).netloc}"}
    kubeconfigs = {
        "bearer": ops.kubeconfig_for(f"{url}/500", new("echoed cluster token"), **trust),
        "basic": json.dumps(basic),
        "proxied": ops.kubeconfig_for(f"{url}/403", new("proxied token"), **trust, **proxy),
    }
    for name, kubeconfig in kubeconfigs.items():
        await ops.create_cluster(scene.admin, name, kubeconfig=kubeconfig)
    for name in kubeconfigs:
        await ops.cluster_when(scene.admin, name, lambda it: it["syncStatus"]["error"], PATIENCE)
    heard = scene.markers.found_in(scene.echo.said)
    assert {"echoed cluster token", "echoed cluster password"} <= heard.keys()


async def agent(scene):
    await ops.create_cluster(scene.admin, "agent")
    scene.markers.add("first cluster token", await agents.token_of(scene.admin, "agent"))
    token = (await scene.admin.one(agents.ROTATE, name="agent"))["clusterToken"]
    await agents.setup_commands(scene.admin, "agent")
    headers = {
        "Authorization": f"Bearer {scene.markers.add('cluster token', token)}",
        tunnel.VERSION_HEADER: "1",
        tunnel.CLUSTER_HEADER: "a-uid",
    }
    calling = connect(
        f"wss://127.0.0.1:{scene.server.port}{tunnel.PATH}",
        additional_headers=headers,
        subprotocols=[tunnel.PROTOCOL],
        ssl=scene.server.tls,
        proxy=None,
        open_timeout=PATIENCE,
    )
    async with calling:
        await scene.evidence.open_seals()


def app_of(scene, name):
    return _App(scene.admin, scene.cluster, scene.repository, name)


class _App(releases.App):
    @property
    def key(self):
        return {"cluster": NAME, "name": self.name}

    async def create(self, **spec):
        self.namespace = _NO_SECRETS if self.name == _NO_SECRETS else _NAMESPACE
        await self.api.call(releases.CREATE, cluster=NAME, release=self.input(**spec))

    async def when(self, condition):
        # Helm runs at a low priority, so a loaded machine holds it up most.
        async def probe():
            release = await self.get()
            assert condition(release), release
            return release

        return await eventually(probe, PATIENCE, 0.5)


async def helm_releases(scene):
    new, repository = scene.markers.new, scene.repository
    login = {"username": repository.username, "password": repository.password}
    scene.markers.add("repository password", repository.password)
    app = app_of(scene, NAME)
    values = {"password": new("values")}
    await app.install(values=values, chartRepoURL=repository.private_url, repoCredentials=login)
    change = releases.release_input(NAME, values={"password": new("changed values")})
    await scene.admin.call(releases.DIFF, cluster=NAME, release=change)
    await scene.admin.call(releases.UPDATE, cluster=NAME, release=change)
    await app.when(ops.is_synced)


async def failing_releases(scene):
    new = scene.markers.new

    def echoed_by(url):
        login = {"username": "me", "password": new(f"password echoed by {urlsplit(url).scheme}")}
        return {"chartRepoURL": url, "repoCredentials": login, "repoCaPem": scene.authority.pem}

    specs = {
        "template": {"valuesYaml": f"refuse: true\npassword: {new('values that a chart quotes')}"},
        "hook": {"preInstall": f"echo {new('script')}", "jobVars": {"backOffLimit": 0}},
        _NO_SECRETS: {"preInstall": f"echo {new('script that a cluster quotes')}"},
        "repository": echoed_by(f"{scene.tls_echo_url}/403"),
    }
    apps = [app_of(scene, name) for name in specs]
    for app in apps:
        await app.create(**specs[app.name])
    for app in apps:
        failed = await app.when(releases.has_failed)
        assert app.name != _NO_SECRETS or "you sent" in json.dumps(failed), failed


async def template(scene):
    service = templates.service(namespace=_NAMESPACE) | {"wait": False}
    await scene.admin.call(templates.INSTALL, cluster=NAME, service=service)
    await app_of(scene, service["metadata"]["name"]).when(ops.is_synced)


async def cluster_plugins(scene):
    """One fails on its node, and the cluster refuses the others. Each value is like a key file."""
    for name in (NAME, *_POLICIES):
        lines = [scene.markers.new(f"variable of the plugin {name}"), *["x" * 64] * 30]
        spec = {"install": plugins.pod(KEY="\n".join(lines)), "targets": {"clusterNames": [NAME]}}
        plugin = plugins.plugin_input(**spec) | {"metadata": {"name": name, "namespace": name}}
        await scene.admin.call(plugins.CREATE, p=plugin)

    async def have_been_quoted():
        for name in (NAME, *_POLICIES):
            found = json.dumps(await scene.admin.one(_PLUGIN_MESSAGES, name=name))
            assert ("install_failed" if name == NAME else "you sent") in found, found
        return True

    await eventually(have_been_quoted, PATIENCE, 0.5)


async def applied_manifests(scene):
    def manifests_with(new):
        keys = {"accessKey": "AKIAAPPLIED", "secretKey": new("applied AWS key")}
        aws = {"authMechanism": "secret_keys", "authSecretKeys": keys}
        chart = {"chartRepoURL": f"{scene.echo_url}/403", "values": {"key": new("applied values")}}
        kubeconfig = ops.kubeconfig_for(
            f"{scene.tls_echo_url}/500", new("applied kubeconfig"), **_trust(scene)
        )
        plugin = {
            "install": plugins.pod(KEY=new("applied variable")),
            "targets": {"selector": "no"},
        }
        return [
            manifests.manifest("CloudProviderSecret", "applied", cloudProviderName="aws", aws=aws),
            manifests.attached("applied", kubeconfig=kubeconfig),
            manifests.release("applied", "applied", **chart),
            manifests.manifest("ClusterPlugin", "applied", spec=plugin),
        ]

    for outcome in ("created", "changed"):
        text = "\n---\n".join(map(json.dumps, manifests_with(scene.markers.new)))
        files = [{"name": "fleet.yaml", "text": text}]
        await manifests.apply(scene.admin, *manifests_with(scene.markers.new), dryRun=True)
        result = await scene.admin.one(manifests.APPLY, files=files)
        assert {each["outcome"] for each in result["records"]} == {outcome}, result


async def replayed_credentials(scene):
    """A viewer sends each request again, with the same key."""
    device = f'gvpnDevice: {{displayName: "D", metadata: {{name: "d"}}, globalVPNName: "{NAME}"}}'
    calls = {
        "replayed token": 'infra_createToken(token: {name: "ci", role: member}) { secret }',
        "device's key": f"infra_createGlobalVPNDevice({device}) {{ secret: privateKey }}",
        "hub's credential": f'infra_issueVPNGatewayCredential(gvpn: "{NAME}") {{ secret }}',
    }
    for number, (name, call) in enumerate(calls.items()):
        body, key = {"query": f"mutation {{ it: {call} }}"}, {"Idempotency-Key": str(number)}
        first, again, viewers = [
            await api.send(body, key) for api in (scene.admin, scene.admin, scene.viewer)
        ]
        secret = scene.markers.add(name, first.json()["data"]["it"]["secret"])
        assert again.json() == first.json()
        scene.evidence.add("answers to a viewer", viewers.text)
    hub = Api(scene.admin.http, secret)
    (await hub.http.get(HUB_PATH, headers=hub.headers)).raise_for_status()


async def sessions(scene):
    add = scene.markers.add
    code = await create_link(Store(scene.database), scene.admin.token)
    ways = ({"token": add("JWT", scene.issuer.token())}, {"code": add("sign-in link", code)})
    for way in ways:
        async with scene.server.new_client() as http:
            (await http.post("/auth/session", json=way)).raise_for_status()
            add("session cookie", http.cookies["hotspot-session"])
            await Api(http, None).call("{ infra_me { role } }")


PLANTERS = (
    echoing_clusters,
    agent,
    helm_releases,
    failing_releases,
    template,
    cluster_plugins,
    replayed_credentials,
    sessions,
)
