"""A mixed load in which every name and query text is new, and all that is made is removed."""

import asyncio
import itertools
import secrets
import time
from collections import Counter
from contextlib import suppress

from adapters.mongo.lists.counts import KEPT_COUNTS
from schema.fast.views import CACHE_BYTES
from tests.support.api import operations as ops
from tests.support.api import releases, vpns
from tests.support.api.waits import wait
from tests.support.components.monitoring import scrape
from tests.support.components.sockets import CHANGES, connected, opened
from tests.system.chaos.patient_api import PatientApi

STEADY = "steady"
SIMULATED_CLUSTERS = 3
"""One stays attached, one comes and goes, and one is given a wrong token."""

_DASHBOARD = """{
  infra_listEvents { edges { node { action kind name } } }
  infra_listBYOKClusters { totalCount edges { node { stale status { isReady } } } }
  infra_listPVCs { edges { node { displayName status { phase } } } }
}"""
_PODS = """{ infra_listPods(pq: {first: 100}) { edges { node {
  %s: id clusterName metadata { name namespace labels } status { phase restarts }
} } } }"""
_COUNT = '%s: infra_listNodes(search: {text: {matchType: exact, exact: "%s"}}) { totalCount }'
_NEW_TOKEN = "mutation ($t: TokenIn!) { infra_createToken(token: $t) { id secret } }"
_REVOKE = "mutation ($id: ID!) { infra_revokeToken(id: $id) }"
_APPLY = """mutation ($records: [Map!], $dry: Boolean) {
  infra_apply(records: $records, dryRun: $dry) { __typename }
}"""
_DELETE_DOMAIN = "mutation ($name: String!) { infra_deleteDomainEntry(domainName: $name) }"
_DELETE_SECRET = "mutation ($name: String!) { infra_deleteProviderSecret(secretName: $name) }"


def _every(seconds):
    def mark(activity):
        activity.period = seconds
        return activity

    return mark


class Load:
    def __init__(self, api, order, kubeconfigs, metrics_port, app):
        """`order` commands the simulator, and `app` is a release for a real cluster."""
        self._api, self._order, self._kubeconfigs = api, order, kubeconfigs
        self._metrics_port, self._app = metrics_port, app
        self._socket_url = f"ws://127.0.0.1:{api.http.base_url.port}/graphql"
        self._numbers = itertools.count()
        self.done = Counter()
        self.activities = [
            getattr(self, name) for name, it in vars(Load).items() if hasattr(it, "period")
        ]

    async def attach(self):
        await ops.attach(self._api, STEADY, self._kubeconfigs[0])
        await ops.attach(self._api, releases.CLUSTER, self._app.cluster.kubeconfig)

    async def fill_caches(self):
        """Those that the paced load would take too long to fill."""
        for _ in range(KEPT_COUNTS // 40):
            await self._count(50)
        rendered = 0
        while rendered < CACHE_BYTES // 2:
            # A record takes more than twice its JSON in the cache.
            rendered += len((await self._api.post(_PODS % self._name())).content)

    async def repeat(self, times):
        """All activities side by side, unpaced. The rare ones run once."""

        async def repeated(activity):
            for _ in range(times if activity.period < 10 else 1):
                await self._do(activity)

        await asyncio.gather(*map(repeated, self.activities))

    async def keep_up(self, seconds):
        end = time.monotonic() + seconds

        async def paced(activity):
            while (began := time.monotonic()) < end:
                await self._do(activity)
                await asyncio.sleep(min(began + activity.period, end) - time.monotonic())

        async with asyncio.TaskGroup() as group:
            for activity in self.activities:
                group.create_task(paced(activity))

    async def _do(self, activity):
        await activity()
        self.done[activity.__name__] += 1

    def _name(self):
        return f"n{next(self._numbers)}"

    async def _count(self, lists):
        names = [self._name() for _ in range(lists)]
        await self._api.call(f"{{ {' '.join(_COUNT % (name, name) for name in names)} }}")

    @_every(0.2)
    async def new_queries(self):
        assert await self._api.nodes(_PODS % self._name())
        await self._count(1)

    @_every(0.25)
    async def dashboard_reads(self):
        await self._api.call(_DASHBOARD)

    @_every(1)
    async def refusals(self):
        assert "errors" in (await self._api.post(f"{{ {self._name()} }}")).json()
        assert (await self._api.refusal(ops.GET_CLUSTER, name=self._name()))["code"] == "NOT_FOUND"

    @_every(2)
    async def records(self):
        name = self._name()
        token = await self._api.one(_NEW_TOKEN, t={"name": name, "role": "member"})
        api, domain = PatientApi(self._api.http, token["secret"]), f"{name}.example.test"
        keys = {"accessKey": "AKIASOAK", "secretKey": secrets.token_hex()}
        aws = {"authMechanism": "secret_keys", "authSecretKeys": keys}
        await api.call(ops.CREATE_SECRET, secret=ops.secret_input(name, aws=aws))
        await vpns.create_device(api, name)
        for dry in (True, False):
            entry = {"kind": "DomainEntry", **ops.domain_input(domain, STEADY)}
            await api.call(_APPLY, records=[entry], dry=dry)
        await api.call(_DELETE_DOMAIN, name=domain)
        await api.call(vpns.DELETE_DEVICE, name=name)
        await api.call(_DELETE_SECRET, name=name)
        await self._api.call(_REVOKE, id=token["id"])

    @_every(5)
    async def attached_clusters(self):
        name = self._name()
        await ops.create_cluster(self._api, name, kubeconfig=self._kubeconfigs[1])
        await wait(self._api, "BYOKCluster", name)
        await self._detach(name)

    @_every(5)
    async def refusing_clusters(self):
        name = self._name()
        await ops.create_cluster(self._api, name, kubeconfig=self._kubeconfigs[2])
        await ops.cluster_when(self._api, name, lambda cluster: cluster["syncStatus"]["error"])
        await self._detach(name)

    async def _detach(self, name):
        await self._api.call(ops.DELETE_CLUSTER, name=name)
        waited = await wait(self._api, "BYOKCluster", name, until="DELETED")
        assert waited["outcome"] == "REACHED", waited

    @_every(0.2)
    async def mirrored_changes(self):
        await self._order("change", cluster=0)

    @_every(60)
    async def expired_watches(self):
        await self._order("expire")

    @_every(20)
    async def helm_releases(self):
        self._app.name = self._name()
        await self._app.install(values={"greeting": self._app.name})
        await self._app.delete()
        await self._app.gone()

    @_every(0.5)
    async def subscriptions(self):
        async with connected(self._socket_url, self._api) as client:
            await client.subscribe(CHANGES, kind="BYOKCluster", name=self._name())
            pods = await client.subscribe(CHANGES, kind="Pod", cluster=STEADY)
            await self._order("change", cluster=0)
            await client.next(pods)
            if self.done["subscriptions"] % 2:
                client.websocket.transport.abort()
            else:
                await client.send("complete", id=pods)

    @_every(1)
    async def long_polls(self):
        """One runs out, and the client of the other goes away."""

        async def abandoned():
            with suppress(TimeoutError):
                async with asyncio.timeout(0.5):
                    await wait(self._api, "BYOKCluster", STEADY, until="DELETED", seconds=3600)

        await asyncio.gather(
            abandoned(), wait(self._api, "BYOKCluster", STEADY, until="DELETED", seconds=1)
        )

    @_every(1)
    async def failed_sign_ins(self):
        stranger = PatientApi(self._api.http, secrets.token_urlsafe())
        assert (await stranger.post("{ infra_me { role } }")).status_code == 401
        async with opened(self._socket_url) as client:
            await client.send("connection_init", payload=stranger.headers)
            await client.closing()

    @_every(5)
    async def scrapes(self):
        assert (await scrape(self._metrics_port)).samples
