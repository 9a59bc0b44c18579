"""Shared by the reconciler and the API: fetching a release's chart, and checking its owner."""

import asyncio
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from adapters.catalogue import Catalogue
from adapters.charts import fetch_chart, resolve_version, uploaded_chart, vet_archive
from adapters.charts.tarball import pack
from adapters.cloud import Clouds
from adapters.helm import (
    Drift,
    Forecast,
    Helm,
    HelmError,
    Release,
    ReleaseState,
    Revision,
    Untrusted,
    Writing,
)
from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.charts.change import whole_url
from entities.charts.chart import Chart, ChartError, ChartSource, ClientCertificate, RepoCredentials
from entities.charts.plain_manifests import MANIFESTS_CHART, MANIFESTS_URL, plain_manifests
from entities.charts.spec import BUILTIN_CHARTS
from entities.charts.uploads import is_upload
from entities.charts.version_range import is_exact, parse_version
from entities.clouds.cloud import CloudError, CloudFailure
from entities.clouds.provider_secret import PROVIDER_SECRETS, CloudProviderSecret
from entities.clouds.providers import provider_named, registry_owner
from entities.egress import EgressPolicy
from entities.errors import BadInput, NotFound
from entities.names import some_of
from entities.records.kind import NAME
from entities.releases.history import has_values, keep_live, takes_live_values
from entities.releases.policies import HelmCrdPolicy
from entities.releases.release import OWNER_LABEL, ROLLOUT_LABEL, HelmRelease
from entities.releases.rendered_diff import ObjectChange
from entities.releases.spec import HelmChartSpec, Hook, ReleaseSecrets
from entities.releases.value_sources import is_sourced
from services.clouds.sites import hold_secret
from services.releases.shared_charts import fetched_once
from services.releases.uploads import stored_archive

_MAX_NAMES = 20
_PATH = "release.spec.providerSecretName"
_GIVE_VALUES = "To adopt it, check what `helm get values` prints, and give that as the values."
_GIVE_SOURCES = (
    "The release took values from Secrets or ConfigMaps, which an adoption would store. Give its "
    "valuesFrom again, or values in their place."
)


@dataclass(frozen=True)
class Charts:
    """Fetches charts, and holds what a release of one is stored and installed with."""

    store: Store
    keys: KeyRing
    catalogue: Catalogue
    clouds: Clouds
    egress: EgressPolicy
    helm: Helm
    hook_image: str

    async def fetch(self, release: HelmRelease, secrets: ReleaseSecrets) -> Chart:
        spec = release.spec
        if spec.chart_repo_url == BUILTIN_CHARTS:
            return await asyncio.to_thread(self.catalogue.builtin_chart, spec.chart_name)
        if spec.chart_repo_url == MANIFESTS_URL:
            return await asyncio.to_thread(_chart_of_manifests, secrets.manifests)
        if is_upload(spec.chart_repo_url):
            return await self._uploaded(release, secrets)

        async def download() -> Chart:
            source = await source_of(self.store, self.clouds, release, secrets)
            return await fetch_chart(source, self.egress)

        return await (fetched_once(release, download) if release.fleet_release else download())

    async def _uploaded(self, release: HelmRelease, secrets: ReleaseSecrets) -> Chart:
        source = await source_of(self.store, self.clouds, release, secrets)
        archive = secrets.archive or await stored_archive(
            self.store, self.keys, release.account_name, source.repo_url
        )
        return await uploaded_chart(archive, source, self.egress)

    async def newer_version(self, release: HelmRelease, secrets: ReleaseSecrets) -> str | None:
        """The newest version that the spec allows, if it is newer than the resolved one."""
        spec, present = release.spec, parse_version(release.pinned_version or "")
        if present is None or spec.chart_digest or is_upload(spec.chart_repo_url):
            return None
        if spec.chart_repo_url == BUILTIN_CHARTS:
            newest = (await self.fetch(release, secrets)).version
        elif is_exact(spec.chart_version):
            return None
        else:
            source = await source_of(self.store, self.clouds, release, secrets)
            newest = await resolve_version(replace(source, version=spec.chart_version), self.egress)
        return newest if (parse_version(newest) or present) > present else None


def _chart_of_manifests(text: str) -> Chart:
    return vet_archive(pack(MANIFESTS_CHART, plain_manifests(text).chart_files))


async def keep_what_is_live(
    helm: Release, release: HelmRelease, secrets: ReleaseSecrets
) -> ReleaseState | None:
    """For an adoption. Returns the latest revision if the spec then asks for nothing else.

    One that is not trusted gives a first adoption its chart's version, and nothing more."""
    if (live := await helm.in_force()) is None:
        return None
    values = await helm.values_of(live)
    if is_sourced(live.labels) and takes_live_values(secrets):
        raise HelmError(_GIVE_SOURCES)
    if not await helm.guard.trusts(live):
        if not release.status.ledger.revision:
            if values and takes_live_values(secrets):
                raise Untrusted(live.revision, _GIVE_VALUES)
            keep_live(release, secrets, live.chart_name, live.chart_version, values)
        return None
    is_same = keep_live(release, secrets, live.chart_name, live.chart_version, values)
    return live if is_same and live.status == "deployed" and live == await helm.state() else None


def deletions_of_adoption(release: HelmRelease, latest: Revision | None, forecast: Forecast) -> str:
    """Why an adoption has to stop, if it has. Values that leave some out are an easy mistake."""
    if release.spec.force_conflicts or not (is_foreign(release, latest) and forecast.deleted):
        return ""
    names = some_of([f"{each.kind} {each.name}" for each in forecast.deleted], _MAX_NAMES)
    return (
        f"The adoption would delete {names}. Give the release's own chart, version and all "
        "of its values, which `helm get values` prints, or set spec.forceConflicts: true to "
        "delete them."
    )


async def asks_for_what_is_deployed(
    helm: Release, release: HelmRelease, secrets: ReleaseSecrets, chart: Chart
) -> bool:
    """True, for example, after a change that was blocked and then reverted."""
    latest = await helm.state()
    if latest is None or not is_as_deployed(release, latest):
        return False
    source = release.status.ledger.repositories.get(latest.labels.get(ROLLOUT_LABEL, ""))
    return (
        # Nothing records which scripts have run.
        secrets.scripts.keys().isdisjoint((Hook.PRE_INSTALL, Hook.POST_INSTALL))
        and (latest.chart_name, latest.chart_version) == (release.spec.chart_name, chart.version)
        and (source is None or source.digest in (None, chart.digest))
        and has_values(secrets, await helm.values(latest.revision))
    )


def writing_of(release: HelmRelease) -> Writing:
    return Writing(release.spec.apply_method, release.spec.force_conflicts)


def crd_policy(release: HelmRelease) -> HelmCrdPolicy:
    """The chart of a rollback never replaces a CRD."""
    is_back = release.rollout.rollback_to and release.spec.crds is not HelmCrdPolicy.SKIP
    return HelmCrdPolicy.CREATE if is_back else release.spec.crds


@dataclass
class CrdFindings:
    missing: list[Drift] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


async def compare_crds(helm: Release, release: HelmRelease) -> CrdFindings:
    spec = release.spec
    known = [
        each
        for each in release.status.ledger.crds or ()
        if spec.crds is not HelmCrdPolicy.SKIP
        and not any(rule.exempts(each.ref) for rule in spec.drift_ignore)
    ]
    digests = await helm.definitions.digests([each.name for each in known])
    found = CrdFindings()
    for each in known:
        if each.name not in digests:
            found.remarks.append(f"The credentials may not read the CRD {each.name}.")
        elif digests[each.name] is None and not each.obstacle:
            stub = {"kind": each.ref.kind, "metadata": {"name": each.name}}
            found.missing.append(Drift(ObjectChange(each.ref, None, stub)))
        elif digests[each.name] != each.digest:
            found.outdated.append(each.name)
            found.remarks.append(
                outdated_crd(each.name, each.obstacle or "somebody has changed it")
            )
    return found


def outdated_crd(name: str, obstacle: str) -> str:
    return f"The CRD {name} is outdated: {obstacle}."


def is_as_deployed(release: HelmRelease, latest: Revision) -> bool:
    ledger = release.status.ledger
    is_same = latest.revision == ledger.revision and ledger.deployed_at in (None, latest.updated)
    return is_same and latest.status == "deployed" and is_ours(release, latest)


def is_ours(release: HelmRelease, revision: Revision) -> bool:
    return revision.labels.get(OWNER_LABEL) == release.id


def is_installed(latest: Revision | None) -> bool:
    return latest is not None and latest.status != "uninstalled"


def is_foreign(release: HelmRelease, latest: Revision | None) -> bool:
    return latest is not None and is_installed(latest) and not is_ours(release, latest)


def not_ours(release: HelmRelease) -> str:
    return (
        f"The Helm release {release.spec.release_name!r} in namespace {release.namespace!r} "
        "belongs to somebody else, so it is left alone. Update this release with "
        "spec.adopt: true to take it over, or use another releaseName."
    )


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
    """Check that the secret suits the registry, and lock it against a concurrent deletion.

    A caller who may not use one can only have kept it, for the same chart."""
    if (name := spec.provider_secret_name) and caller.may(Action.USE_PROVIDER_SECRET):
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
