"""How a caller's input, or a rollback, changes where a release's chart comes from."""

from collections.abc import Iterator
from secrets import token_hex
from urllib.parse import urlsplit

from entities.charts.plain_manifests import MANIFESTS_CHART, MANIFESTS_URL, MANIFESTS_VERSION
from entities.charts.repo_url import is_signed_anew, masked_url
from entities.charts.spec import (
    ChartRepoCredentials,
    ChartSecrets,
    ChartSpec,
    ChartSpecIn,
    is_remote,
)
from entities.charts.uploads import is_upload
from entities.clouds.providers import PROVIDERS, registry_owner
from entities.clusters.kubeconfig_fields import is_key_of
from entities.errors import Violation
from entities.records.record import MASK
from entities.releases.release import HelmRelease
from entities.releases.status import Repository


def take_source(
    before: HelmRelease, spec: ChartSpec, secrets: ChartSecrets, given: ChartSpecIn
) -> Iterator[Violation]:
    """Move what is secret from `spec`, which has taken all that was `given`, into `secrets`."""
    yield from _take_local(before.spec, spec, secrets, given)
    if not spec.chart_repo_url:
        yield Violation("spec.chartRepoURL", "is required")
    if not spec.chart_name:
        yield Violation("spec.chartName", "is required")
    spec.repo_ca_pem, spec.chart_digest = spec.repo_ca_pem or None, spec.chart_digest or None
    spec.provider_secret_name = spec.provider_secret_name or None
    yield from _take_url(before, spec, secrets, given.chart_repo_url)
    yield from _take_login(before.spec, spec, secrets, given)
    yield from _take_certificate(spec, secrets, given.repo_key_pem)
    if spec.provider_secret_name and (fault := _cloud_login_fault(spec)):
        yield Violation("spec.providerSecretName", fault)


def whole_url(spec: ChartSpec, secrets: ChartSecrets) -> str:
    return secrets.repo_urls.get(spec.sealed_url_id or "", spec.chart_repo_url)


def pins_another_chart(before: HelmRelease, after: ChartSpec) -> bool:
    return after.chart_digest not in (None, before.spec.chart_digest, before.status.chart_digest)


def repository_of(spec: ChartSpec, digest: str | None = None) -> Repository:
    """The repository fields that `return_to` needs for a rollback."""
    return Repository(
        url=spec.chart_repo_url,
        plain_http=spec.plain_http,
        sealed_url_id=spec.sealed_url_id,
        digest=digest,
    )


def return_to(repository: Repository, spec: ChartSpec, secrets: ChartSecrets) -> None:
    """For a rollback. Credentials that were given for another repository are dropped."""
    before = spec.model_copy()
    spec.chart_repo_url, spec.plain_http = repository.url, repository.plain_http
    spec.sealed_url_id = repository.sealed_url_id
    spec.chart_digest = spec.chart_digest and repository.digest
    if spec.repository != before.repository:
        spec.pass_credentials = False
    if not is_remote(spec.chart_repo_url):
        spec.chart_digest = None
    if _origin(spec) != _origin(before):
        spec.repo_credentials, secrets.repo_password = None, ""
        spec.insecure_skip_tls_verify = False
    if spec.plain_http or registry_owner(spec.chart_repo_url) != registry_owner(
        before.chart_repo_url
    ):
        spec.provider_secret_name = None


def _exposes_password(before: ChartSpec, after: ChartSpec) -> bool:
    """Whether the change would reveal the password to somebody who could not read it before."""
    # On a shared host, another path can be somebody else's index, which may name any host.
    is_passed_on_anew = after.pass_credentials and not (
        before.pass_credentials and before.repository == after.repository
    )
    loses_check = after.insecure_skip_tls_verify and not before.insecure_skip_tls_verify
    return _origin(before) != _origin(after) or is_passed_on_anew or loses_check


def _origin(spec: ChartSpec) -> tuple[str, str, bool]:
    parts = urlsplit(spec.chart_repo_url)
    return parts.scheme, parts.netloc.lower(), parts.scheme == "oci" and spec.plain_http


def _take_local(
    before: ChartSpec, spec: ChartSpec, secrets: ChartSecrets, given: ChartSpecIn
) -> Iterator[Violation]:
    secrets.archive = given.local_chart.content if given.local_chart else None
    if given.local_chart and not is_upload(given.chart_repo_url):
        yield Violation("spec.localChart", "is not taken here; give chartRepoURL")
    elif is_upload(spec.chart_repo_url):
        if not given.local_chart and spec.chart != before.chart:
            yield Violation(
                "spec.localChart",
                "is required: an uploaded chart, its name and its version come only from there",
            )
        yield from _drop_repository(spec, secrets, given)
    elif spec.chart_repo_url == MANIFESTS_URL:
        if (spec.chart_name, spec.chart_version) != (MANIFESTS_CHART, MANIFESTS_VERSION):
            yield Violation("spec.chartRepoURL", "is required with a chart's name or version")
        yield from _drop_repository(spec, secrets, given)
    elif before.chart_repo_url == MANIFESTS_URL:
        spec.chart_name, spec.chart_version = given.chart_name or "", given.chart_version or ""
    elif is_upload(before.chart_repo_url):
        spec.chart_version = given.chart_version or ""


def _drop_repository(
    spec: ChartSpec, secrets: ChartSecrets, given: ChartSpecIn
) -> Iterator[Violation]:
    """A release's former repository leaves no login and no digest behind."""
    sent = {
        "repoCredentials": given.repo_credentials and given.repo_credentials.username,
        "providerSecretName": given.provider_secret_name,
        "repoCertPem": given.repo_cert_pem,
        "chartDigest": given.chart_digest,
    }
    for name in filter(sent.get, sent):
        yield Violation(f"spec.{name}", "is only for a chart from a repository; leave it out")
    spec.repo_credentials = spec.provider_secret_name = None
    spec.repo_cert_pem = spec.chart_digest = None
    secrets.repo_password = ""


def _take_url(
    before: HelmRelease, spec: ChartSpec, secrets: ChartSecrets, url: str | None
) -> Iterator[Violation]:
    stored = whole_url(before.spec, secrets)
    if url in (None, stored, before.spec.chart_repo_url):
        spec.chart_repo_url = before.spec.chart_repo_url
        return
    assert url is not None
    if MASK in url:
        yield Violation(
            "spec.chartRepoURL", "holds the mask, but is not the stored URL; send the whole URL"
        )
        return
    spec.chart_repo_url = masked_url(url)
    if spec.chart_repo_url == url:
        spec.sealed_url_id = None
    else:
        is_same_repository = spec.sealed_url_id and is_signed_anew(stored, url)
        spec.sealed_url_id = (is_same_repository and spec.sealed_url_id) or token_hex(8)
        secrets.repo_urls[spec.sealed_url_id] = url
    # A rollout in flight may yet record the URL that it started with.
    needed = {spec.sealed_url_id, before.spec.sealed_url_id}
    needed |= {each.sealed_url_id for each in before.status.ledger.repositories.values()}
    secrets.repo_urls = {key: each for key, each in secrets.repo_urls.items() if key in needed}


def _take_login(
    before: ChartSpec, after: ChartSpec, secrets: ChartSecrets, given: ChartSpecIn
) -> Iterator[Violation]:
    path, login = "spec.repoCredentials.password", given.repo_credentials
    if login:
        named = ChartRepoCredentials(username=login.username)
        after.repo_credentials = named if login.username else None
    if login and login.password != MASK:
        secrets.repo_password = login.password
    elif login and not secrets.repo_password:
        yield Violation(path, "is the mask, but no value is stored yet; send the real one")
    elif secrets.repo_password and _exposes_password(before, after):
        # Otherwise any member could read the password by pointing the release at their own server.
        yield Violation(
            path,
            "must be sent again when the repository's host or its use of TLS changes, and to "
            "be passed on by passCredentials; an empty login removes it",
        )


def _take_certificate(
    spec: ChartSpec, secrets: ChartSecrets, key: str | None
) -> Iterator[Violation]:
    is_new_key = key not in (None, MASK)
    if is_new_key or not spec.repo_cert_pem:
        secrets.repo_key_pem = (is_new_key and key) or ""
    spec.repo_cert_pem = spec.repo_cert_pem or None
    spec.repo_key_pem = MASK if secrets.repo_key_pem else None
    if not spec.repo_cert_pem:
        if secrets.repo_key_pem:
            yield Violation("spec.repoCertPem", "is required with repoKeyPem")
    elif not secrets.repo_key_pem:
        yield Violation("spec.repoKeyPem", "is required with repoCertPem; send the key's PEM text")
    elif not is_key_of(spec.repo_cert_pem, secrets.repo_key_pem):
        yield Violation("spec.repoKeyPem", "is not the key of repoCertPem; send both again")


def _cloud_login_fault(spec: ChartSpec) -> str | None:
    if not registry_owner(spec.chart_repo_url):
        examples = " or ".join(each.registry_example for each in PROVIDERS.values())
        return (
            f"needs a chartRepoURL such as {examples}, since a cloud's login goes to no other "
            "host; an empty name removes it"
        )
    if spec.plain_http or spec.insecure_skip_tls_verify:
        return "cannot be combined with plainHttp or insecureSkipTLSVerify; set those to false"
    if spec.repo_credentials:
        return "cannot be combined with repoCredentials; an empty login or name removes either"
    return None
