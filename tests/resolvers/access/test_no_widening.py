"""The ways in which a grant's holder might reach further than the grant, one by one."""

import pytest

from entities.access.accounts import Role
from entities.access.grants import Right
from entities.access.rules import Action, Scope
from tests.support.api import grants, hosted_clusters, managed_clusters, node_pools, plugins
from tests.support.api.in_process import Api
from tests.support.api.manifests import APPLY, apply, hosted, managed, manifest, outcomes, pool
from tests.support.api.operations import (
    CREATE_DOMAIN,
    create_cluster,
    domain_input,
    kubeconfig_for,
)
from tests.support.api.sample_records import NOWHERE

RETRY = "mutation ($name: String!) { infra_retryCluster(name: $name) { id } }"
MOVE_DOMAIN = """mutation ($entry: DomainEntryIn!) {
  infra_updateDomainEntry(domainEntry: $entry) { id }
}"""
DELETE_DOMAIN = "mutation ($name: String!) { infra_deleteDomainEntry(domainName: $name) }"
DOMAINS = (
    "{ infra_listDomainEntries(pagination: {}) { edges { node { domainName clusterName } } } }"
)
REGIONS = "query ($secret: String!) { infra_listRegions(secretName: $secret) { name } }"


def labelled(record, **labels):
    return record | {"metadata": record["metadata"] | {"labels": labels}}


@pytest.fixture(scope="module")
async def admin(operator, gcp):
    """`shop` is built with the secret `gcp`; `dev` and `prod` are attached."""
    api = await operator.new_account()
    for name in ("gcp", "billing"):
        await managed_clusters.add_gcp_secret(api, gcp, name)
    attached = [
        labelled(manifest("BYOKCluster", name), env=name) | {"kubeconfig": kubeconfig_for(NOWHERE)}
        for name in ("dev", "prod")
    ]
    await apply(api, labelled(managed(), env="dev"), *attached)
    return api


@pytest.fixture(scope="module", params=["guest", "viewer"])
async def holder(admin, request):
    """A member of `dev` and `shop`. As a viewer it also sees what it may not use."""
    return await grants.guest_with(admin, account_role=request.param, clusterSelector="env=dev")


async def forbidden(api, query, /, **variables):
    refusal = await api.refusal(query, **variables)
    assert refusal["code"] == "FORBIDDEN", refusal
    return refusal["message"]


@pytest.mark.parametrize(
    "change",
    [
        'labels: {env: "dev", monitoring: "on"}',
        "labels: {}",
        "useAgent: true",
        "confirmDifferentCluster: true",
    ],
)
async def test_a_holder_neither_relabels_a_cluster_nor_points_it_elsewhere(holder, change):
    for name in ("dev", "prod"):
        update = f'mutation {{ infra_updateBYOKCluster(clusterName: "{name}", {change}) {{ id }} }}'
        assert "which no grant replaces" in await forbidden(holder, update)


async def test_a_holder_neither_creates_nor_deletes_a_cluster_nor_makes_one_expire(holder):
    for query, cluster in (
        (managed_clusters.CREATE, labelled(managed_clusters.managed_input("more"), env="dev")),
        (hosted_clusters.CREATE, hosted_clusters.hosted_input(hosted={"hostCluster": "dev"})),
        (managed_clusters.UPDATE, managed_clusters.change(ttlSeconds=600)),
    ):
        await forbidden(holder, query, c=cluster)
    await forbidden(holder, managed_clusters.DELETE, name="shop", cascade=True)
    await forbidden(holder, 'mutation { infra_deleteBYOKCluster(name: "dev") }')


async def test_a_holder_installs_no_plugin_and_joins_no_vpn(holder):
    spec = {"install": plugins.pod(), "targets": {"selector": "env=dev"}}
    for each in (manifest("ClusterPlugin", "addon", spec=spec), manifest("GlobalVPNDevice", "pc")):
        refusal = await holder.refusal(APPLY, records=[each])
        assert [it["code"] for it in refusal["violations"]] == ["FORBIDDEN"]


async def test_a_holder_gets_no_credential_that_outlives_the_grant(admin, holder):
    token = '{ infra_getBYOKCluster(name: "dev") { clusterToken } }'
    assert await holder.one(token) != await admin.one(token)
    for query in (
        'mutation { infra_rotateClusterToken(clusterName: "dev") { clusterToken } }',
        'mutation { infra_issueVPNGatewayCredential(gvpn: "", clusterName: "dev") { secret } }',
        '{ infra_getBYOKClusterSetupInstructions(name: "dev") { command } }',
        '{ infra_getJoinCommand(clusterName: "shop") { command } }',
        '{ infra_listOrphans(secretName: "gcp") { id } }',
    ):
        await forbidden(holder, query)


def test_no_grant_opens_boot_logs_or_plugins_secrets_or_a_control_planes_machines():
    scope = Scope("team", Role.VIEWER, rights=frozenset({Right("dev", None, Role.MEMBER)}))
    for action in (Action.READ_BOOT_LOGS, Action.READ_PLUGIN_SECRETS, Action.RECOVER_MACHINE):
        assert not scope.allows(action, "dev")
    assert scope.allows(Action.CHANGE_NODES, "dev")


async def test_a_holder_makes_pools_only_with_the_clusters_own_secret(admin, holder):
    def using(secret, most=2):
        wanted = node_pools.pool_input(f"{holder.name}-{secret}", 0, most, gcp=node_pools.on_gcp())
        return wanted | {"spec": wanted["spec"] | {"secretName": secret}}

    refusals = {
        await forbidden(holder, node_pools.CREATE, cluster="shop", pool=using(secret))
        for secret in ("billing", "absent")
    }
    assert len(refusals) == 1
    assert await holder.one(REGIONS, secret="gcp")
    await holder.call(node_pools.CREATE, cluster="shop", pool=using("gcp"))

    await admin.call(node_pools.CREATE, cluster="shop", pool=using("billing"))
    scaled = manifest("NodePool", "", clusterName="shop") | using("billing", 3)
    assert [*outcomes(await apply(holder, scaled)).values()] == ["changed"]


async def test_only_a_whole_clusters_member_asks_a_cloud_with_a_hidden_secret(admin):
    for secret, spec in [
        ("billing", {}),
        ("gcp", {"role": "viewer"}),
        ("gcp", {"namespaces": ["a"]}),
    ]:
        guest = await grants.guest_with(admin, clusterNames=["shop"], **spec)
        assert (await guest.refusal(REGIONS, secret=secret))["code"] == "NOT_FOUND"


async def test_a_holder_neither_takes_nor_gives_away_a_domain(admin, holder):
    theirs, own = (f"{each}.{holder.name}.example.com" for each in ("theirs", "own"))
    await admin.call(CREATE_DOMAIN, entry=domain_input(theirs, "prod"))
    await holder.call(CREATE_DOMAIN, entry=domain_input(own, "dev"))

    for query in (CREATE_DOMAIN, MOVE_DOMAIN):
        refusal = await holder.refusal(query, entry=domain_input(theirs, "dev"))
        assert refusal["code"] == "FORBIDDEN" or "prod" not in refusal["message"]
    await holder.post(DELETE_DOMAIN, name=theirs)
    await forbidden(holder, MOVE_DOMAIN, entry=domain_input(own, "prod"))
    await holder.call(MOVE_DOMAIN, entry=domain_input(own, "shop"))

    places = {each["domainName"]: each["clusterName"] for each in await admin.nodes(DOMAINS)}
    assert (places[theirs], places[own]) == ("prod", "shop")


async def test_a_refusal_names_the_grant_that_is_missing(holder):
    message = await forbidden(holder, RETRY, name="prod")
    assert "a member grant for the whole of cluster 'prod'" in message
    assert "fleetgraph can-i" in message


async def test_a_quotas_refusal_tells_a_guest_no_figures(operator, api, gcp):
    await managed_clusters.add_gcp_secret(api, gcp)
    await apply(api, managed())
    limit = "mutation { infra_setQuotas(limits: {nodes: 3}) { nodes { limit } } }"
    await Api(api.http, operator.token, api.account).call(limit)
    guest = await grants.guest_with(api, clusterNames=["shop"])

    assert "1 of its quota of 3 nodes" in (await api.refusal(APPLY, records=[pool()]))["message"]
    told = (await guest.refusal(APPLY, records=[pool()]))["message"]
    assert "too little left of its quota of nodes, and this needs 5 more" in told


async def test_a_replay_is_withheld_once_the_grant_has_gone(admin):
    guest = await grants.guest_with(admin, clusterNames=["shop"])
    await grants.create_grant(admin, "kept", subjects=[guest.name], clusterNames=["dev"])

    async def retry():
        body = {"query": RETRY, "variables": {"name": "shop"}}
        headers = guest.headers | {"Idempotency-Key": "once"}
        return (await guest.http.post("/graphql", json=body, headers=headers)).json()

    first = await retry()
    assert first["data"]["infra_retryCluster"]
    assert await retry() == first
    await grants.delete_grant(admin, guest.name)
    assert "so its result is withheld" in (await retry())["errors"][0]["message"]


class TestHosts:
    """A hosted cluster's keys are Secrets in its host."""

    @pytest.fixture(autouse=True)
    async def _host(self, api):
        await apply(api, labelled(manifest("BYOKCluster", "host"), env="dev"))

    async def changes_host(self, guest):
        body = await guest.post(CREATE_DOMAIN, entry=domain_input("a.example.com", "host"))
        await guest.post(DELETE_DOMAIN, name="a.example.com")
        return "errors" not in body.json()

    async def test_no_cluster_is_hosted_where_outsiders_could_read_its_keys(self, api):
        await grants.create_grant(api, "developers", clusterSelector="env=dev")
        await grants.create_grant(api, "readers", clusterNames=["host"], role="viewer")
        await grants.create_grant(api, "shop-team", clusterNames=["host"], namespaces=["shop"])
        member, outside = await api.with_role("member"), hosted("ci", "host")

        assert (
            "grant ('developers') covers"
            in (await api.refusal(APPLY, records=[outside]))["message"]
        )
        assert (
            "A member grant covers" in (await member.refusal(APPLY, records=[outside]))["message"]
        )
        await apply(member, labelled(outside, env="dev"))

    async def test_a_grant_for_a_host_must_cover_what_it_hosts(self, api):
        await apply(api, hosted("ci", "host"))
        wanted = grants.grant_input("developers", clusterNames=["host"])

        assert "hosted cluster ci;" in (await api.refusal(grants.CREATE, grant=wanted))["message"]
        assert await self.changes_host(await grants.guest_with(api, clusterNames=["host", "ci"]))

    async def test_a_host_is_withheld_while_a_cluster_on_it_has_left_the_grant(self, api):
        outer, inner = labelled(hosted("ci", "host"), env="dev"), hosted("inner", "ci")
        await apply(api, outer, labelled(inner, env="dev"))
        guest = await grants.guest_with(api, clusterSelector="env=dev")
        await create_cluster(api, "other")
        await grants.create_grant(api, "more", subjects=[guest.name], clusterNames=["other"])

        for env, is_given in (("prod", False), ("dev", True)):
            await apply(api, labelled(inner, env=env))
            assert await self.changes_host(guest) is is_given

    async def test_a_hosted_clusters_holder_places_no_pod_in_its_host(self, api):
        await apply(api, hosted("ci", "host"))
        guest = await grants.guest_with(api, clusterNames=["ci"])
        pods = {"hostCluster": "host", "apiServer": {"image": "registry.example.com/mine:1"}}

        await forbidden(guest, hosted_clusters.UPDATE, c=hosted_clusters.hosted_input(hosted=pods))
