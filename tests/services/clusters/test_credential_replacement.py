"""Credentials that do not work never replace ones that do."""

import json
from base64 import b64encode

import pytest

from entities.clusters.kubeconfig import parse_kubeconfig
from tests.support.api import operations as ops
from tests.support.api.manifests import APPLY, attached
from tests.support.pki import Authority

REPLACE = """mutation ($kubeconfig: String, $confirm: Boolean) {
  infra_updateBYOKCluster(
    clusterName: "c", kubeconfig: $kubeconfig, confirmDifferentCluster: $confirm
  ) { recordVersion }
}"""
UPDATE_SECRET = """mutation ($s: CloudProviderSecretIn!) {
  infra_updateProviderSecret(secret: $s) { recordVersion }
}"""
CHECK = '{ infra_check%sAccess(cloudproviderName: "s") { result } }'


@pytest.mark.slow
async def test_a_cluster_keeps_its_credentials_unless_the_new_ones_work(live_api, control_plane):
    admin, stranger = parse_kubeconfig(control_plane.kubeconfig, None), Authority("stranger")
    foreign = stranger.client("admin", "system:masters")
    trust = {"certificate-authority-data": b64encode(control_plane.ca_pem.encode()).decode()}
    identify = {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]}

    def changed(**fields):
        return admin.model_copy(update=fields).to_kubeconfig()

    useless = [
        ("rejected the credentials", ops.kubeconfig_for(admin.server, "marker-secret", **trust)),
        (
            "rejected the credentials",
            changed(client_certificate=foreign.certificate_pem, client_key=foreign.key_pem),
        ),
        ("not trusted", changed(certificate_authority=stranger.pem)),
        ("list none", await control_plane.kubeconfig_for("only-identifies", [identify])),
        ("cannot connect", changed(server="https://127.0.0.1:1")),
    ]
    await ops.attach(live_api, "c", control_plane.kubeconfig)

    for cause, kubeconfig in useless:
        for confirm in (False,) if cause == "cannot connect" else (False, True):
            refusal = await live_api.refusal(REPLACE, kubeconfig=kubeconfig, confirm=confirm)
            assert (refusal["code"], refusal["paths"]) == ("BAD_INPUT", ["kubeconfig"])
            assert cause in refusal["message"]
            assert "marker-secret" not in json.dumps(refusal)
        applied = await live_api.refusal(APPLY, records=[attached("c", kubeconfig=kubeconfig)])
        assert cause in applied["message"]

    cluster = await live_api.one(ops.GET_CLUSTER, name="c")
    assert (cluster["recordVersion"], cluster["status"]["isReady"]) == (1, True)
    _, unreachable = useless[-1]
    assert await live_api.one(REPLACE, kubeconfig=unreachable, confirm=True) == {"recordVersion": 2}


@pytest.mark.slow
async def test_credentials_that_never_worked_can_be_mended(live_api, control_plane):
    await ops.create_cluster(live_api, "c", kubeconfig=ops.kubeconfig_for("https://127.0.0.1:1"))
    await live_api.call(REPLACE, kubeconfig=control_plane.kubeconfig)
    assert (await ops.cluster_when(live_api, "c", ops.is_synced))["recordVersion"] == 2


def aws_secret(access_key, secret_key):
    keys = {"accessKey": access_key, "secretKey": secret_key}
    return ops.secret_input("s", aws={"authMechanism": "secret_keys", "authSecretKeys": keys})


def gcp_secret(key):
    return ops.secret_input("s", "gcp", gcp={"serviceAccountJSON": key})


async def test_working_aws_keys_are_replaced_only_by_working_ones(api, aws):
    old, new = await aws.create_user(), await aws.create_user()
    await api.call(ops.CREATE_SECRET, secret=aws_secret(old.access_key, old.secret_key))

    for secret_key in ("marker-secret", "********"):
        refusal = await api.refusal(UPDATE_SECRET, s=aws_secret(new.access_key, secret_key))
        assert (refusal["code"], refusal["paths"]) == ("BAD_INPUT", ["secret.aws"])
        assert "marker-secret" not in json.dumps(refusal)
    assert (await api.one(CHECK % "Aws"))["result"]

    replaced = await api.one(UPDATE_SECRET, s=aws_secret(new.access_key, new.secret_key))
    assert replaced == {"recordVersion": 2}


async def test_a_secret_can_move_to_a_role_that_is_yet_to_be_made(api, aws):
    keys = await aws.create_user()
    await api.call(ops.CREATE_SECRET, secret=aws_secret(keys.access_key, keys.secret_key))
    role = {"authMechanism": "assume_role", "assumeRoleParams": {"awsAccountId": aws.account_id}}
    assert await api.one(UPDATE_SECRET, s=ops.secret_input("s", aws=role)) == {"recordVersion": 2}


async def test_a_revoked_gcp_key_does_not_replace_a_working_one(api, gcp):
    working, revoked = gcp.create_key(), gcp.create_key()
    gcp.revoke(revoked)
    await api.call(ops.CREATE_SECRET, secret=gcp_secret(working))

    refusal = await api.refusal(UPDATE_SECRET, s=gcp_secret(revoked))

    assert refusal["paths"] == ["secret.gcp.serviceAccountJSON"]
    assert (await api.one(CHECK % "Gcp"))["result"]
    gcp.revoke(working)
    assert await api.one(UPDATE_SECRET, s=gcp_secret(revoked)) == {"recordVersion": 2}
