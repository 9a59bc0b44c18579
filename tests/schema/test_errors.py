import json

import pytest
from structlog.testing import capture_logs

from entities.clusters.cluster import CLUSTERS
from tests.support.api.operations import CREATE_SECRET, GET_CLUSTER, create_cluster, secret_input

SECRET = "marker-secret"


def with_keys(keys):
    return secret_input("s", aws={"authMechanism": "secret_keys", "authSecretKeys": keys})


@pytest.mark.parametrize(
    ("secret", "path"),
    [
        (with_keys({"secretKey": SECRET}), "secret.aws.authSecretKeys"),
        (with_keys({"accessKey": "a", "secretKey": "b", "x": SECRET}), "secret.aws.authSecretKeys"),
        (
            with_keys({"accessKey": "a", "secretKey": [SECRET]}),
            "secret.aws.authSecretKeys.secretKey",
        ),
        (with_keys(SECRET), "secret.aws.authSecretKeys"),
        (secret_input("s", SECRET), "secret.cloudProviderName"),
        (secret_input("s", {"a": SECRET}), "secret.cloudProviderName"),
        (
            secret_input("s", gcp={"serviceAccountJSON": {"k": SECRET}}),
            "secret.gcp.serviceAccountJSON",
        ),
    ],
)
async def test_a_malformed_variable_is_located_but_not_echoed(api, secret, path):
    refusal = await api.refusal(CREATE_SECRET, secret=secret)
    assert (refusal["code"], refusal["paths"]) == ("BAD_INPUT", [path])
    assert SECRET not in json.dumps(refusal)


@pytest.mark.parametrize(
    "arguments",
    [
        f'secret: "{SECRET}"',
        f'secret: {{gcp: {{serviceAccountJSON: "{SECRET}"}}}}',
        f'secret: {{gcp: {{serviceAccountJSON: ["{SECRET}"]}}}}',
        f'secret: {{cloudProviderName: "{SECRET}"}}',
        f'secret "{SECRET}"',
        f'secret """{SECRET}"""',
    ],
)
async def test_a_malformed_literal_is_not_echoed(api, arguments):
    response = await api.post(f"mutation {{ infra_createProviderSecret({arguments}) {{ id }} }}")
    assert {each["extensions"]["code"] for each in response.json()["errors"]} == {"BAD_INPUT"}
    assert SECRET not in response.text


@pytest.mark.parametrize(
    ("query", "variables"),
    [
        ('query ($n: String = "a") { infra_getBYOKCluster(name: $n) { id } }', {"n": None}),
        ("query ($n: String!) { infra_getBYOKCluster(name: $n) { id } }", {}),
        ("query ($s: Boolean = true) { infra_me @skip(if: $s) { role } }", {"s": None}),
        ("query a { __typename } query b { __typename }", {}),
        ("subscription { anything }", {}),
        ("type A { b: Int }", {}),
        ("", {}),
        ("{ infra_listPVs(pq: {first: " + "9" * 5000 + "}) { totalCount } }", {}),
    ],
    ids=range(8),
)
async def test_a_fault_in_the_request_is_the_callers(api, query, variables):
    assert (await api.refusal(query, **variables))["code"] == "BAD_INPUT"


async def test_an_internal_error_shows_only_a_request_id_that_the_log_has(api, backend):
    cluster = await create_cluster(api, "c")
    await backend.store.records(CLUSTERS, api.account).set(
        {"_id": cluster["id"]}, {"updateTime": SECRET}
    )

    with capture_logs() as logs:
        refusal = await api.refusal(GET_CLUSTER, name="c")

    assert refusal["code"] == "INTERNAL"
    assert SECRET not in refusal["message"]
    assert refusal["requestId"] in [each.get("request_id") for each in logs]
