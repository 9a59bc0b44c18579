"""What a release's record takes from Helm's revisions, in an adoption or a rollback."""

import json

from entities.base import Document
from entities.charts.plain_manifests import (
    MANIFESTS_CHART,
    MANIFESTS_URL,
    check_manifests,
    manifests_in,
    plain_manifests,
)
from entities.charts.uploads import is_upload
from entities.charts.version_range import Range
from entities.errors import Conflict
from entities.releases.change import masked
from entities.releases.release import HelmRelease
from entities.releases.spec import HelmChartSpec, ReleaseSecrets, ValuesFile
from entities.releases.values import layered, same_to_helm, values_file
from entities.templates.values import current_values

MAX_EARLIER_FILE_BYTES = 4 * 2**20


def keep_live(
    release: HelmRelease, secrets: ReleaseSecrets, chart: str, version: str, values: Document
) -> bool:
    """Give a release that is being adopted the live version and values, unless it has its own.

    True if it then asks for just what is live.
    """
    spec, status = release.spec, release.status
    if takes_live_values(secrets):
        secrets.values, secrets.are_values_adopted = values, bool(values)
        release.spec = masked(spec, secrets)
    is_allowed = not spec.chart_version or Range.parse(spec.chart_version).admits(version)
    # The name and the version of an uploaded chart do not tell its files.
    is_exact = spec.chart_digest or is_upload(spec.chart_repo_url)
    if chart != spec.chart_name or not is_allowed or is_exact:
        return False
    status.resolved_version, status.chart_digest = version, None
    status.ledger.resolved_for, status.ledger.adopted_version = spec.chart, version
    return has_values(secrets, values)


def for_helm(secrets: ReleaseSecrets, sources: str = "") -> ReleaseSecrets:
    """With the values that Helm gets. `sources` is what `valuesFrom` holds: never store this."""
    if secrets.manifests:
        values = plain_manifests(secrets.manifests).values
        return secrets.model_copy(update={"values": values, "values_yaml": ""})
    if not sources:
        return secrets
    own = values_file(secrets.values, secrets.values_yaml).decode()
    whole = {"values": {}, "values_yaml": layered([sources, own]), "are_values_adopted": False}
    return secrets.model_copy(update=whole)


def takes_live_values(secrets: ReleaseSecrets) -> bool:
    return secrets.are_values_adopted or not (secrets.values or secrets.values_yaml)


def has_values(secrets: ReleaseSecrets, values: Document) -> bool:
    """`values` are a revision's."""
    return same_to_helm(current_values(secrets), values)


def keep_values_file(before: HelmRelease, stored: ReleaseSecrets, secrets: ReleaseSecrets) -> None:
    """Before a new rollout, put the last one's values file aside: Helm keeps only its values."""
    last = _file_of(before, stored)
    files = [last] if last else []
    for file in stored.earlier_files:
        if in_use := [each for each in file.rollouts if each in before.status.ledger.repositories]:
            files.append(file.model_copy(update={"rollouts": in_use}))
    distinct: dict[str, ValuesFile] = {}
    for file in files:
        first = distinct.setdefault(file.model_dump_json(exclude={"rollouts"}), file)
        if first is not file:
            first.rollouts += file.rollouts
    secrets.earlier_files, size = [], 0
    for file in distinct.values():
        size += len(file.text.encode())
        if size <= MAX_EARLIER_FILE_BYTES:
            secrets.earlier_files.append(file)


def _file_of(release: HelmRelease, secrets: ReleaseSecrets) -> ValuesFile | None:
    """None if Helm's own record is all that a rollback needs."""
    sources, rollouts = release.spec.values_from, [release.rollout.label]
    if secrets.manifests:
        return ValuesFile(text=secrets.manifests, field="manifests", rollouts=rollouts)
    if secrets.values_yaml:
        return ValuesFile(text=secrets.values_yaml, sources=sources, rollouts=rollouts)
    if sources:
        text = json.dumps(secrets.values)
        return ValuesFile(text=text, field="values", sources=sources, rollouts=rollouts)
    return None


def restore_sourced(spec: HelmChartSpec, secrets: ReleaseSecrets, rollout: str | None) -> None:
    """For a revision whose values are partly from its sources, and so must not be stored."""
    file = next((it for it in secrets.earlier_files if rollout in it.rollouts and it.sources), None)
    if file is None:
        raise Conflict(
            "That revision took values from valuesFrom, and the server no longer has the spec "
            "that it came from. Update the release to that spec instead."
        )
    spec.values_from, secrets.are_values_adopted, secrets.manifests = file.sources, False, ""
    is_map = file.field == "values"
    secrets.values, secrets.values_yaml = (json.loads(file.text), "") if is_map else ({}, file.text)


def _restore_manifests(
    spec: HelmChartSpec, secrets: ReleaseSecrets, rollout: str | None, values: Document
) -> None:
    if spec.chart_name != MANIFESTS_CHART:
        raise Conflict(
            f"That revision has the chart {spec.chart_name}, whose repository the server does not "
            "know. Update the release to that chart instead."
        )
    kept = (
        it for it in secrets.earlier_files if it.field == "manifests" and rollout in it.rollouts
    )
    same = (it.text for it in kept if same_to_helm(plain_manifests(it.text).values, values))
    secrets.values, secrets.values_yaml, secrets.are_values_adopted = {}, "", False
    secrets.manifests = next(same, None) or manifests_in(values)
    try:
        check_manifests(secrets.manifests)
    except ValueError as error:
        raise Conflict(f"Helm's record of that revision {error}.") from None


def restore_values(
    spec: HelmChartSpec, secrets: ReleaseSecrets, rollout: str | None, values: Document
) -> None:
    """Take a revision's values, as the file that they came from if that is kept."""
    spec.values_from, secrets.manifests = [], ""
    if spec.chart_repo_url == MANIFESTS_URL:
        _restore_manifests(spec, secrets, rollout, values)
        return
    secrets.values, secrets.values_yaml, secrets.are_values_adopted = values, "", False
    for file in secrets.earlier_files:
        # A revision that was made by hand inherits the label of the one before it.
        if (
            file.field == "valuesYaml"
            and rollout in file.rollouts
            and same_to_helm(current_values(ReleaseSecrets(values_yaml=file.text)), values)
        ):
            secrets.values, secrets.values_yaml = {}, file.text
