"""The descriptor of fleet releases."""

from entities.clouds.provider_secret import PROVIDER_SECRETS
from entities.fleet_releases.fleet_release import FLEET_RELEASES, FleetReleaseIn
from entities.records.descriptor import ManifestKind, PublicKind
from entities.records.readiness import by_checks
from entities.releases.dependencies import DEPENDS_ON
from entities.releases.kinds import (
    HELM_RELEASE,
    SPEC_REVERTS,
    SPEC_STORED_AT,
    is_chart_of_manifests,
    without_chart_of_manifests,
)
from entities.releases.spec import MAX_RELEASE_NAME_LENGTH

TRANSIENT = "UNAVAILABLE"
"""The `reason` of the only failure that ends without somebody acting."""

FLEET_RELEASE = PublicKind(
    FLEET_RELEASES,
    by_checks(lambda _, check: check.reason != TRANSIENT),
    ManifestKind(
        FleetReleaseIn,
        ("release",),
        needs={"spec.providerSecretName": PROVIDER_SECRETS},
        follows=DEPENDS_ON,
        export=lambda manifest, _: without_chart_of_manifests(manifest),
        stored_at=SPEC_STORED_AT,
        means_stored=is_chart_of_manifests,
        # Not the selector or the stages: without them, everything would get a revision unapproved.
        reverts=SPEC_REVERTS
        | {"spec.overrides": [], "spec.maxFailures": 0, "spec.onFailure": "STOP"},
    ),
    secret_paths=(*HELM_RELEASE.secret_paths, "spec.overrides.*.values"),
    max_name_length=MAX_RELEASE_NAME_LENGTH,
)
