"""The shipped templates on a real API server. It has no nodes, so no database starts."""

import secrets
from base64 import b64decode

import pytest

from tests.support.api.operations import attach, is_synced
from tests.support.api.templates import CHANGE_FIELDS, CHANGE_SPEC, GET, INSTALL, service
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

LONGEST_NAME = "a" * 52
ROLL_BACK = """mutation {
  infra_rollbackHelmRelease(clusterName: "prod", name: "db", revision: 1) { id }
}"""


class Site:
    """A namespace that admits only pods of the `restricted` security standard."""

    def __init__(self, api, plane):
        self.api, self.plane, self.namespace = api, plane, f"1{secrets.token_hex(4)}"

    async def install(self, template, name, **fields):
        await self.api.one(INSTALL, service=service(template, name, self.namespace, **fields))

    async def when(self, name, condition=is_synced):
        async def probe():
            release = await self.api.one(GET, name=name)
            assert condition(release), release
            return release

        return await eventually(probe)

    async def outputs(self, name):
        return {each["name"]: each["value"] for each in (await self.when(name))["outputs"]}

    async def uninstall(self, name):
        delete = """mutation ($name: String!) {
          infra_deleteHelmRelease(clusterName: "prod", releaseName: $name)
        }"""
        await self.api.one(delete, name=name)

        async def is_gone():
            return "errors" in (await self.api.post(GET, name=name)).json()

        await eventually(is_gone)

    async def get(self, *args):
        return await self.plane.get_json(f"--namespace={self.namespace}", *args)

    async def names(self, kinds):
        found = await self.get(kinds, "--selector=app.kubernetes.io/instance")
        return {each["metadata"]["name"] for each in found["items"]}

    async def credentials(self, name):
        data = (await self.get("secret", f"{name}-credentials"))["data"]
        return {key: b64decode(value).decode() for key, value in data.items() if "." not in key}


@pytest.fixture
async def site(live_api, control_plane):
    site = Site(live_api, control_plane)
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    metadata = {"name": site.namespace, "labels": labels}
    await control_plane.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    await attach(live_api, "prod", control_plane.kubeconfig)
    yield site
    await control_plane.kubectl("delete", "namespace", site.namespace, "--wait=false")


def has_failed(release):
    return release["syncStatus"]["state"] == "ERRORED_AT_AGENT"


@pytest.mark.parametrize("template", ["postgresql", "mysql", "mongodb", "redis"])
async def test_a_template_is_accepted_and_its_outputs_hold_across_an_upgrade(site, template):
    name = LONGEST_NAME
    await site.install(template, name)
    outputs, credentials = await site.outputs(name), await site.credentials(name)
    assert credentials.items() <= outputs.items()
    (port,) = (await site.get("service", name))["spec"]["ports"]
    assert (outputs["host"], outputs["port"]) == (f"{name}.{site.namespace}.svc", str(port["port"]))
    assert "://{username}:{password}@{host}:{port}/{database}".format(**outputs) in outputs["uri"]

    async def pod_has_memory(memory):
        (pod,) = (await site.get("pods"))["items"] or [None]
        return pod and memory in (
            None,
            pod["spec"]["containers"][0]["resources"]["limits"]["memory"],
        )

    await eventually(lambda: pod_has_memory(None))
    await site.api.one(CHANGE_FIELDS, name=name, fields={"memory": "1500"})
    assert (await site.when(name))["status"]["revision"] == 2
    await eventually(lambda: pod_has_memory("1500Mi"))
    assert await site.outputs(name) == outputs
    assert await site.credentials(name) == credentials
    viewer = await site.api.with_role("viewer")
    seen = await viewer.one(GET, name=name)
    assert seen["outputs"] is None
    assert outputs["password"] not in repr(seen)


async def test_the_password_outlives_values_that_leave_it_out(site):
    await site.install("postgresql", "db", username="shop", storage=3)
    outputs, credentials = await site.outputs("db"), await site.credentials("db")
    for spec in ({"values": {"image": "postgres:17.1"}}, {"valuesYaml": "image: postgres:17.2"}):
        await site.api.one(CHANGE_SPEC, name="db", spec=spec)
        assert await site.outputs("db") == outputs
        assert await site.credentials("db") == credentials
    await site.api.one(CHANGE_FIELDS, name="db", fields={"cpu": 2})
    await site.when("db")
    pod = (await site.get("statefulset", "db"))["spec"]["template"]["spec"]["containers"][0]
    assert (pod["image"], pod["resources"]["requests"]["cpu"]) == ("postgres:17.2", "2")
    await site.api.one(ROLL_BACK)
    assert await site.outputs("db") == outputs
    assert await site.credentials("db") == credentials
    assert (await site.get("pvc", "db-data"))["spec"]["resources"]["requests"]["storage"] == "3Gi"


async def test_a_failed_upgrade_leaves_the_outputs(site):
    await site.install("redis", "db")
    outputs = (await site.when("db"))["outputs"]
    await site.api.one(CHANGE_SPEC, name="db", spec={"values": {"tolerations": "all"}})
    assert (await site.when("db", has_failed))["outputs"] == outputs


async def test_the_chart_alone_keeps_its_password_and_refuses_another(site):
    create = """mutation ($namespace: String!) { infra_createHelmRelease(
      clusterName: "prod", release: {
        metadata: {name: "db", namespace: $namespace}
        spec: {chartRepoURL: "builtin://charts", chartName: "redis"}
      }
    ) { id } }"""
    await site.api.one(create, namespace=site.namespace)
    assert (await site.when("db"))["outputs"] is None
    credentials = await site.credentials("db")
    await site.api.one(CHANGE_SPEC, name="db", spec={"values": {"image": "redis:8.2"}})
    await site.when("db")
    await site.api.one(CHANGE_SPEC, name="db", spec={"values": {"auth": {"password": "mine"}}})
    failed = await site.when("db", has_failed)
    assert "auth.password differs" in repr(failed["status"]["checks"])
    assert await site.credentials("db") == credentials


async def test_a_bound_volume_grows_and_no_rollback_shrinks_it(site):
    name = site.namespace
    expandable = {"provisioner": "example.com/none", "allowVolumeExpansion": True}
    disk = {
        "storageClassName": name,
        "capacity": {"storage": "2Gi"},
        "accessModes": ["ReadWriteOnce"],
        "csi": {"driver": "none.example.com", "volumeHandle": name},
    }
    named = {"metadata": {"name": name}}
    await site.plane.apply(
        {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", **named, **expandable},
        {"apiVersion": "v1", "kind": "PersistentVolume", **named, "spec": disk},
    )

    async def is_bound():
        return (await site.get("pvc", "db-data"))["status"]["phase"] == "Bound"

    try:
        await site.install("redis", "db", storageClass=name)
        await site.when("db")
        await eventually(is_bound)
        await site.api.one(CHANGE_FIELDS, name="db", fields={"storage": 5})
        await site.when("db")
        claim = await site.get("pvc", "db-data")
        assert claim["spec"]["resources"]["requests"]["storage"] == "5Gi"
        shrinking = await site.api.refusal(ROLL_BACK)
        assert shrinking["paths"] == ["revision"]
        assert "storage.size can only grow; it is 5 GiB now" in shrinking["message"]
    finally:
        await site.plane.kubectl("delete", "pv,storageclass", name, "--wait=false")


async def test_a_rollback_takes_back_a_size_that_the_cluster_refused(site):
    await site.install("redis", "db")
    await site.when("db")
    await site.api.one(CHANGE_FIELDS, name="db", fields={"storage": 5})
    await site.when("db", has_failed)
    await site.api.one(ROLL_BACK)
    assert (await site.when("db"))["spec"]["values"]["storage"]["size"] == "2Gi"


async def test_a_reinstall_finds_the_kept_volume_and_its_password(site):
    await site.install("mysql", "db", username="shop")
    outputs, claim = await site.outputs("db"), await site.get("pvc", "db-data")
    await site.uninstall("db")
    assert await site.names("secrets,pvc,services,statefulsets") == {"db-credentials", "db-data"}

    other_user = service("mysql", "db", site.namespace, username="other")
    assert "must be 'shop'" in (await site.api.refusal(INSTALL, service=other_user))["message"]
    await site.install("mysql", "db", keepData=False)
    assert await site.outputs("db") == outputs
    assert (await site.get("pvc", "db-data"))["metadata"]["uid"] == claim["metadata"]["uid"]

    await site.uninstall("db")

    async def is_empty():
        return not await site.names("secrets,pvc,services,statefulsets")

    await eventually(is_empty)
    await site.install("mysql", "db")
    assert (await site.outputs("db"))["password"] != outputs["password"]


async def test_a_kept_volume_is_not_opened_by_another_engine_or_password(site):
    await site.install("mongodb", "db")
    await site.when("db")
    await site.uninstall("db")
    await site.install("redis", "db")
    assert "belong to mongodb" in repr((await site.when("db", has_failed))["status"]["checks"])
    await site.uninstall("db")
    await site.plane.kubectl("delete", "secret/db-credentials", f"--namespace={site.namespace}")
    await site.install("mongodb", "db")
    failed = await site.when("db", has_failed)
    assert "db-data already exists" in repr(failed["status"]["checks"])
    assert failed["outputs"] is None
