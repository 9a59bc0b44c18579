"""Creating and changing clusters before scripted plugins. No reconciler runs here."""

import asyncio
import json

import grpc
import pytest

from tests.support.api.managed_clusters import add_gcp_secret, change, managed_input
from tests.support.api.operations import create_cluster
from tests.support.components.admission import CREATE, GET, UPDATE, Raw, add, bench_on, hang, using
from tests.support.seeding import dump

LIST = """{ infra_listAdmissionPlugins {
  name mandatory parameters timeoutSeconds skipWhenUnavailable
} }"""


@pytest.fixture
async def bench(backend, api, gcp):
    await add_gcp_secret(api, gcp)
    async with bench_on(backend, api) as bench:
        yield bench


def labelled(**labels):
    return {"metadata": {"name": "shop", "labels": labels}}


async def test_defaults_come_first_then_patches_in_order_then_validation(bench):
    first = await bench.plugin(
        "first",
        MutateCluster=[
            add("/spec/distribution", "kubeadm"),
            add("/spec/plugins/-", {"name": "judge"}),
            add("/metadata/labels/by", "first"),
        ],
    )
    second = await bench.plugin("second", MutateCluster=[add("/metadata/labels/by", "second")])
    judge = await bench.plugin("judge", ValidateClusterCreate=[])
    unused = await bench.plugin("unused", MutateCluster=[])
    api = await bench.serve()

    cluster = await api.one(CREATE, c=managed_input(spec=using("second", "first")))

    assert cluster["metadata"]["labels"] == {"by": "first"}
    assert (cluster["spec"]["distribution"], cluster["spec"]["version"]) == ("kubeadm", "v1.36.5")
    [(_, [earliest])], [(_, [later])] = second.calls, first.calls
    assert (earliest["spec"]["distribution"], earliest["globalVPN"]) == ("k3s", "default")
    assert later["metadata"]["labels"] == {"by": "second"}
    [(method, [judged])] = judge.calls
    assert (method, judged["spec"]["distribution"]) == ("ValidateClusterCreate", "kubeadm")
    assert (judged["accountName"], judged["createdBy"]["userName"]) == (api.account, "a-admin")
    assert unused.calls == []


async def test_built_in_violations_and_every_veto_come_in_one_error(bench):
    await bench.plugin("slip", MutateCluster=[add("/spec/version", "1.2.3")])
    await bench.plugin("one", ValidateClusterCreate=[("spec.gcp.region", "is\ntoo far")])
    await bench.plugin("two", ValidateClusterCreate=[("", "")])
    api = await bench.serve()
    before = await dump(bench.backend, api.account)

    refusal = await api.refusal(CREATE, c=managed_input(spec=using("slip", "one", "two")))

    assert refusal["code"] == "BAD_INPUT"
    assert refusal["paths"] == ["cluster.spec.version", "cluster.spec.gcp.region", "cluster"]
    built_in, *vetoes = (each["message"] for each in refusal["violations"])
    assert built_in.endswith("(the admission plugin 'slip' set it)")
    assert vetoes == ["is too far (admission plugin 'one')", "is refused (admission plugin 'two')"]
    assert await dump(bench.backend, api.account) == before


async def test_a_mandatory_plugin_and_its_parameters_cannot_be_escaped(bench):
    fixed = {"mandatory": True, "parameters": {"regions": "eu"}}
    law = await bench.plugin("law", fixed, ValidateClusterChange=[])
    hint = await bench.plugin("hint", {"parameters": {"a": "1", "b": "1"}}, MutateCluster=[])
    api = await bench.serve()

    listed = await (await api.with_role("viewer")).one(LIST)
    assert listed[0] == {"name": "law", "timeoutSeconds": 30, "skipWhenUnavailable": False} | fixed
    wrong = using("ghost", ("law", {"regions": "us"}), "hint", "hint")
    assert (await api.refusal(CREATE, c=managed_input(spec=wrong)))["paths"] == [
        "cluster.spec.plugins.0.name",
        "cluster.spec.plugins.1.parameters.regions",
        "cluster.spec.plugins.3.name",
    ]
    created = await api.one(CREATE, c=managed_input(spec=using(("hint", {"b": "2"}))))
    assert created["spec"]["plugins"] == using(("hint", {"b": "2"}), "law")["plugins"]
    assert hint.calls[0][1][0]["spec"]["plugins"] == [
        {"name": "hint", "parameters": {"a": "1", "b": "2"}},
        {"name": "law", "parameters": {}},
    ]
    updated = await api.one(UPDATE, c=change(spec=using()))
    assert updated["spec"]["plugins"] == using("law")["plugins"]
    [(_, [_, new])] = law.calls
    assert new["spec"]["plugins"] == [{"name": "law", "parameters": {"regions": "eu"}}]
    await create_cluster(api, "attached")
    assert len(law.calls) == 1


async def test_an_update_shows_the_whole_cluster_and_no_secret(bench):
    plugin = await bench.plugin("watch", MutateCluster=[], ValidateClusterChange=[])
    api = await bench.serve()
    created = await api.one(CREATE, c=managed_input(spec=using("watch"), ttlSeconds=600))

    assert await api.one(UPDATE, c=change()) == created
    updated = await api.one(UPDATE, c=change(ttlSeconds=0, **labelled(team="a")))

    old, new = plugin.seen("ValidateClusterChange")[-1]
    assert (updated["expiresAt"], "expiresAt" in old, "expiresAt" in new) == (None, True, False)
    assert (old["metadata"]["labels"], new["metadata"]["labels"]) == ({}, {"team": "a"})
    assert (new["id"], new["status"]["phase"]) == (created["id"], "Pending")
    assert plugin.seen("MutateCluster")[-1][0]["spec"]["gcp"]["region"] == "europe-west1"
    assert [each for each in ("sealed", "PRIVATE KEY") if each in json.dumps(plugin.calls)] == []
    fixed = change(globalVPN="other", spec={"dnsDomain": "other.local"})
    refusal = await api.refusal(UPDATE, c=fixed)
    assert refusal["paths"] == ["cluster.spec.dnsDomain", "cluster.globalVPN"]
    refusal = await api.refusal(UPDATE, c=change(provider="hosted"))
    assert refusal["paths"] == ["cluster.spec.cloudProvider"]


async def test_an_update_is_written_only_on_the_version_that_the_plugins_saw(bench):
    rivals = []

    async def overtaken(old, new):
        if new["displayName"] == "Mine" and rivals:
            await api.call(UPDATE, c=change(**labelled(rival=rivals.pop())))
        return []

    plugin = await bench.plugin("judge", ValidateClusterChange=overtaken)
    api = await bench.serve()
    await api.call(CREATE, c=managed_input(spec=using("judge")))

    rivals[:] = "a"
    updated = await api.one(UPDATE, c=change(displayName="Mine"))
    old, new = plugin.seen("ValidateClusterChange")[-1]
    assert (old["recordVersion"], updated["recordVersion"]) == (2, 3)
    assert new["metadata"]["labels"] == updated["metadata"]["labels"] == {"rival": "a"}

    rivals[:] = "b"
    refusal = await api.refusal(UPDATE, c=change(displayName="Mine"), version=3)
    assert refusal["code"] == "CONFLICT"
    rivals[:] = "cde"
    assert "kept changing" in (await api.refusal(UPDATE, c=change(displayName="Mine")))["message"]


async def test_a_slow_or_dead_plugin_is_unavailable_unless_it_may_be_skipped(bench):
    impatient = {"timeoutSeconds": 0.1}
    await bench.plugin("slow", impatient, MutateCluster=hang)
    await bench.plugin("dozy", impatient | {"skipWhenUnavailable": True}, MutateCluster=hang)
    dead = await bench.plugin("dead", ValidateClusterCreate=[])
    bench.register("absent", socket=f"{dead.socket}-not", skipWhenUnavailable=True)
    await dead.stop()
    api = await bench.serve()

    for name, reason in (("slow", "did not answer within 0.1 s"), ("dead", "cannot be reached")):
        refusal = await api.refusal(CREATE, c=managed_input(spec=using(name)))
        assert (refusal["code"], refusal["retryable"]) == ("UNAVAILABLE", True)
        assert f"plugin {name!r} {reason}" in refusal["message"]
        assert str(dead.socket) not in refusal["message"]

    await dead.start()
    await api.call(CREATE, c=managed_input(spec=using("dozy", "absent", "dead")))
    assert len(dead.calls) == 1


async def test_a_plugin_that_is_stuck_on_one_cluster_holds_up_no_other(bench):
    asked, released = asyncio.Event(), asyncio.Event()

    async def stuck_on_shop(cluster):
        if cluster["metadata"]["name"] == "shop":
            asked.set()
            await released.wait()

    await bench.plugin("policy", {"mandatory": True}, MutateCluster=stuck_on_shop)
    api = await bench.serve()
    waiting = asyncio.ensure_future(api.one(CREATE, c=managed_input()))
    await asked.wait()

    await api.call(CREATE, c=managed_input("other"))

    assert not waiting.done()
    released.set()
    assert (await waiting)["displayName"] == "shop"


async def test_a_wrong_answer_names_the_plugin_and_is_never_skipped(bench):
    plugin = await bench.plugin("odd", {"skipWhenUnavailable": True}, MutateCluster=None)
    api = await bench.serve()
    answers = {
        "gave a malformed answer to MutateCluster": Raw(b"\x0a\x05ab"),
        "answered MutateCluster with over 1024 KiB": b" " * 2**20,
        "failed in MutateCluster with INTERNAL": grpc.StatusCode.INTERNAL,
        "may not patch metadata.name": [add("/metadata/name", "other")],
    }

    for reason, plugin.answers["MutateCluster"] in answers.items():
        refusal = await api.refusal(CREATE, c=managed_input(spec=using("odd")))
        assert (refusal["code"], refusal["retryable"]) == ("UNAVAILABLE", False)
        assert "plugin 'odd'" in refusal["message"]
        assert reason in refusal["message"]
        assert "details-for-the-log" not in refusal["message"]


async def test_clusters_follow_what_an_operator_registers_later(bench):
    await bench.plugin("old")
    await (await bench.serve()).call(CREATE, c=managed_input(spec=using("old")))
    bench.entries.clear()
    await bench.plugin("new", {"mandatory": True})
    api = await bench.serve()

    await api.call(UPDATE, c=change())

    assert (await api.one(GET, name="shop"))["spec"]["plugins"] == using("old", "new")["plugins"]


async def test_a_patch_places_and_scales_a_hosted_cluster(bench):
    patch = [add("/spec/hosted/hostCluster", "host"), add("/spec/hosted/apiServer/replicas", 2)]
    plugin = await bench.plugin(
        "placer", {"mandatory": True}, MutateCluster=patch, ValidateClusterChange=[]
    )
    api = await bench.serve()
    await create_cluster(api, "host")
    created = await api.one(CREATE, c=change(provider="hosted"))
    assert await api.one(UPDATE, c=change(provider="hosted")) == created

    scaled = {"hosted": {"scheduler": {"replicas": 3}}}
    await api.call(UPDATE, c=change(provider="hosted", spec=scaled))

    hosted = plugin.seen("ValidateClusterChange")[-1][1]["spec"]["hosted"]
    replicas = [hosted[each]["replicas"] for each in ("apiServer", "scheduler", "etcd")]
    assert (hosted["hostCluster"], replicas) == ("host", [2, 3, 1])
