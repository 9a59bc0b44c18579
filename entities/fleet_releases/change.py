"""How a caller's input changes a fleet release, and when that is a new revision."""

from collections.abc import Iterator

from entities.base import Document
from entities.charts.change import pins_another_chart
from entities.errors import BadInput, Violation
from entities.fleet_releases.fleet_release import FleetRelease, FleetReleaseIn
from entities.fleet_releases.spec import FleetReleaseSpec, FleetSecrets, ValuesOverride
from entities.fleet_releases.values import has_unknown_placeholder
from entities.records.record import MASK, CreatedOrUpdatedBy
from entities.releases import change as of_release
from entities.releases.release import HelmReleaseIn
from entities.releases.spec import MASKED_VALUES
from entities.releases.values import check_values
from entities.templates.values import current_values

_POLICY = ("cluster_selector", "stages", "max_failures", "on_failure")
_UNKNOWN = (
    "has a placeholder other than ${cluster.name} and ${cluster.labels.KEY}; write $${cluster.…} "
    "for the text itself"
)


def blank(account: str, author: CreatedOrUpdatedBy, wanted: FleetReleaseIn) -> FleetRelease:
    if wanted.spec.cluster_selector is None:
        raise BadInput.at(
            "release.spec.clusterSelector", 'is required; "" selects every cluster of the account'
        )
    release = of_release.blank_release(account, author, "", _as_release_input(wanted))
    return FleetRelease(
        account_name=account,
        created_by=author,
        display_name=release.display_name,
        metadata=release.metadata,
        spec=FleetReleaseSpec.model_validate(release.spec.document()),
    )


def changed(
    before: FleetRelease, stored: FleetSecrets, wanted: FleetReleaseIn
) -> tuple[FleetRelease, FleetSecrets]:
    """Paths start at `release`."""
    given, template = wanted.spec, before.as_release()
    release, secrets = of_release.changed(template, stored, _as_release_input(wanted))
    assert isinstance(secrets, FleetSecrets)
    after = before.model_copy(deep=True)
    after.display_name = release.display_name
    after.metadata = after.metadata.relabelled(wanted.metadata.labels, wanted.metadata.annotations)
    policy = {name: getattr(given, name) for name in _POLICY if getattr(given, name) is not None}
    after.spec = after.spec.model_copy(
        update=vars(of_release.masked(release.spec, secrets)) | policy
    )
    faults = list(_check_values(secrets))
    if given.overrides is not None:
        secrets.override_values = list(_override_values(before, stored, given.overrides, faults))
        after.spec.overrides = [
            ValuesOverride(cluster_selector=it.cluster_selector, values=values and MASKED_VALUES)
            for it, values in zip(given.overrides, secrets.override_values, strict=True)
        ]
    if secrets.manifests and after.spec.overrides:
        faults.append(Violation("spec.overrides", "is only for a chart: manifests have no values"))
    if faults:
        raise BadInput(faults).under("release")
    if template.spec.chart != release.spec.chart or pins_another_chart(template, release.spec):
        after.status.resolved_version = after.status.chart_digest = None
    return after, secrets


def is_new_revision(
    before: FleetRelease, stored: FleetSecrets, after: FleetRelease, secrets: FleetSecrets
) -> bool:
    old, new = (each.spec.model_dump(exclude=set(_POLICY)) for each in (before, after))
    return old != new or of_release.differ(stored, secrets)


def _as_release_input(wanted: FleetReleaseIn) -> HelmReleaseIn:
    return HelmReleaseIn.model_construct(
        display_name=wanted.display_name, metadata=wanted.metadata, spec=wanted.spec.of_release()
    )


def _check_values(secrets: FleetSecrets) -> Iterator[Violation]:
    path, values = (
        "spec.valuesYaml" if secrets.values_yaml else "spec.values",
        current_values(secrets),
    )
    try:
        check_values(values)
    except ValueError as error:
        yield Violation(path, str(error))
    if has_unknown_placeholder(values):
        yield Violation(path, _UNKNOWN)


def _override_values(
    before: FleetRelease, stored: FleetSecrets, given: list[ValuesOverride], faults: list[Violation]
) -> Iterator[Document]:
    """The mask stands for the stored values of the same selector, so overrides can be reordered."""
    known: dict[str, list[Document]] = {}
    for each, values in zip(before.spec.overrides, stored.override_values, strict=True):
        known.setdefault(each.cluster_selector, []).append(values)
    for at, each in enumerate(given):
        path, same = f"spec.overrides.{at}.values", known.get(each.cluster_selector)
        kept = same.pop(0) if same else None
        if MASK in each.values and (each.values != MASKED_VALUES or not kept):
            faults.append(Violation(path, "holds the mask; send the real values of this selector"))
        elif has_unknown_placeholder(each.values):
            faults.append(Violation(path, _UNKNOWN))
        if MASK in each.values:
            yield kept or {}
        else:
            yield of_release.unmasked(each.values, kept, path, faults)
