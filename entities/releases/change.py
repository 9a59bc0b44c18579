"""How a caller's input changes a release, and when that calls for a rollout."""

from collections.abc import Iterator
from typing import Any

from entities.charts.change import pins_another_chart, take_source
from entities.charts.plain_manifests import MANIFESTS_URL
from entities.errors import BadInput, Violation
from entities.names import is_name
from entities.records.record import MASK, CreatedOrUpdatedBy
from entities.releases.policies import HelmCrdPolicy
from entities.releases.release import DEFAULT_NAMESPACE, HelmRelease, HelmReleaseIn
from entities.releases.spec import (
    MASKED_VALUES,
    MAX_RELEASE_NAME_LENGTH,
    HelmChartSpec,
    HelmChartSpecIn,
    Hook,
    JobVars,
    ReleaseSecrets,
)
from entities.releases.status import RECURRING_STEPS, Step
from entities.releases.values import same_json

_NOTHING_TO_KEEP = "is the mask, but no value is stored yet; send the real one"
_MERGED_BY_HAND = {
    *(
        "values",
        "values_yaml",
        "values_from",
        "local_chart",
        "manifests",
        "repo_credentials",
        "job_vars",
        "drift_ignore",
    )
}


def blank_release(
    account: str, author: CreatedOrUpdatedBy, cluster_name: str, wanted: HelmReleaseIn
) -> HelmRelease:
    """A release with its names and its defaults, for `changed` to fill."""
    metadata = wanted.named.metadata()
    metadata.namespace = metadata.namespace or DEFAULT_NAMESPACE
    name = wanted.spec.release_name or metadata.name
    return HelmRelease(
        account_name=account,
        created_by=author,
        display_name=metadata.name,
        metadata=metadata,
        cluster_name=cluster_name,
        cluster_id="",
        spec=HelmChartSpec(chart_repo_url="", chart_name="", release_name=name),
    )


def changed(
    before: HelmRelease, stored: ReleaseSecrets, wanted: HelmReleaseIn
) -> tuple[HelmRelease, ReleaseSecrets]:
    """The release and its secrets once `wanted` is applied. Paths start at `release`."""
    secrets, given = stored.model_copy(deep=True), wanted.spec
    plain = wanted.model_dump(
        by_alias=False, exclude={"metadata", "spec", "run_as"}, exclude_none=True
    )
    after = before.model_copy(update=plain, deep=True)
    after.metadata = after.metadata.relabelled(wanted.named.labels, wanted.named.annotations)
    after.spec = after.spec.model_copy(
        update=given.model_dump(by_alias=False, exclude=_MERGED_BY_HAND, exclude_none=True)
    )
    if given.drift_ignore is not None:
        after.spec.drift_ignore = given.drift_ignore
    if given.values_from is not None:
        after.spec.values_from = given.values_from
    if after.spec.wait != before.spec.wait:
        after.waits_if_pods_run = False
    if given.job_vars:
        kept = before.spec.job_vars.document() if before.spec.job_vars else {}
        after.spec.job_vars = JobVars.model_validate(kept | given.job_vars.document())
    violations = [
        *_name_violations(before, wanted),
        *take_source(before, after.spec, secrets, given),
        *_take_values(secrets, given),
        *_take_manifests(after.spec, secrets, given),
        *_take_scripts(secrets, given),
    ]
    if violations:
        raise BadInput(violations).under("release")
    if _keeps_adopted_version(before, after.spec):
        after.status.ledger.resolved_for = after.spec.chart
    return after, secrets


def _keeps_adopted_version(before: HelmRelease, after: HelmChartSpec) -> bool:
    """Also if `after` is the first to name that version, as the release's printed manifest does."""
    adopted = before.status.ledger.adopted_version
    return (
        adopted is not None
        and before.pinned_version == adopted
        and after.chart_name == before.spec.chart_name
        and after.chart_version in (before.spec.chart_version, adopted)
    )


def masked(spec: HelmChartSpec, secrets: ReleaseSecrets) -> HelmChartSpec:
    """The spec as it is stored: with the mask in place of each secret that it has."""
    masks = {hook.value: MASK if hook in secrets.scripts else None for hook in Hook} | {
        "values": MASKED_VALUES if secrets.values else {},
        "manifests": MASK if secrets.manifests else None,
        "valuesYaml": MASK if secrets.values_yaml else None,
    }
    return HelmChartSpec.model_validate(spec.document() | masks)


def differ(one: ReleaseSecrets, other: ReleaseSecrets) -> bool:
    return not same_json(one.document(), other.document())


def needs_rollout(
    before: HelmRelease, stored: ReleaseSecrets, after: HelmRelease, secrets: ReleaseSecrets
) -> bool:
    if has_failed(before) or deploys_something_else(before, stored, after, secrets):
        return True
    if before.spec.crds != after.spec.crds and _has_crds_to_apply(before, after.spec.crds):
        return True
    # A rollout in flight goes by the timeout, login and Job settings that it started with.
    return not before.is_rolled_out and (before.spec != after.spec or differ(stored, secrets))


def deploys_something_else(
    before: HelmRelease, stored: ReleaseSecrets, after: HelmRelease, secrets: ReleaseSecrets
) -> bool:
    spec = before.spec
    if _keeps_adopted_version(before, after.spec):
        spec = spec.model_copy(update={"chart_version": after.spec.chart_version})
    return (
        not same_json(_deployed(spec, stored), _deployed(after.spec, secrets))
        or pins_another_chart(before, after.spec)
        or before.groups != after.groups
        or before.status.resolved_version != after.status.resolved_version
    )


def lacks_objects(release: HelmRelease) -> bool:
    check = release.status.checks.get(Step.DRIFT)
    return check is not None and check.reason == "DRIFT"


def has_failed(release: HelmRelease) -> bool:
    """An outage or drift after a rollout has finished does not count as its failure."""
    excused = RECURRING_STEPS if release.is_rolled_out else ()
    return release.status.ledger.abandoned == release.rollout.number or any(
        check.error and check.generation == release.record_version
        for name, check in release.status.checks.items()
        if name not in excused
    )


def for_another_namespace(name: str, namespace: str) -> str:
    """Helm's names are unique in a namespace, and those of records in a cluster."""
    return (
        f"A record's name is unique in its cluster. To install {name!r} in {namespace!r} as well, "
        f"give that record another metadata.name, such as '{name}-{namespace}', and "
        f"spec.releaseName: {name}."
    )


def _has_crds_to_apply(release: HelmRelease, policy: HelmCrdPolicy) -> bool:
    may_lack_some = release.status.outdated_crds or release.spec.crds is HelmCrdPolicy.SKIP
    return bool(may_lack_some) and policy is not HelmCrdPolicy.SKIP


def _deployed(spec: HelmChartSpec, secrets: ReleaseSecrets) -> list[object]:
    scripts = [secrets.scripts.get(hook) for hook in (Hook.PRE_INSTALL, Hook.POST_INSTALL)]
    sources = [each.document() for each in spec.values_from]
    return [spec.chart, secrets.values, secrets.values_yaml, secrets.manifests, sources, scripts]


def _name_violations(release: HelmRelease, wanted: HelmReleaseIn) -> Iterator[Violation]:
    if not is_name(release.namespace):
        yield Violation("metadata.namespace", "must be a lowercase DNS label, such as `apps`")
    if len(release.spec.release_name) > MAX_RELEASE_NAME_LENGTH:
        limit = f"Helm allows a release's name at most {MAX_RELEASE_NAME_LENGTH} characters"
        if wanted.spec.release_name:
            yield Violation("spec.releaseName", f"is too long: {limit}")
        else:
            yield Violation("metadata.name", f"needs a shorter spec.releaseName: {limit}")
    if (namespace := wanted.named.namespace) and namespace != release.namespace:
        hint = for_another_namespace(release.metadata.name, namespace)
        yield Violation("metadata.namespace", f"cannot change from {release.namespace!r}. {hint}")
    if (given := wanted.spec.release_name) and given != (fixed := release.spec.release_name):
        yield Violation("spec.releaseName", f"cannot change from {fixed!r}; create another release")


def _take_values(secrets: ReleaseSecrets, given: HelmChartSpecIn) -> list[Violation]:
    adopted = secrets.values if secrets.are_values_adopted else None
    if adopted and given.adopt and not (given.values or given.values_yaml):
        # The input that adopted the release is sent again, and still gives no values.
        return []
    faults = _replace_values(secrets, given)
    secrets.are_values_adopted = secrets.values == adopted
    return faults


def _replace_values(secrets: ReleaseSecrets, given: HelmChartSpecIn) -> list[Violation]:
    faults: list[Violation] = []
    if given.values_yaml == MASK:
        if not secrets.values_yaml:
            faults.append(Violation("spec.valuesYaml", _NOTHING_TO_KEEP))
    elif given.values_yaml is not None:
        secrets.values_yaml = given.values_yaml
        if given.values_yaml:
            secrets.values = {}
    if given.values == MASKED_VALUES:
        if not secrets.values:
            faults.append(Violation("spec.values", _NOTHING_TO_KEEP))
    elif given.values and MASK in given.values:
        faults.append(Violation("spec.values", "mixes the mask with values; send all or none"))
    elif given.values is not None:
        secrets.values = unmasked(given.values, secrets.values, "spec.values", faults)
        # A release with `valuesYaml` shows `values` as empty, and clients send that back.
        if given.values:
            secrets.values_yaml = ""
    return faults


def unmasked(given: Any, stored: Any, path: str, faults: list[Violation]) -> Any:
    if isinstance(given, dict):
        known = stored if isinstance(stored, dict) else {}
        return {k: unmasked(v, known.get(k), f"{path}.{k}", faults) for k, v in given.items()}
    if isinstance(given, list):
        known = dict(enumerate(stored)) if isinstance(stored, list) else {}
        return [unmasked(v, known.get(i), f"{path}.{i}", faults) for i, v in enumerate(given)]
    if given != MASK:
        return given
    if stored is None:
        faults.append(Violation(path, _NOTHING_TO_KEEP))
    return stored


def _take_manifests(
    spec: HelmChartSpec, secrets: ReleaseSecrets, given: HelmChartSpecIn
) -> Iterator[Violation]:
    if spec.chart_repo_url != MANIFESTS_URL:
        secrets.manifests = ""
        return
    if given.manifests and given.manifests != MASK:
        secrets.manifests = given.manifests
    if not secrets.manifests:
        yield Violation("spec.manifests", _NOTHING_TO_KEEP if given.manifests else "is required")
    sent = {"values": given.values or given.values_yaml, "valuesFrom": given.values_from}
    for name in filter(sent.get, sent):
        yield Violation(f"spec.{name}", "is only for a chart: plain manifests are no templates")
    secrets.values, secrets.values_yaml, secrets.are_values_adopted = {}, "", False
    spec.values_from = []


def _take_scripts(secrets: ReleaseSecrets, given: HelmChartSpecIn) -> Iterator[Violation]:
    sent = given.document()
    for hook in Hook:
        script = sent.get(hook)
        if script == MASK:
            if hook not in secrets.scripts:
                yield Violation(f"spec.{hook}", _NOTHING_TO_KEEP)
        elif script and script.strip():
            secrets.scripts[hook] = script
        elif script is not None:
            secrets.scripts.pop(hook, None)
