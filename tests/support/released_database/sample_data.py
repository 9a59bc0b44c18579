"""Fills a database through the product. Each step returns requests to record, by name."""

from base64 import b64encode
from datetime import timedelta

from adapters.mongo.reconciling.leases import Leases
from adapters.oidc import Issuers
from entities.access.accounts import ACCOUNTS
from entities.access.session import TOKEN_COOKIE
from entities.base import now
from entities.built_clusters.cluster import BUILT_CLUSTERS
from entities.records.idempotency import KEY_HEADER
from entities.vpns.gateway_protocol import HUB_PATH
from services.access import cut_offs, sessions
from services.access.tokens import LOCAL_OPERATOR
from services.agents import sign_in as agent_sign_in
from services.reconcilers.events.expiries import report_expiries
from services.reconcilers.runtime.job import Job
from tests.support.api import hosted_clusters, manifests, plugins, releases
from tests.support.api.in_process import OPERATOR_TOKEN, Api, client_of
from tests.support.api.managed_clusters import add_pool, managed_input
from tests.support.api.node_pools import on_demand
from tests.support.api.operations import CREATE_CLUSTER, cluster_input, is_synced
from tests.support.api.sample_records import MANAGED, NAME, populate
from tests.support.components import admission
from tests.support.components.agents import token_of
from tests.support.components.canned_http import serving
from tests.support.components.charts import ChartRepository
from tests.support.components.oidc import BareIssuer
from tests.support.lab import vpn_lab
from tests.support.released_database.exchanges import graphql_request, reads
from tests.support.sealing import seal_as_reconcilers_do

_CLUSTER = "shop"
_ME = "{ infra_me { userId accountName role isOperator } }"
_SET_QUOTAS = "mutation { infra_setQuotas(limits: {clusters: 20, nodes: 200}) { nodes { used } } }"
_RECONCILED = (
    "Clusters",
    "NodePools",
    "Machines",
    "Services",
    "HelmReleases",
    "ClusterPlugins",
)


async def reconciled_account(cloud):
    """What reconcilers store: a running cluster, with a release, a plugin and a joining worker."""
    api, repository = cloud.api, ChartRepository()
    await cloud.create_cluster(_CLUSTER, "aws", distribution="kubeadm")
    with serving(repository.respond) as origin:
        repository.publish(releases.app_chart(NAME, "1.0.0"))
        chart = {"chartRepoURL": f"{origin}/public", "chartName": NAME}
        release = releases.release_input(NAME, **chart, values={"password": "marker-secret"})
        await api.call(releases.CREATE, cluster=_CLUSTER, release=release)

        async def is_deployed():
            return is_synced(await api.one(releases.GET, cluster=_CLUSTER, name=NAME))

        await cloud.until(is_deployed)
    await api.call(plugins.CREATE, p=plugins.plugin_input(targets={"selector": ""}))

    async def has_a_run():
        found = plugins.installations(await api.one(plugins.GET))
        return found and found[_CLUSTER]["lastRun"]

    await cloud.until(has_a_run)
    cloud.joins = lambda machine: machine.is_control_plane
    await add_pool(api, _CLUSTER, NAME, 1, cloudProvider="aws", gcp=None, aws=on_demand(gpu=False))

    async def has_a_join_token():
        return any(each.sealed and each.secret_given_at for each in await cloud.machines(_CLUSTER))

    await cloud.until(has_a_join_token)
    return {
        f"{name} as reconciled": request
        for name, request in reads(api.headers, {"clusterName": _CLUSTER})
        if name.removeprefix("infra_list") in _RECONCILED
    }


async def populated_account(backend, gcp):
    """One of everything that callers store. No reconciler may run."""
    async with client_of(backend) as http:
        api = Api(http, OPERATOR_TOKEN, "default")
        await populate(api, backend, gcp)
        await api.call(hosted_clusters.CREATE, c=hosted_clusters.hosted_input())
        await manifests.apply(api, manifests.manifest("GlobalVPNDevice", "applied"), set="office")
        await seal_as_reconcilers_do(backend, api.account)
        await _upload_a_chart(api)
        await api.call(_SET_QUOTAS)
        await _warn_of_an_expiry(backend, api)
        await _register_with_a_plugin(backend, api)
        keyed = await _connect_an_agent(backend, api)
        found = dict(reads(api.headers, {}))
        # First, because reading a credential adds an event.
        events = {"infra_listEvents": found.pop("infra_listEvents")}
        return events | found | keyed | await _credentials(backend, api)


async def _upload_a_chart(api):
    chart = {"archive": b64encode(releases.app_chart(NAME, "1.0.0")).decode()}
    sources = [{"kind": "Secret", "name": NAME}]
    release = releases.release_input(
        "uploaded", localChart=chart, valuesFrom=sources, dependsOn=[NAME]
    )
    await api.call(releases.CREATE, cluster=NAME, release=release)


async def _warn_of_an_expiry(backend, api):
    """The expiry is then taken back, so that it deletes nothing in a later test."""
    clusters, key = backend.store.records(BUILT_CLUSTERS, api.account), {"metadata.name": MANAGED}
    await clusters.set(key, {"expiresAt": now() + timedelta(minutes=30)})
    account = await backend.store.records(ACCOUNTS, api.account).get({})
    lease = await Leases(backend.store).acquire(account.id)
    await report_expiries(backend.store, Job(ACCOUNTS, account, lease))
    expiring = await clusters.get(key)
    await clusters.save(expiring, expiring.model_copy(update={"expires_at": None}))


async def _register_with_a_plugin(backend, api):
    async with admission.bench_on(backend, api) as bench:
        await bench.plugin(NAME, Deregister=None)
        admitted = managed_input("admitted", spec=admission.using((NAME, {"tier": "gold"})))
        await (await bench.serve()).call(admission.CREATE, c=admitted)
        await bench.backend.admission.close()


async def _connect_an_agent(backend, api):
    headers = api.headers | {KEY_HEADER: "once"}
    keyed = graphql_request(headers, CREATE_CLUSTER, cluster=cluster_input("by-agent"))
    await api.http.request(**keyed)
    greeting = agent_sign_in.Greeting(await token_of(api, "by-agent"), "1", NAME, "127.0.0.1")
    await agent_sign_in.sign_in(backend, greeting)
    return {"a repeated mutation": keyed}


async def _credentials(backend, api):
    viewer = await api.with_role("viewer")
    session = await backend.authenticator.sign_in(viewer.token, timedelta(hours=1))
    await sessions.create_link(backend.store, OPERATOR_TOKEN)
    issuer = BareIssuer()
    issuer.url = "https://sso.example.com"
    trusted, leaver = Issuers([issuer.trusted()]), f"oidc:{issuer.url}#leaver"
    await cut_offs.cut_off(backend.store, trusted, LOCAL_OPERATOR, leaver)
    hub = {"Authorization": f"Bearer {await vpn_lab.issue(api, gvpn=NAME)}"}
    return {
        "a viewer's token": graphql_request(viewer.headers, _ME),
        "a session": graphql_request({"Cookie": f"{TOKEN_COOKIE}={session.secret}"}, _ME),
        "a gateway's plan": {"method": "GET", "url": HUB_PATH, "headers": hub},
    }
