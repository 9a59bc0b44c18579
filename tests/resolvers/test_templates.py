import dataclasses

import pytest

from adapters.catalogue import Catalogue
from entities.releases.release import RELEASES
from tests.support.api.in_process import Api, client_of
from tests.support.api.operations import create_cluster
from tests.support.api.templates import CATALOGUE, CHANGE_FIELDS, CHANGE_SPEC, GET, INSTALL, service

TEMPLATE = """query ($category: String!, $name: String!) {
  infra_getManagedServiceTemplate(category: $category, name: $name) {
    active logoUrl kind resources { name } outputs { name label description }
    fields { name inputType defaultValue min max unit displayUnit multiplier required }
  }
}"""
LIST = "{ infra_listManagedServiceTemplates { category items { name logoUrl } } }"


@pytest.fixture(autouse=True)
async def cluster(api):
    await create_cluster(api, "prod")


async def test_a_viewer_reads_the_catalogue_and_a_stranger_does_not(api):
    viewer = await api.with_role("viewer")
    listed = await viewer.one(LIST)
    assert {each["category"]: [item["name"] for item in each["items"]] for each in listed} == {
        "databases": ["postgresql", "mysql", "mongodb"],
        "caches": ["redis"],
    }
    assert not any("//" in item["logoUrl"] for each in listed for item in each["items"])
    redis = await viewer.one(TEMPLATE, category="caches", name="redis")
    assert redis["fields"][0] == {
        "name": "cpu",
        "inputType": "Number",
        "defaultValue": 0.25,
        "min": 0.05,
        "max": 256,
        "unit": "m",
        "displayUnit": "vCPU",
        "multiplier": 1000,
        "required": False,
    }
    assert (await Api(api.http, None).refusal(LIST))["code"] == "UNAUTHENTICATED"


async def test_a_missing_template_is_plain_null(api):
    assert await api.one(TEMPLATE, category="caches", name="postgresql") is None


async def test_an_install_makes_a_release_whose_password_is_sealed(api, backend):
    wanted = service(namespace="shop", cpu="1.5", memory=2048, keepData="false", storageClass="")
    release = await api.one(INSTALL, service=wanted | {"wait": True})
    values = release["spec"]["values"]
    password = values["auth"].pop("password")
    assert values == {
        "auth": {"username": "app", "database": "app"},
        "resources": {
            "requests": {"cpu": "1500m", "memory": "2048Mi"},
            "limits": {"memory": "2048Mi"},
        },
        "storage": {"size": "10Gi", "keep": False},
    }
    assert release["template"] == {"category": "databases", "name": "postgresql"}
    assert (release["metadata"]["namespace"], release["spec"]["wait"]) == ("shop", True)
    assert release["outputs"] is None, "no password is in force before the first deployment"
    assert password not in repr(await backend.store.records(RELEASES, api.account).documents({}))
    assert (await api.refusal(INSTALL, service=wanted))["code"] == "ALREADY_EXISTS"


async def test_every_mistake_of_an_install_is_told_at_once(api):
    wanted = service("mysql", "1db", "Shop", memroy=1, cpu=0, storage=1.5, username="root")
    refusal = await api.refusal(INSTALL, service=wanted)
    told = {each["path"]: each["message"] for each in refusal["violations"]}
    expected = {
        "service.metadata.name": "must start with a letter",
        "service.metadata.namespace": "must be lowercase",
        "service.fields.memroy": "did you mean memory?",
        "service.fields.cpu": "must be at least 0.05 vCPU",
        "service.fields.storage": "must be a whole number",
        "service.fields.username": "not be root",
    }
    assert told.keys() == expected.keys()
    assert all(words in told[path] for path, words in expected.items()), told
    assert (await api.refusal(GET, name="1db"))["code"] == "NOT_FOUND"


@pytest.mark.parametrize(
    ("wanted", "told"),
    [
        (
            service(name="a" * 53),
            "service.metadata.name: must start with a letter and have at most",
        ),
        (service("postgres"), "service.template: is not a template of this category; did you mean"),
        (service("redis") | {"category": "databases"}, "it is in the category caches"),
        (service() | {"category": "database"}, "did you mean databases?"),
        (service() | {"fields": [1]}, "service.fields: must be an object"),
    ],
)
async def test_a_refusal_names_the_remedy(api, wanted, told):
    refusal = await api.refusal(INSTALL, service=wanted)
    assert refusal["code"] == "BAD_INPUT"
    assert told in refusal["message"]


async def test_only_members_install_and_only_into_a_cluster_of_theirs(api):
    viewer = await api.with_role("viewer")
    assert (await viewer.refusal(INSTALL, service=service()))["code"] == "FORBIDDEN"
    assert (await viewer.refusal(CHANGE_FIELDS, name="db", fields={}))["code"] == "FORBIDDEN"
    assert (await api.refusal(INSTALL, service=service(), cluster="nowhere"))["code"] == "NOT_FOUND"


async def test_a_change_of_fields_keeps_everything_else(api):
    values = (await api.one(INSTALL, service=service(username="shop")))["spec"]["values"]
    fields = {"storage": "20", "username": "shop"}
    changed = await api.one(CHANGE_FIELDS, name="db", fields=fields, version=1)
    assert changed["spec"]["values"] == values | {"storage": {"size": "20Gi", "keep": True}}
    assert (await api.one(CHANGE_FIELDS, name="db", fields=fields))["recordVersion"] == 2
    stale = await api.refusal(CHANGE_FIELDS, name="db", fields={"cpu": 1}, version=1)
    assert stale["code"] == "CONFLICT"
    refusal = await api.refusal(CHANGE_FIELDS, name="db", fields={"storage": 9, "username": "x"})
    assert refusal["paths"] == ["fields.username", "fields.storage"]
    assert "can only grow; it is 20 GiB now" in refusal["message"]


async def test_new_values_keep_the_password_and_cannot_replace_it(api):
    auth = (await api.one(INSTALL, service=service("redis")))["spec"]["values"]["auth"]
    changed = await api.one(CHANGE_SPEC, name="db", spec={"values": {}})
    assert changed["spec"]["values"] == {"auth": auth, "storage": {"size": "2Gi"}}
    refusal = await api.refusal(CHANGE_SPEC, name="db", spec={"valuesYaml": "auth: {password: x}"})
    assert refusal["paths"] == ["release.spec.valuesYaml.auth.password"]


async def test_a_release_without_a_template_has_no_fields_or_outputs(api):
    create = """mutation { infra_createHelmRelease(clusterName: "prod", release: {
      metadata: {name: "db"}, spec: {chartRepoURL: "builtin://charts", chartName: "redis"}
    }) { outputs { name } } }"""
    assert await api.one(create) == {"outputs": None}
    refusal = await api.refusal(CHANGE_FIELDS, name="db", fields={"cpu": 1})
    assert "infra_updateHelmRelease" in refusal["message"]


async def test_a_replacement_catalogue_installs_from_any_repository(api, backend, tmp_path):
    (path := tmp_path / "catalogue.yaml").write_bytes(CATALOGUE.encode())
    charts = dataclasses.replace(backend.charts, catalogue=Catalogue(path))
    async with client_of(dataclasses.replace(backend, charts=charts)) as http:
        other = Api(http, api.token, api.account)
        spec = (await other.one(INSTALL, service=service("broker", greeting="no")))["spec"]
        retired = await other.refusal(INSTALL, service=service("retired"))
    assert (spec["chartRepoURL"], spec["chartVersion"]) == ("https://127.0.0.1:1/charts", "1.10.0")
    assert spec["values"]["greeting"] == "no"
    assert "no longer offered" in retired["message"]
