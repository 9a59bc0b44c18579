import json

import pytest

from tests.support.api.operations import CREATE_SECRET, secret_input
from tests.support.seeding import dump

FIELDS = """{ displayName recordVersion gcp { serviceAccountJSON projectId clientEmail } aws {
  authMechanism cfParamRoleName authSecretKeys { accessKey secretKey }
  assumeRoleParams { roleARN externalID cfParamTrustedARN }
} }"""
GET = f'{{ infra_getProviderSecret(name: "s") {FIELDS} }}'
UPDATE = (
    f"mutation ($s: CloudProviderSecretIn!) {{ infra_updateProviderSecret(secret: $s) {FIELDS} }}"
)
CHECK_AWS = """{ infra_checkAwsAccess(cloudproviderName: "s") {
  result identity reason installationUrl stackParameters
} }"""
CHECK_GCP = '{ infra_checkGcpAccess(cloudproviderName: "s") { result identity reason } }'


def with_keys(access_key, secret_key):
    keys = {"accessKey": access_key, "secretKey": secret_key}
    return secret_input("s", aws={"authMechanism": "secret_keys", "authSecretKeys": keys})


def with_role(account_id):
    role = {"awsAccountId": account_id}
    return secret_input("s", aws={"authMechanism": "assume_role", "assumeRoleParams": role})


def with_gcp_key(text):
    return secret_input("s", "gcp", gcp={"serviceAccountJSON": text})


async def test_an_aws_secret_is_created_empty_and_completed_later(api, aws):
    await api.call(CREATE_SECRET, secret=secret_input("s", aws={"authMechanism": "secret_keys"}))
    check = await api.one(CHECK_AWS)
    assert check["result"] is False
    assert "no keys" in check["reason"]
    assert "cloudformation" in check["installationUrl"]

    keys = await aws.create_user()
    updated = await api.one(UPDATE, s=with_keys(f" {keys.access_key}\n", keys.secret_key))
    assert updated["aws"]["authSecretKeys"] == {
        "accessKey": keys.access_key,
        "secretKey": "********",
    }
    check = await api.one(CHECK_AWS)
    assert (check["result"], check["installationUrl"]) == (True, None)
    assert check["identity"].startswith(f"arn:aws:iam::{aws.account_id}:user/")


async def test_a_rename_or_a_mask_keeps_the_keys(api, aws):
    keys = await aws.create_user()
    await api.call(CREATE_SECRET, secret=with_keys(keys.access_key, keys.secret_key))

    assert (await api.one(UPDATE, s=with_keys(keys.access_key, "********")))["recordVersion"] == 1
    assert (await api.one(UPDATE, s=with_keys("", "")))["recordVersion"] == 1
    assert (await api.one(UPDATE, s=secret_input("s", displayName="New")))["displayName"] == "New"
    assert (await api.one(CHECK_AWS))["result"] is True


async def test_a_wrong_secret_key_fails_the_check_with_its_reason(api, aws):
    keys = await aws.create_user()
    await api.call(CREATE_SECRET, secret=with_keys(keys.access_key, "marker-secret"))
    check = await api.one(CHECK_AWS)
    assert check["result"] is False
    assert "secret" in check["reason"]
    assert "marker-secret" not in json.dumps(check)


async def test_a_role_works_once_it_trusts_the_broker_with_the_generated_id(api, aws):
    await api.call(CREATE_SECRET, secret=with_role(aws.account_id))
    stored = (await api.one(GET))["aws"]
    role = stored["assumeRoleParams"]
    assert role["cfParamTrustedARN"] == aws.broker.arn
    check = await api.one(CHECK_AWS)
    assert check["result"] is False
    assert role["externalID"] in check["stackParameters"].values()

    await aws.create_role(stored["cfParamRoleName"], role["externalID"])
    assert (await api.one(UPDATE, s=with_role(aws.account_id)))["aws"] == stored
    assert stored["cfParamRoleName"] in (await api.one(CHECK_AWS))["identity"]


async def test_a_role_needs_a_broker(api, backend, monkeypatch):
    monkeypatch.setattr(backend.cloud_sites.clouds["aws"], "broker", None)
    refusal = await api.refusal(CREATE_SECRET, secret=with_role("1" * 12))
    assert refusal["code"] == "UNSUPPORTED"


async def test_a_gcp_key_is_sealed_and_checked(api, backend, gcp):
    text = gcp.create_key()
    key = json.loads(text)
    await api.call(CREATE_SECRET, secret=with_gcp_key(text))
    assert (await api.one(UPDATE, s=with_gcp_key("********")))["gcp"] == {
        "serviceAccountJSON": "********",
        "projectId": key["project_id"],
        "clientEmail": key["client_email"],
    }
    assert key["private_key"].splitlines()[2] not in repr(await dump(backend, api.account))
    assert await api.one(CHECK_GCP) == {
        "result": True,
        "identity": key["client_email"],
        "reason": None,
    }

    gcp.revoke(text)
    check = await api.one(CHECK_GCP)
    assert check["result"] is False
    assert check["reason"]
    assert "infra_checkGcpAccess" in (await api.refusal(CHECK_AWS))["message"]


@pytest.mark.parametrize(
    ("secret", "path"),
    [
        (with_keys("AKIA1", ""), "secret.aws.authSecretKeys.secretKey"),
        (with_keys("AKIA1", "********"), "secret.aws.authSecretKeys.secretKey"),
        (with_keys("AKIA1", "marker-secret\nX: y"), "secret.aws.authSecretKeys.secretKey"),
        (with_keys("********", "marker-secret"), "secret.aws.authSecretKeys.accessKey"),
        (with_role("12345"), "secret.aws.assumeRoleParams.awsAccountId"),
        (secret_input("s", aws={"authMechanism": "assume_role"}), "secret.aws.assumeRoleParams"),
        (with_keys("a", "b") | {"cloudProviderName": "gcp"}, "secret.aws"),
        (secret_input("s", "gcp"), "secret.gcp.serviceAccountJSON"),
        (with_gcp_key("********"), "secret.gcp.serviceAccountJSON"),
        (with_gcp_key("marker-secret {"), "secret.gcp.serviceAccountJSON"),
        (with_gcp_key('{"type": "external_account"}'), "secret.gcp.serviceAccountJSON"),
    ],
)
async def test_bad_credentials_are_refused_without_being_echoed(api, secret, path):
    refusal = await api.refusal(CREATE_SECRET, secret=secret)
    assert refusal["paths"] == [path]
    assert "marker-secret" not in json.dumps(refusal)


@pytest.mark.parametrize("provider", ["azure", "digitalocean"])
async def test_other_clouds_are_unsupported(api, provider):
    refusal = await api.refusal(CREATE_SECRET, secret=secret_input("s", provider))
    assert refusal["code"] == "UNSUPPORTED"


async def test_the_cloud_of_a_secret_never_changes(api):
    await api.call(CREATE_SECRET, secret=secret_input("s"))
    refusal = await api.refusal(UPDATE, s=secret_input("s", "gcp"))
    assert refusal["paths"] == ["secret.cloudProviderName"]
