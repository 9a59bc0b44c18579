"""What is wrong with an installed Helm release, or with a TLS certificate."""

from datetime import datetime, timedelta

from entities.mirror.certificates import TlsCertificate
from entities.mirror.installed_releases import InstalledRelease
from entities.problems.trouble import ProblemCategory, Trouble, iso

NOTICE = timedelta(days=14)
_IN_PROGRESS = ("pending-install", "pending-rollback", "pending-upgrade", "uninstalling")
_ENDS, _ENDED = " ends at ", " ended at "


def release_trouble(release: InstalledRelease, changed: datetime) -> Trouble | None:
    status, chart = release.status, release.spec
    of_chart = f" ({chart.chart_name} {chart.chart_version})" if chart.chart_name else ""
    revision, since = f"Revision {status.revision}{of_chart}", status.last_deployed_at or changed
    if status.release_status == "failed":
        reason = f"{revision} failed. `helm history` has Helm's message."
        return Trouble(category=ProblemCategory.RELEASE_FAILED, reason=reason, since=since)
    if status.release_status not in _IN_PROGRESS:
        return None
    if status.release_status == "uninstalling":
        since = status.uninstalled_at or changed
    reason = f"{revision} is still {status.release_status}."
    return Trouble(category=ProblemCategory.RELEASE_STUCK, reason=reason, since=since)


def certificate_trouble(certificate: TlsCertificate, _changed: datetime) -> Trouble | None:
    """Every certificate has one, which for most begins in the future."""
    ends, begins = certificate.expires_at, certificate.not_before
    if not ends or not begins:
        return None
    which = "The certificate" if ends == certificate.not_after else "An issuer of the certificate"
    name = next(iter(certificate.names), None) or certificate.subject
    return Trouble(
        category=ProblemCategory.CERTIFICATE_EXPIRING,
        reason=f"{which}{f' for {name}' if name else ''}{_ENDS}{iso(ends)}.",
        since=ends - min(NOTICE, max(ends - begins, timedelta())),
    )


def as_ended(reason: str) -> str:
    return _ENDED.join(reason.rsplit(_ENDS, 1))
