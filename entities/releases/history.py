"""What a release's record takes from Helm's revisions, in an adoption or a rollback."""

from entities.base import Document
from entities.charts.version_range import Range
from entities.releases.change import masked
from entities.releases.release import HelmRelease
from entities.releases.spec import ReleaseSecrets, ValuesFile
from entities.releases.values import same_to_helm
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
    if chart != spec.chart_name or not is_allowed or spec.chart_digest:
        return False
    status.resolved_version, status.chart_digest = version, None
    status.ledger.resolved_for, status.ledger.adopted_version = spec.chart, version
    return has_values(secrets, values)


def takes_live_values(secrets: ReleaseSecrets) -> bool:
    return secrets.are_values_adopted or not (secrets.values or secrets.values_yaml)


def has_values(secrets: ReleaseSecrets, values: Document) -> bool:
    """`values` are a revision's."""
    return same_to_helm(current_values(secrets), values)


def keep_values_file(before: HelmRelease, stored: ReleaseSecrets, secrets: ReleaseSecrets) -> None:
    """Before a new rollout, put the last one's values file aside: Helm keeps only its values."""
    label = before.rollout.label
    labels_by_text = {stored.values_yaml: [label]} if stored.values_yaml else {}
    for file in stored.earlier_files:
        if in_use := [each for each in file.rollouts if each in before.status.ledger.repositories]:
            labels_by_text.setdefault(file.text, []).extend(in_use)
    secrets.earlier_files, size = [], 0
    for text, labels in labels_by_text.items():
        size += len(text.encode())
        if size <= MAX_EARLIER_FILE_BYTES:
            secrets.earlier_files.append(ValuesFile(text=text, rollouts=labels))


def restore_values(secrets: ReleaseSecrets, rollout: str | None, values: Document) -> None:
    """Take a revision's values, as the file that they came from if that is kept."""
    secrets.values, secrets.values_yaml, secrets.are_values_adopted = values, "", False
    for file in secrets.earlier_files:
        # A revision that was made by hand inherits the label of the one before it.
        if rollout in file.rollouts and same_to_helm(
            current_values(ReleaseSecrets(values_yaml=file.text)), values
        ):
            secrets.values, secrets.values_yaml = {}, file.text
