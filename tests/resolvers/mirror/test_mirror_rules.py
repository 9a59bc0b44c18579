"""What a mirror rule may say, who may write one, and searches that could only mislead."""

import pytest

from tests.support.api import grants, manifests
from tests.support.api import mirror_rules as rules
from tests.support.api.mirror_rules import create_rule, exactly, listed, rule_input
from tests.support.api.operations import create_cluster
from tests.support.seeding import WIDGETS, seed, widget

SECRETS = "secrets Secrets SECRET secrets. secrets.v1 secrets.v1. secrets.core v1/secrets".split()  # noqa: SIM905


@pytest.mark.parametrize(
    ("spec", "path", "words"),
    [
        *(({"resources": [each]}, "resources.0", "Secrets") for each in SECRETS),
        *(
            ({"resources": [each]}, "resources.0", "plural and the group")
            for each in ("*", "all", "cm", "certificates", "pods/../secrets?", "%73ecrets", "a..b")
        ),
        ({"resources": ["deployments.v1.apps"]}, "resources.0", "version"),
        ({"resources": []}, "resources", "1"),
        ({"fields": ["spec.ports[0]"]}, "fields.0", "dotted path"),
        ({"clusterSelector": " "}, "clusterSelector", "leave it out"),
    ],
)
async def test_a_rule_is_refused_with_the_cause(api, spec, path, words):
    given = rule_input("r") | {"spec": {"resources": ["configmaps"]} | spec}

    (violation,) = (await api.refusal(rules.CREATE, rule=given))["violations"]

    assert violation["path"] == f"mirrorRule.spec.{path}"
    assert words in violation["message"]


async def test_only_an_admin_writes_a_rule(api):
    await create_rule(api, "r", "ConfigMaps", "configmaps", fields=[".data"])
    member, changed = await api.with_role("member"), rule_input("r", WIDGETS)

    for query, variables in (
        (rules.CREATE, {"rule": rule_input("s", WIDGETS)}),
        (rules.UPDATE, {"rule": changed}),
        (rules.DELETE, {"name": "r"}),
    ):
        assert (await member.refusal(query, **variables))["code"] == "FORBIDDEN"
    refusal = await member.refusal(manifests.APPLY, records=[changed | {"kind": "MirrorRule"}])
    assert [each["code"] for each in refusal["violations"]] == ["FORBIDDEN"]

    spec = (await member.one(rules.GET, name="r"))["spec"]
    assert spec == {"resources": ["configmaps"], "clusterSelector": None, "fields": ["data"]}


async def test_a_search_for_what_is_not_kept_is_an_error_and_not_an_empty_list(api, backend):
    await create_cluster(api, "c")
    await create_rule(api, "r", WIDGETS, fields=["spec"])
    await seed(backend, api.account, "c", widget("red"), widget("$ne"))
    guest = await grants.guest_with(api, clusterNames=["c"])

    assert [*await listed(api, fields=[{"path": "spec.colour", "value": "$ne"}])] == ["$ne"]
    for negated in (False, True):
        search = {"fields": [{"path": "status.colour", "negated": negated}]}
        (violation,) = (await api.refusal(rules.LIST, search=search))["violations"]
        assert violation["path"] == "search.fields.0.path"
    for caller, is_told in ((api, True), (guest, False)):
        answer = await caller.post(rules.LIST, search={"resource": exactly("widget.example.com")})
        (error,) = answer.json()["errors"]
        assert (error["extensions"]["code"], WIDGETS in error["message"]) == ("NOT_FOUND", is_told)


async def test_a_path_that_ends_at_a_map_finds_the_objects_that_have_it(api, backend):
    await create_cluster(api, "c")
    await create_rule(api, "r", WIDGETS, fields=["spec"])
    secured = widget("secured") | {"spec": {"tls": [{"issuer": {"name": "ca"}}]}}
    await seed(backend, api.account, "c", secured, widget("plain"))

    for path in ("spec.tls", "spec.tls.issuer", "spec.tls.issuer.name"):
        assert [*await listed(api, fields=[{"path": path}])] == ["secured"]
        assert [*await listed(api, fields=[{"path": path, "negated": True}])] == ["plain"]

    await api.call(rules.UPDATE, rule=rule_input("r", WIDGETS, fields=["spec.tls.issuer"]))
    in_part = await api.refusal(rules.LIST, search={"fields": [{"path": "spec.tls"}]})
    assert in_part["paths"] == ["search.fields.0.path"]


async def test_a_condition_with_an_unusual_status_is_kept(api, backend):
    await create_cluster(api, "c")
    given = {"absent": {}, "lower": {"status": "false"}, "boolean": {"status": True}}
    widgets = (
        widget(name) | {"status": {"conditions": [{"type": "Ready"} | status]}}
        for name, status in given.items()
    )
    await seed(backend, api.account, "c", *widgets)

    for name, status in (("absent", "Unknown"), ("lower", "False"), ("boolean", "True")):
        assert [*await listed(api, conditions=[{"type": "Ready", "status": status}])] == [name]
