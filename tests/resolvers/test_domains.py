import asyncio

from tests.support.api import operations as ops

GET = "query ($n: String!) { infra_getDomainEntry(domainName: $n) { cluster { displayName } } }"
UPDATE = (
    "mutation ($e: DomainEntryIn!) { infra_updateDomainEntry(domainEntry: $e) { clusterName } }"
)
LIST = """{ infra_listDomainEntries(pagination: {orderBy: "domainName"}) {
  edges { node { domainName } }
} }"""


async def test_every_spelling_names_the_same_entry(api):
    await ops.create_cluster(api, "c")
    created = await api.one(ops.CREATE_DOMAIN, entry=ops.domain_input("*.Bücher.Example.", "c"))
    again = await api.refusal(ops.CREATE_DOMAIN, entry=ops.domain_input("*.bücher.example", "c"))

    assert created == {"domainName": "*.xn--bcher-kva.example"}
    assert again["code"] == "ALREADY_EXISTS"
    assert await api.one(GET, n="*.BÜCHER.example") == {"cluster": {"displayName": "c"}}


async def test_an_entry_needs_a_host_name_and_an_existing_cluster(api):
    url = await api.refusal(ops.CREATE_DOMAIN, entry=ops.domain_input("https://a.test", "c"))
    homeless = await api.refusal(ops.CREATE_DOMAIN, entry=ops.domain_input("a.test", "c"))
    assert url["paths"] == ["domainEntry.domainName"]
    assert homeless["code"] == "NOT_FOUND"


async def test_a_moved_entry_outlives_its_first_cluster(api):
    for name in ("old", "new"):
        await ops.create_cluster(api, name)
    await api.call(ops.CREATE_DOMAIN, entry=ops.domain_input("a.test", "old"))
    await api.call(UPDATE, e=ops.domain_input("a.test", "new"))

    await api.call(ops.DELETE_CLUSTER, name="old")
    assert await api.nodes(LIST) == [{"domainName": "a.test"}]
    await api.call(ops.DELETE_CLUSTER, name="new")
    assert await api.nodes(LIST) == []


async def test_entries_created_while_their_cluster_is_deleted_are_not_left_behind(api):
    await ops.create_cluster(api, "c")
    creations = [
        api.post(ops.CREATE_DOMAIN, entry=ops.domain_input(f"n{n}.test", "c")) for n in range(12)
    ]
    await asyncio.gather(*creations[:6], api.call(ops.DELETE_CLUSTER, name="c"), *creations[6:])
    assert await api.nodes(LIST) == []
