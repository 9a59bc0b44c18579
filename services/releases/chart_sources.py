"""Where a release's chart is fetched from, with its secrets opened and its cloud login made."""

from urllib.parse import urlsplit

from adapters.cloud import Clouds
from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.charts.change import whole_url
from entities.charts.chart import ChartError, ChartSource, ClientCertificate, RepoCredentials
from entities.clouds.cloud import CloudError, CloudFailure
from entities.clouds.provider_secret import PROVIDER_SECRETS, CloudProviderSecret
from entities.clouds.providers import provider_named, registry_owner
from entities.errors import BadInput, NotFound
from entities.records.kind import NAME
from entities.releases.release import HelmRelease
from entities.releases.spec import HelmChartSpec, ReleaseSecrets
from services.clouds.sites import hold_secret

_PATH = "release.spec.providerSecretName"


async def source_of(
    store: Store, clouds: Clouds, release: HelmRelease, secrets: ReleaseSecrets
) -> ChartSource:
    """Raises `ChartError`."""
    spec, login = release.spec, release.spec.repo_credentials
    credentials = RepoCredentials(login.username, secrets.repo_password) if login else None
    if spec.provider_secret_name:
        credentials = await _cloud_login(store, clouds, release)
    certificate = spec.repo_cert_pem
    # Another digest may be that of another version in the range.
    is_same_chart = spec.chart_digest in (None, release.status.chart_digest)
    return ChartSource(
        repo_url=whole_url(spec, secrets),
        name=spec.chart_name,
        version=(is_same_chart and release.pinned_version) or spec.chart_version,
        credentials=credentials,
        ca_pem=spec.repo_ca_pem,
        plain_http=spec.plain_http,
        pass_credentials=spec.pass_credentials,
        verify_tls=not spec.insecure_skip_tls_verify,
        certificate=ClientCertificate(certificate, secrets.repo_key_pem) if certificate else None,
        digest=spec.chart_digest,
        validate_values=not spec.skip_schema_validation,
    )


async def hold_provider_secret(tx: Store, caller: Caller, spec: HelmChartSpec) -> None:
    """Check that the secret suits the registry, and lock it against a concurrent deletion."""
    if name := spec.provider_secret_name:
        try:
            secret = await hold_secret(tx, caller, name)
        except NotFound:
            raise BadInput.at(_PATH, _missing(name)) from None
        if fault := _mismatch(secret, spec):
            raise BadInput.at(_PATH, fault)


async def _cloud_login(store: Store, clouds: Clouds, release: HelmRelease) -> RepoCredentials:
    """A new one for each fetch, so that none expires."""
    spec, name = release.spec, release.spec.provider_secret_name or ""
    secret = await store.records(PROVIDER_SECRETS, release.account_name).get({NAME: name})
    if secret is None:
        raise ChartError(_missing(name))
    if fault := _mismatch(secret, spec):
        raise ChartError(fault)
    try:
        if account := clouds.account(secret):
            return await account.registry_login(urlsplit(spec.chart_repo_url).netloc.lower())
    except CloudError as error:
        # Fixing the secret or its rights does not wake the release, so it has to retry.
        raise ChartError(
            f"the provider secret {name!r} gives no login to the registry: {error}",
            permanent=error.failure is CloudFailure.INVALID,
        ) from None
    raise ChartError(f"the provider secret {name!r} has no keys yet; add them", permanent=False)


def _missing(name: str) -> str:
    return f"there is no provider secret {name!r}; create it first"


def _mismatch(secret: CloudProviderSecret, spec: HelmChartSpec) -> str | None:
    cloud = secret.cloud_provider_name
    if cloud == registry_owner(spec.chart_repo_url):
        return None
    return (
        f"the provider secret {secret.metadata.name!r} is for {cloud}, so its login goes only to a "
        f"registry such as {provider_named(cloud).registry_example}; name another"
    )
