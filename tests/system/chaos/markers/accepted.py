"""Secrets that the server takes or makes. Each planter returns once they have been put to use."""

import base64
import gzip
import json
from base64 import b64encode
from urllib.parse import urlsplit

from websockets.asyncio.client import connect

from adapters.agent_program import tunnel
from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.vpns.gateway_protocol import HUB_PATH
from services.access.sessions import create_link
from services.kubeconfigs.authority import proxy_authority
from tests.support.api import (
    fleet_releases,
    kubeconfigs,
    manifests,
    plugins,
    releases,
    templates,
    vpns,
    webhooks,
)
from tests.support.api import operations as ops
from tests.support.api.in_process import Api
from tests.support.api.sample_records import NAME
from tests.support.components import agents
from tests.support.components.charts import build_chart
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


async def attach_cluster(environment):
    """First with a client key, then with a token."""
    cluster, markers = environment.cluster, environment.markers
    policies = _POLICIES | {_NO_SECRETS: ("secrets", "Forbidden")}
    await cluster.apply(*(it for name in policies for it in quoting_policy(name, *policies[name])))
    markers.add_private_keys("kubeconfig's client key", cluster.admin.key_pem)
    await ops.attach(environment.admin, NAME, cluster.kubeconfig)
    kubeconfig = await cluster.kubeconfig_for("server", _EVERYTHING)
    markers.add("kubeconfig's token", kubeconfig.split("token: ")[1].split()[0].rpartition(".")[2])
    await environment.admin.call(_REPLACE_KUBECONFIG, name=NAME, kubeconfig=kubeconfig)
    await ops.cluster_when(environment.admin, NAME, ops.is_synced)
    await vpns.create_vpn(environment.admin, NAME, endpoint=vpns.ENDPOINT, CIDR="10.192.0.0/12")


def _trust(environment):
    return {
        "certificate-authority-data": base64.b64encode(environment.authority.pem.encode()).decode()
    }


async def echoing_clusters(environment):
    new, url, trust = environment.markers.new, environment.tls_echo_url, _trust(environment)
    basic = json.loads(ops.kubeconfig_for(f"{url}/401", **trust))
    basic["users"][0]["user"] = {"username": "me", "password": new("echoed cluster password")}
    proxy = {
        "proxy-url": f"http://me:{new('proxy password')}@{urlsplit(environment.echo_url).netloc}"
    }
    kubeconfigs = {
        "bearer": ops.kubeconfig_for(f"{url}/500", new("echoed cluster token"), **trust),
        "basic": json.dumps(basic),
        "proxied": ops.kubeconfig_for(f"{url}/403", new("proxied token"), **trust, **proxy),
    }
    for name, kubeconfig in kubeconfigs.items():
        await ops.create_cluster(environment.admin, name, kubeconfig=kubeconfig)
    for name in kubeconfigs:
        await ops.cluster_when(
            environment.admin, name, lambda it: it["syncStatus"]["error"], PATIENCE
        )
    heard = environment.markers.found_in(environment.echo.said)
    assert {"echoed cluster token", "echoed cluster password"} <= heard.keys()


async def agent(environment):
    await ops.create_cluster(environment.admin, "agent")
    environment.markers.add(
        "first cluster token", await agents.token_of(environment.admin, "agent")
    )
    token = (await environment.admin.one(agents.ROTATE, name="agent"))["clusterToken"]
    await agents.setup_commands(environment.admin, "agent")
    headers = {
        "Authorization": f"Bearer {environment.markers.add('cluster token', token)}",
        tunnel.VERSION_HEADER: "1",
        tunnel.CLUSTER_HEADER: "a-uid",
    }
    calling = connect(
        f"wss://127.0.0.1:{environment.server.port}{tunnel.PATH}",
        additional_headers=headers,
        subprotocols=[tunnel.PROTOCOL],
        ssl=environment.server.tls,
        proxy=None,
        open_timeout=PATIENCE,
    )
    async with calling:
        await environment.evidence.open_seals()


def app_of(environment, name):
    return _App(environment.admin, environment.cluster, environment.repository, name)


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


async def helm_releases(environment):
    new, repository = environment.markers.new, environment.repository
    login = {"username": repository.username, "password": repository.password}
    environment.markers.add("repository password", repository.password)
    app = app_of(environment, NAME)
    values = {"password": new("values")}
    await app.install(values=values, chartRepoURL=repository.private_url, repoCredentials=login)
    override = {"clusterSelector": "a=b", "values": {"password": new("override")}}
    fleet = {"values": {"password": new("fleet values")}, "overrides": [override]}
    fleet |= {"chartRepoURL": repository.url, "chartName": app.chart, "clusterSelector": "a=b"}
    await environment.admin.call(fleet_releases.CREATE, r=fleet_releases.fleet_input(**fleet))
    change = releases.release_input(NAME, values={"password": new("changed values")})
    await environment.admin.call(releases.DIFF, cluster=NAME, release=change)
    await environment.admin.call(releases.UPDATE, cluster=NAME, release=change)
    await app.when(ops.is_synced)


async def local_sources(environment):
    """The archive is not compressed, so that its marker can be found once it is unsealed."""
    new = environment.markers.new
    chart = build_chart("local", "1.0.0", {}, f"password: {new('uploaded chart')}\n")
    archive = b64encode(gzip.compress(gzip.decompress(chart), compresslevel=0)).decode()
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "plain"}}
    manifests = json.dumps(secret | {"stringData": {"a": new("plain manifest")}})
    specs = {"uploaded": {"localChart": {"archive": archive}}, "plain": {"manifests": manifests}}
    for name, spec in specs.items():
        app = app_of(environment, name)
        release = releases.release_input(name, app.namespace, **spec)
        await environment.admin.call(releases.CREATE, cluster=NAME, release=release)
        await app.when(ops.is_synced)


async def failing_releases(environment):
    new = environment.markers.new

    def echoed_by(url):
        login = {"username": "me", "password": new(f"password echoed by {urlsplit(url).scheme}")}
        return {
            "chartRepoURL": url,
            "repoCredentials": login,
            "repoCaPem": environment.authority.pem,
        }

    specs = {
        "template": {"valuesYaml": f"refuse: true\npassword: {new('values that a chart quotes')}"},
        "hook": {"preInstall": f"echo {new('script')}", "jobVars": {"backOffLimit": 0}},
        _NO_SECRETS: {"preInstall": f"echo {new('script that a cluster quotes')}"},
        "repository": echoed_by(f"{environment.tls_echo_url}/403"),
    }
    apps = [app_of(environment, name) for name in specs]
    for app in apps:
        await app.create(**specs[app.name])
    for app in apps:
        failed = await app.when(releases.has_failed)
        assert app.name != _NO_SECRETS or "you sent" in json.dumps(failed), failed


async def template(environment):
    service = templates.service(namespace=_NAMESPACE) | {"wait": False}
    await environment.admin.call(templates.INSTALL, cluster=NAME, service=service)
    await app_of(environment, service["metadata"]["name"]).when(ops.is_synced)


async def cluster_plugins(environment):
    """One fails on its node, and the cluster refuses the others. Each value is like a key file."""
    for name in (NAME, *_POLICIES):
        lines = [environment.markers.new(f"variable of the plugin {name}"), *["x" * 64] * 30]
        spec = {"install": plugins.pod(KEY="\n".join(lines)), "targets": {"clusterNames": [NAME]}}
        plugin = plugins.plugin_input(**spec) | {"metadata": {"name": name, "namespace": name}}
        await environment.admin.call(plugins.CREATE, p=plugin)

    async def have_been_quoted():
        for name in (NAME, *_POLICIES):
            found = json.dumps(await environment.admin.one(_PLUGIN_MESSAGES, name=name))
            assert ("install_failed" if name == NAME else "you sent") in found, found
        return True

    await eventually(have_been_quoted, PATIENCE, 0.5)


async def webhook(environment):
    """Its receiver quotes what it is sent."""
    markers, admin = environment.markers, environment.admin
    key = base64.b64encode(markers.new("webhook's signing key").ljust(32)[:64].encode()).decode()
    url = f"{environment.echo_url}/403/{markers.new('URL of a webhook')}"
    secret = markers.add("webhook's secret", f"whsec_{key}")
    await webhooks.create_webhook(admin, url, NAME, secret=secret, actions=["expired"])
    await admin.call(webhooks.TEST, name=NAME)
    assert (await webhooks.settled(admin, NAME))[0]["responseStatus"] == 403


async def applied_manifests(environment):
    def manifests_with(new):
        keys = {"accessKey": "AKIAAPPLIED", "secretKey": new("applied AWS key")}
        aws = {"authMechanism": "secret_keys", "authSecretKeys": keys}
        chart = {
            "chartRepoURL": f"{environment.echo_url}/403",
            "values": {"key": new("applied values")},
        }
        kubeconfig = ops.kubeconfig_for(
            f"{environment.tls_echo_url}/500", new("applied kubeconfig"), **_trust(environment)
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
        text = "\n---\n".join(map(json.dumps, manifests_with(environment.markers.new)))
        files = [{"name": "fleet.yaml", "text": text}]
        await manifests.apply(
            environment.admin, *manifests_with(environment.markers.new), dryRun=True
        )
        result = await environment.admin.one(manifests.APPLY, files=files)
        assert {each["outcome"] for each in result["records"]} == {outcome}, result


async def replayed_credentials(environment):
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
            await api.send(body, key)
            for api in (environment.admin, environment.admin, environment.viewer)
        ]
        secret = environment.markers.add(name, first.json()["data"]["it"]["secret"])
        assert again.json() == first.json()
        environment.evidence.add("answers to a viewer", viewers.text)
    hub = Api(environment.admin.http, secret)
    (await hub.http.get(HUB_PATH, headers=hub.headers)).raise_for_status()


async def sessions(environment):
    add = environment.markers.add
    code = await create_link(Store(environment.database), environment.admin.token)
    ways = ({"token": add("JWT", environment.issuer.token())}, {"code": add("sign-in link", code)})
    for way in ways:
        async with environment.server.new_client() as http:
            (await http.post("/auth/session", json=way)).raise_for_status()
            add("session cookie", http.cookies["hotspot-session"])
            await Api(http, None).call("{ infra_me { role } }")


async def proxy_kubeconfig(environment):
    """This server has a certificate, so it would not make its own CA."""
    keys = KeyRing.load(environment.server.data_dir / "key-ring.json")
    await proxy_authority(Store(environment.database), keys)
    issued, admin = await kubeconfigs.issue(environment.admin, NAME), environment.admin
    holder = Api(admin.http, environment.markers.add("kubeconfig", kubeconfigs.secret_of(issued)))
    address = urlsplit(json.loads(issued["text"])["clusters"][0]["cluster"]["server"])
    (await admin.http.get(f"{address.path}/version", headers=holder.headers)).raise_for_status()
    await holder.refusal("{ infra_me { role } }")


PLANTERS = (
    webhook,
    echoing_clusters,
    agent,
    helm_releases,
    local_sources,
    failing_releases,
    template,
    cluster_plugins,
    replayed_credentials,
    sessions,
    proxy_kubeconfig,
)
