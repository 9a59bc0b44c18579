"""Fleet upgrades of clusters that are only records: the tests play the clusters' reconcilers."""

import pytest

from entities.base import now
from entities.built_clusters.cluster import BUILT_CLUSTERS, MANAGED_CLUSTERS
from entities.built_clusters.upgrade import ClusterUpgrade
from entities.events.event import AUDIT
from entities.fleet_upgrades.fleet_upgrade import FLEET_UPGRADES
from entities.machines.machine import MACHINES
from entities.records.kind import NAME
from services.machines.life_cycle import add_machine
from tests.support.api import hosted_clusters, managed_clusters
from tests.support.api.fleet_upgrades import CREATE, GET, UPDATE, in_phase, upgrade_input
from tests.support.api.in_process import (
    OPERATOR_TOKEN,
    Api,
    client_of,
    reconciling,
    recycled_backend,
)
from tests.support.api.operations import create_cluster
from tests.support.api.waits import wait
from tests.support.components.admission import bench_on, using
from tests.support.timing import override_timing
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

OLD, NEW = "v1.33.4", "1.34.3"
NEWER = {"cloudProvider": "hosted", "version": "1.34"}
STAGES = [
    {"name": "dev", "clusterSelector": "env=dev"},
    {"name": "prod", "clusterSelector": "env=prod", "approval": True},
]
RETRY = 'mutation { infra_retryFleetUpgrade(name: "spring") { id } }'
APPROVE = (
    'mutation { infra_approveFleetUpgrade(name: "spring", revision: 1, stage: "prod") { id } }'
)
SKIP = """mutation ($c: String!) {
  infra_skipFleetUpgradeCluster(name: "spring", clusterName: $c) { id }
}"""


class Fleet:
    def __init__(self, backend, api):
        self.backend, self.api = backend, api
        self.clusters = backend.store.records(BUILT_CLUSTERS, api.account)

    def running(self):
        return reconciling(self.backend, only=[FLEET_UPGRADES])

    async def add(self, name, env, version=OLD, **spec):
        spec |= {"distribution": "kubeadm", "version": version}
        wanted = managed_clusters.managed_input(name, spec=spec)
        wanted["metadata"]["labels"] = {"env": env}
        await self.api.call(managed_clusters.CREATE, c=wanted)
        await self.report(name)

    async def report(self, name, state="DONE", message=""):
        cluster = await self.clusters.get({NAME: name})
        to = cluster.spec.version
        upgrade = ClusterUpgrade(state=state, from_version=OLD, to_version=to, message=message)
        status = {"status.isReady": state == "DONE", "lastOnlineAt": now()}
        status |= {"status.lastReadyGeneration": cluster.record_version, "kubernetesVersion": to}
        await self.clusters.set({NAME: name}, status | {"upgrade": upgrade.document()})

    async def machine_runs(self, name, version):
        store = self.backend.store
        cluster = await store.records(MANAGED_CLUSTERS, self.api.account).get({NAME: name})
        await store.transaction(lambda tx: add_machine(tx, cluster, cluster.spec.control_plane))
        joined = {"joinedAt": now(), "version": version}
        await store.records(MACHINES, self.api.account).set({"clusterName": name}, joined)

    async def version(self, name):
        return (await self.clusters.get({NAME: name})).spec.version

    async def upgraded(self, name, *outcome, to=NEW):
        async def has_begun():
            return await self.version(name) == f"v{to}"

        await eventually(has_begun)
        await self.report(name, *outcome)

    async def events(self, **where):
        return await self.backend.store.records(AUDIT, self.api.account).all(where)


@pytest.fixture(scope="module")
async def installation(mongo_url, tmp_path_factory, gcp):
    settings = {"gcp_endpoint": gcp.url, "max_process_clusters": 1}
    directory = tmp_path_factory.mktemp("upgrades")
    async with (
        recycled_backend(mongo_url, directory, OPERATOR_TOKEN, **settings) as backend,
        client_of(backend) as http,
    ):
        with override_timing(pending_poll=0.05, resync=0.5):
            yield backend, Api(http, OPERATOR_TOKEN)


@pytest.fixture
async def fleet(installation, gcp):
    backend, operator = installation
    api = await operator.new_account()
    await managed_clusters.add_gcp_secret(api, gcp)
    return Fleet(backend, api)


async def test_a_failure_in_the_first_stage_never_touches_the_second(fleet):
    api = fleet.api
    await fleet.add("canary", "dev")
    await fleet.add("shop", "prod")
    untouched = await fleet.clusters.get({NAME: "shop"})
    stages = [STAGES[0], STAGES[1] | {"approval": False}]
    await api.call(CREATE, u=upgrade_input(version=NEW, stages=stages, maxFailures=5))

    async with fleet.running():
        await fleet.upgraded("canary", "FAILED", "A machine did not join.")
        failed = await in_phase(api, "Failed")
    async with fleet.running():
        await api.call(UPDATE, u={"metadata": {"name": "spring"}, "spec": {"maxFailures": 6}})
        result = await wait(api, "FleetUpgrade", "spring")
        assert (result["outcome"], result["failedCheck"]["name"]) == ("FAILED", "rollout")
        assert failed["message"] == "It failed on canary: A machine did not join."
        assert await fleet.clusters.get({NAME: "shop"}) == untouched

        await api.call(RETRY)
        await eventually(lambda: fleet.events(action="retry", subjectKind="Cluster"))
        await fleet.report("canary")
        await fleet.upgraded("shop")
        await in_phase(api, "Completed")
    actions = [each.action for each in await fleet.events(subjectKind="FleetUpgrade")]
    assert [it for it in actions if "rollout" in it] == ["rollout_failed", "rollout_completed"]


async def test_it_goes_on_after_each_restart_and_changes_no_cluster_twice(fleet):
    api = fleet.api
    await fleet.add("canary", "dev")
    await fleet.add("ahead", "prod", "1.35")
    await fleet.add("shop", "prod")
    await create_cluster(api, "attached", labels={"env": "prod"})
    await api.call(CREATE, u=upgrade_input(version=NEW, stages=STAGES))

    async with fleet.running():
        await fleet.upgraded("canary", "RUNNING")
    await fleet.report("canary")
    async with fleet.running():
        await in_phase(api, "AwaitingApproval")
    await fleet.add("joiner", "prod")
    await api.call(APPROVE)
    async with fleet.running():
        await fleet.upgraded("joiner", "RUNNING")
    assert await fleet.version("shop") == OLD
    await fleet.report("joiner")
    async with fleet.running():
        await fleet.upgraded("shop")
        await in_phase(api, "Completed")
    await fleet.add("late", "prod")
    async with fleet.running():
        await api.call(UPDATE, u=upgrade_input(version=NEW, stages=[STAGES[0] | {"name": "late"}]))
        assert (await wait(api, "FleetUpgrade", "spring"))["outcome"] == "REACHED"

    done = await in_phase(api, "Completed")
    states = {name: each["state"] for name, each in done["clusters"].items()}
    assert states == {"ahead": "Skipped"} | dict.fromkeys(("canary", "joiner", "shop"), "Done")
    assert await fleet.version("late") == OLD
    updates = await fleet.events(action="update", subjectKind="Cluster")
    assert [each.changed_fields.count("spec") for each in updates] == [1, 1, 1]
    author = (await api.one(GET, name="spring"))["requestedBy"]["userName"]
    assert {each.created_by.user_name for each in updates} == {author}


async def test_a_corrected_release_goes_to_the_canary_that_failed_before_any_other(fleet):
    await fleet.add("canary", "dev")
    await fleet.add("shop", "prod")
    await fleet.api.call(CREATE, u=upgrade_input(version="1.34.33", stages=STAGES))

    async with fleet.running():
        await fleet.upgraded("canary", "FAILED", "It cannot be downloaded.", to="1.34.33")
        await in_phase(fleet.api, "Failed")
        await fleet.machine_runs("canary", OLD)
        await fleet.api.call(UPDATE, u=upgrade_input(version=NEW))
        await fleet.upgraded("canary")
        waiting = await in_phase(fleet.api, "AwaitingApproval")
    assert waiting["clusters"]["canary"]["state"] == "Done"


async def test_plugins_and_the_rule_for_versions_judge_each_change(fleet):
    def freeze(old, new):
        return [("spec.version", "is frozen")] if new["spec"]["version"] != OLD else []

    async with bench_on(fleet.backend, fleet.api) as bench:
        plugin = await bench.plugin("freeze", ValidateClusterChange=freeze)
        fleet.api, fleet.backend = await bench.serve(), bench.backend
        await fleet.add("frozen", "dev", **using("freeze"))
        await fleet.api.call(CREATE, u=upgrade_input(version=NEW))
        async with fleet.running():
            vetoed = await in_phase(fleet.api, "Failed")
            await fleet.api.call(UPDATE, u=upgrade_input(version="1.35"))
            too_far = await in_phase(fleet.api, "Failed")

    assert "is frozen (admission plugin 'freeze')" in vetoed["message"]
    assert plugin.seen("ValidateClusterChange")[0][1]["lastUpdatedBy"]["userName"] != "system"
    assert (too_far["revision"], "Go to 1.34, then" in too_far["message"]) == (2, True)
    assert await fleet.version("frozen") == OLD


async def test_nobody_borrows_an_operators_rights(fleet, installation):
    member, operator = await fleet.api.with_role("member"), installation[1]
    operator = Api(operator.http, OPERATOR_TOKEN, member.account)
    local = hosted_clusters.hosted_input("local", {"version": "1.33"}, labels={"env": "prod"})
    await operator.call(hosted_clusters.CREATE, c=local)
    await fleet.report("local")
    await operator.call(CREATE, u=upgrade_input(stages=STAGES))
    async with fleet.running():
        await in_phase(member, "AwaitingApproval")

    for query, variables in (
        (APPROVE, {}),
        (SKIP, {"c": "local"}),
        (UPDATE, {"u": upgrade_input(stages=[])}),
    ):
        assert (await member.refusal(query, **variables))["code"] == "FORBIDDEN"
    direct = await member.refusal(hosted_clusters.UPDATE, c=local | {"spec": NEWER})
    await member.call(CREATE, u=upgrade_input("own"))
    async with fleet.running():
        assert direct["message"] in (await in_phase(member, "Failed", "own"))["message"]
    viewer = await fleet.api.with_role("viewer")
    assert (await viewer.refusal(CREATE, u=upgrade_input("own")))["code"] == "FORBIDDEN"


async def test_bad_input_is_named_and_an_empty_selection_is_no_success(fleet):
    api = fleet.api
    for version in ("latest", "1.20", "v1.34.3+k3s1"):
        refused = await api.refusal(CREATE, u=upgrade_input(version=version))
        assert refused["paths"] == ["upgrade.spec.version"]
    refused = await api.refusal(CREATE, u=upgrade_input(clusterSelector=None))
    assert refused["paths"] == ["upgrade.spec.clusterSelector"]

    await api.call(CREATE, u=upgrade_input(clusterSelector="env=typo"))
    async with fleet.running():
        assert "selects no" in (await in_phase(api, "Waiting"))["message"]
