from datetime import timedelta

from entities.base import now
from entities.problems.trouble import iso
from entities.releases.release import RELEASES
from tests.support.api import releases
from tests.support.api.events import StandIn
from tests.support.secret_samples import in_days, installed_release, tls_certificate


def release(name, status, begun_days_ago=0, **recorded):
    made = installed_release(name, "default", status=status)
    made["status"] |= {"lastDeployedAt": now() - timedelta(days=begun_days_ago), **recorded}
    return made


async def test_others_releases_are_listed_while_failed_or_long_stuck(prod):
    await prod.put(
        release("broken", "failed"),
        release("stuck", "pending-upgrade", 1),
        release("upgrading", "pending-upgrade"),
        release("fine", "deployed", 1),
        release("removed", "uninstalled", 1),
    )
    assert await prod.problems("kind", "name", "category") == [
        ("InstalledRelease", "broken", "RELEASE_FAILED"),
        ("InstalledRelease", "stuck", "RELEASE_STUCK"),
    ]
    await prod.put(release("broken", "deployed"), release("stuck", "pending-rollback", revision=2))
    assert await prod.problems() == []


async def test_a_release_of_ours_is_listed_once_and_its_label_hides_no_other(prod, api, backend):
    given = releases.release_input(
        "web", "default", chartRepoURL="https://127.0.0.1:1", chartName="web"
    )
    await api.call(releases.CREATE, cluster="prod", release=given)
    reconciler = StandIn(backend, api.account, RELEASES, "web")
    await reconciler.report("failed", "No.")
    ours = await backend.store.records(RELEASES, api.account).get({})
    await prod.put(*(release(name, "failed", ownerId=ours.id) for name in ("web", "other")))
    assert await prod.problems("kind", "name") == [
        ("HelmRelease", "web"),
        ("InstalledRelease", "other"),
    ]

    # As after somebody's own `helm upgrade`, before the next check for drift.
    await reconciler.report("passed")
    assert await prod.problems("kind", "name") == [
        ("InstalledRelease", "other"),
        ("InstalledRelease", "web"),
    ]


async def test_certificates_are_listed_from_14_days_before_their_end_until_renewed(prod):
    days = {"fine": 15, "soon": 13, "over": -1}
    await prod.put(*(tls_certificate(name, "default", left) for name, left in days.items()))
    words = "The certificate for {}.example.test {} at {}.".format
    assert await prod.problems("category", "reason", "since") == [
        ("CERTIFICATE_EXPIRED", words("over", "ended", iso(in_days(-1))), iso(in_days(-1))),
        ("CERTIFICATE_EXPIRING", words("soon", "ends", iso(in_days(13))), iso(in_days(-1))),
    ]
    await prod.put(*(tls_certificate(name, "default") for name in days))
    assert await prod.problems() == []
