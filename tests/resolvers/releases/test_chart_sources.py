"""What the API does with the secrets of a chart's source. No reconciler runs here."""

import pytest

from entities.releases.release import RELEASES
from services.releases.charts import source_of
from services.releases.secrets import secrets_of
from tests.support.api.events import timeline
from tests.support.api.manifests import apply, manifest
from tests.support.api.operations import CREATE_SECRET, create_cluster, secret_input
from tests.support.api.releases import CLUSTER, CREATE, GET, UPDATE, release_input
from tests.support.pki import Authority
from tests.support.seeding import dump

MASK = "********"
HOST = "https://127.0.0.1:1"
TOKEN = "Xk4mQ9zR2vLp7TnB"
ECR = "oci://123456789012.dkr.ecr.eu-west-1.amazonaws.com/team"
LOGIN = {"username": "reader", "password": "hunter2"}
ME, SOMEBODY_ELSE = Authority().client("me"), Authority().client("else")
CERTIFICATE = {"repoCertPem": ME.certificate_pem, "repoKeyPem": ME.key_pem}
DELETE_SECRET = 'mutation { infra_deleteProviderSecret(secretName: "cloud") }'


@pytest.fixture(autouse=True)
async def home(api):
    await create_cluster(api, CLUSTER)


def given(**spec):
    return {"cluster": CLUSTER, "release": release_input("web", chartName="app", **spec)}


async def stored(backend, api):
    return await backend.store.records(RELEASES, api.account).get({})


async def source(backend, api):
    release = await stored(backend, api)
    return await source_of(
        backend.store, backend.charts.clouds, release, secrets_of(backend.keys, release)
    )


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        (f"{HOST}/charts?sig={TOKEN}", f"{HOST}/charts?{MASK}"),
        (f"{HOST}/{TOKEN}/helm/", f"{HOST}/{MASK}/helm/"),
    ],
)
async def test_a_secret_in_the_url_is_sealed_and_its_mask_keeps_it(api, backend, url, shown):
    await api.call(CREATE, **given(chartRepoURL=f"{HOST}/other"))
    updated = await api.one(UPDATE, **given(chartRepoURL=url))
    again = [await api.one(UPDATE, **given(chartRepoURL=each)) for each in (shown, url)]
    elsewhere = await api.refusal(UPDATE, **given(chartRepoURL=shown.replace(":1", ":2")))
    viewed = await (await api.with_role("viewer")).one(GET, cluster=CLUSTER, name="web")

    assert updated["spec"]["chartRepoURL"] == viewed["spec"]["chartRepoURL"] == shown
    assert again == [updated, updated]
    assert elsewhere["paths"] == ["release.spec.chartRepoURL"]
    assert (await source(backend, api)).repo_url == url
    assert TOKEN not in str([await timeline(api), await dump(backend, api.account)])


@pytest.mark.parametrize(
    ("before", "after", "is_another_repository"),
    [
        ("/?sv=1&sig=a", "/?sv=2&sig=b", False),
        ("/?ref=main", "/?ref=next", True),
        ("/{one}/charts", "/{two}/charts", True),
    ],
)
async def test_only_a_new_signature_is_like_a_new_password(
    api, backend, before, after, is_another_repository
):
    await api.call(CREATE, **given(chartRepoURL=HOST + before))
    first = await stored(backend, api)
    result = await apply(
        api,
        manifest("HelmRelease", "web", clusterName=CLUSTER, spec={"chartRepoURL": HOST + after}),
    )

    assert (await source(backend, api)).repo_url == HOST + after
    assert ((await stored(backend, api)).spec.chart != first.spec.chart) is is_another_repository
    assert result["records"][0]["changes"] == [
        {"path": "spec.chartRepoURL", "before": None, "after": None, "redacted": True}
    ]


async def test_a_dry_run_that_guesses_a_signature_is_counted(api):
    await api.call(CREATE, **given(chartRepoURL=f"{HOST}?sig=right"))

    for query in ("sig=right", MASK, "sig=wrong"):
        spec = {"chartRepoURL": f"{HOST}?{query}"}
        await apply(
            api, manifest("HelmRelease", "web", clusterName=CLUSTER, spec=spec), dryRun=True
        )

    assert len(await timeline(api, action="compare_credential")) == 1


@pytest.mark.parametrize("switch", ["passCredentials", "insecureSkipTLSVerify"])
async def test_a_stored_password_is_not_exposed_by_a_switch(api, switch):
    await api.call(CREATE, **given(chartRepoURL=HOST, repoCredentials=LOGIN))

    refusal = await api.refusal(UPDATE, **given(**{switch: True}))

    assert refusal["paths"] == ["release.spec.repoCredentials.password"]
    await api.call(UPDATE, **given(repoCredentials=LOGIN, **{switch: True}))
    await api.call(UPDATE, **given(chartVersion="2.0.0", **{switch: True}))


async def test_a_password_that_is_passed_on_stays_with_its_index(api):
    await api.call(CREATE, **given(chartRepoURL=HOST, repoCredentials=LOGIN, passCredentials=True))

    refusal = await api.refusal(UPDATE, **given(chartRepoURL=f"{HOST}/stranger"))

    assert refusal["paths"] == ["release.spec.repoCredentials.password"]


async def test_a_client_key_is_sealed_kept_and_removed_with_its_certificate(api, backend):
    await api.call(CREATE, **given(chartRepoURL=HOST, **CERTIFICATE))
    key = (await source(backend, api)).certificate.key_pem
    await api.call(UPDATE, **given(**CERTIFICATE | {"repoKeyPem": MASK}))

    assert (await source(backend, api)).certificate.key_pem == key
    assert (await stored(backend, api)).spec.repo_key_pem == MASK
    assert "PRIVATE KEY" not in str(await dump(backend, api.account))

    await api.call(UPDATE, **given(repoCertPem=""))
    assert not secrets_of(backend.keys, await stored(backend, api)).repo_key_pem


@pytest.mark.parametrize(
    ("spec", "path", "reason"),
    [
        ({"repoCertPem": ME.certificate_pem}, "repoKeyPem", "is required"),
        ({"repoKeyPem": ME.key_pem}, "repoCertPem", "is required"),
        (CERTIFICATE | {"repoKeyPem": SOMEBODY_ELSE.key_pem}, "repoKeyPem", "not the key"),
        (CERTIFICATE | {"repoKeyPem": "-----BEGIN"}, "repoKeyPem", "complete PEM"),
        ({"chartDigest": "md5:1"}, "chartDigest", "64 hexadecimal"),
        ({"chartRepoURL": f"{HOST}/{MASK}"}, "chartRepoURL", "send the whole URL"),
    ],
)
async def test_a_mistake_is_named(api, spec, path, reason):
    refusal = await api.refusal(CREATE, **given(**{"chartRepoURL": HOST} | spec))

    assert refusal["paths"] == [f"release.spec.{path}"]
    assert reason in refusal["message"]


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"chartRepoURL": "oci://127.0.0.1:1/team"}, "no other host"),
        ({"chartRepoURL": ECR.replace(".com", ".com.example")}, "no other host"),
        ({"chartRepoURL": ECR.replace("eu-west-1", "s3")}, "no other host"),
        ({"chartRepoURL": ECR.replace("oci", "https")}, "no other host"),
        ({"chartRepoURL": "oci://us-docker.pkg.dev/team/charts"}, "is for aws"),
        ({"plainHttp": True}, "cannot be combined"),
        ({"insecureSkipTLSVerify": True}, "cannot be combined"),
        ({"repoCredentials": LOGIN}, "cannot be combined"),
        ({"providerSecretName": "absent"}, "no provider secret"),
    ],
)
async def test_a_clouds_login_is_only_for_its_own_registry(api, spec, reason):
    await api.call(CREATE_SECRET, secret=secret_input("cloud"))
    await api.call(CREATE, **given(chartRepoURL=ECR, providerSecretName="cloud"))

    refusal = await api.refusal(UPDATE, **given(**spec))

    assert refusal["paths"] == ["release.spec.providerSecretName"]
    assert reason in refusal["message"]


async def test_a_provider_secret_is_in_use_while_a_release_names_it(api):
    spec = {"chartRepoURL": ECR, "chartName": "app", "providerSecretName": "cloud"}
    await apply(
        api,
        manifest("HelmRelease", "web", clusterName=CLUSTER, spec=spec),
        manifest("CloudProviderSecret", "cloud", cloudProviderName="aws"),
    )

    refusal = await api.refusal(DELETE_SECRET)
    assert refusal["code"] == "IN_USE"
    assert "release 'web'" in refusal["message"]

    await api.call(UPDATE, **given(providerSecretName=""))
    assert await api.one(DELETE_SECRET)
