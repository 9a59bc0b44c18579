"""Fills the sealed places that only reconcilers write, in an account where none runs."""

from entities.hosted_clusters.cluster import HOSTED_CLUSTERS
from entities.plugins.installation import INSTALLATIONS, ClusterPluginInstallation, log_binding
from entities.records.record import SYSTEM
from entities.releases.release import RELEASES
from entities.releases.status import ReleaseReport
from services.built_clusters.pki import renew_leaves
from services.releases.secrets import seal_report
from tests.support.api.sample_records import NAME


async def seal_as_reconcilers_do(backend, account):
    """The account is populated, and has a hosted cluster."""
    clusters, releases = (backend.store.records(k, account) for k in (HOSTED_CLUSTERS, RELEASES))
    before = await clusters.get({})
    renew_leaves(backend.keys, after := before.model_copy(), ["127.0.0.1"], ["127.0.0.1"])
    await clusters.save(before, after)

    report = seal_report(backend.keys, await releases.get({}), ReleaseReport(notes="noted"))
    await releases.set({}, {"status.report": report.document()})

    names = dict.fromkeys(("display_name", "plugin_name", "cluster_name", "plugin_id"), NAME)
    run = ClusterPluginInstallation(
        account_name=account,
        created_by=SYSTEM,
        action="install",
        spec_revision=1,
        cluster_id=NAME,
        **names,
    )
    run.sealed_log = backend.keys.seal_bytes(b"log", log_binding(account, run.id))
    await backend.store.records(INSTALLATIONS, account).insert(run)
