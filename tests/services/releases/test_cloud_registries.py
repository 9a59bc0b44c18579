"""Logins to ECR and Artifact Registry. Their names lead, through a proxy, to loopback alone."""

from contextlib import ExitStack

import pytest

from tests.support.api.in_process import (
    OPERATOR_TOKEN,
    Api,
    client_of,
    reconciling,
    recycled_backend,
)
from tests.support.api.operations import CREATE_SECRET, attach, secret_input
from tests.support.api.releases import CLUSTER, DIFF, check, has_failed
from tests.support.components.canned_http import serving
from tests.support.components.chart_hosts import pages, registry_pages, server_tls
from tests.support.components.cloud_registries import artifact_registry, ecr
from tests.support.helm_pair import HelmPair
from tests.support.pki import Authority
from tests.support.seeding import dump

pytestmark = pytest.mark.slow

AUTHORITY = Authority()
GOOGLES = "europe-west1-docker.pkg.dev"
UPDATE_SECRET = CREATE_SECRET.replace("create", "update")


@pytest.fixture
async def installation(mongo_url, tmp_path, simulated_aws, simulated_gcp):
    clouds = {"AWS_ENDPOINT_URL": simulated_aws.url, "gcp_endpoint": simulated_gcp.url}
    async with recycled_backend(mongo_url, tmp_path, OPERATOR_TOKEN, **clouds) as backend:
        yield backend


@pytest.fixture
async def pair(installation, control_plane, chart_repo, tmp_path):
    async with reconciling(installation), client_of(installation) as http:
        api = await Api(http, OPERATOR_TOKEN).new_account()
        await attach(api, CLUSTER, control_plane.kubeconfig)
        yield HelmPair(api, control_plane, chart_repo, tmp_path)


@pytest.fixture
def host(chart_proxy):
    with ExitStack() as stack:

        def serve(name, respond):
            url = stack.enter_context(serving(respond, server_tls(AUTHORITY, name)))
            chart_proxy.routes[f"{name}:443"] = url

        yield serve


def aws_secret(keys):
    given = {"accessKey": keys.access_key, "secretKey": keys.secret_key}
    return secret_input("cloud", aws={"authMechanism": "secret_keys", "authSecretKeys": given})


def spec(url):
    return {"chartRepoURL": url, "repoCaPem": AUTHORITY.pem, "providerSecretName": "cloud"}


async def test_ecr_is_logged_in_to_anew_for_each_change(installation, pair, simulated_aws, host):
    name, app = f"{simulated_aws.account_id}.dkr.ecr.eu-west-1.amazonaws.com", pair.ours
    charts = pages(registry_pages(f"team/{pair.chart}", "1.0.0", pair.archive()))
    host(name, ecr(simulated_aws, "eu-west-1", charts))
    await app.api.call(CREATE_SECRET, secret=aws_secret(await simulated_aws.create_user()))

    await app.create(values={"turn": 1}, **spec(f"oci://{name}/team"))
    refused = await app.when(has_failed)
    assert "may not do ecr:GetAuthorizationToken" in check(refused, "chart")["error"]

    await app.api.call(UPDATE_SECRET, secret=aws_secret(await simulated_aws.create_stack_user()))
    await app.when(lambda release: release["status"]["isReady"])
    passwords = list(simulated_aws.ecr_logins.issued)
    simulated_aws.ecr_logins.expire()
    await app.upgrade(values={"turn": 2})

    assert (await app.data("note"))["turn"] == "2"
    assert passwords[0] not in str(await dump(installation))


async def test_artifact_registry_alone_gets_a_token_that_only_reads(pair, simulated_gcp, host):
    app, requests = pair.ours, []
    charts = pages(registry_pages(f"demo-project/charts/{pair.chart}", "1.0.0", pair.archive()))
    key = {"serviceAccountJSON": simulated_gcp.create_key()}
    await app.api.call(CREATE_SECRET, secret=secret_input("cloud", "gcp", gcp=key))
    wanted = spec(f"oci://{GOOGLES}/demo-project/charts")

    async def refusal():
        return (await app.api.refusal(DIFF, cluster=CLUSTER, release=app.input(**wanted)))[
            "message"
        ]

    host("tokens.test", pages({}, requests))
    host(GOOGLES, artifact_registry(simulated_gcp, "https://tokens.test/token", charts))
    assert "tokens.test, which never gets it" in await refusal()
    assert not requests

    host(GOOGLES, artifact_registry(simulated_gcp, f"https://{GOOGLES}/v2/token", charts))
    simulated_gcp.deny("demo-project", "artifactregistry.repositories.downloadArtifacts")
    assert "fleetgraph gcp-role" in await refusal()

    simulated_gcp.restore("demo-project")
    await app.install(values={"turn": 1}, **wanted)
    simulated_gcp.accounts.expire_tokens()
    await app.upgrade(values={"turn": 2})

    assert (await app.data("note"))["turn"] == "2"
    assert not any(map(simulated_gcp.accounts.bearer, simulated_gcp.accounts._tokens))
