"""When a cluster begins to replace its control plane for the sake of its certificates."""

from datetime import timedelta
from unittest.mock import AsyncMock

import pytest

from entities.base import now
from entities.built_clusters.cluster import MANAGED_CLUSTERS
from services.reconcilers.managed_clusters import replacing
from services.reconcilers.managed_clusters.upgrading import Renewal
from tests.support.api.managed_clusters import CREATE, add_gcp_secret, managed_input
from tests.support.api.node_pools import machine_record, pool_record


@pytest.mark.parametrize("has_backups", [True, False])
async def test_nothing_is_replaced_unasked_without_a_backup(
    api, backend, gcp, monkeypatch, has_backups
):
    monkeypatch.setattr(replacing, "volumes_without_consent", AsyncMock(return_value=[]))
    await add_gcp_secret(api, gcp)
    spec = {"distribution": "kubeadm", "backups": {"enabled": has_backups}}
    await api.call(CREATE, c=managed_input(spec=spec))
    cluster = await backend.store.records(MANAGED_CLUSTERS, api.account).get({})
    aged = machine_record(pool_record(), "a", "Running", creation_time=now() - timedelta(days=250))
    aged.spec, aged.pool_name = cluster.spec.control_plane, None

    await Renewal(backend.connector, cluster).begin_if_due([aged])

    assert (cluster.open_upgrade is not None) is has_backups
