"""A mirror rule in a cluster that kubeadm built."""

import pytest

from tests.support.api.mirror_rules import (
    CustomKind,
    create_rule,
    listed,
    mirror_when,
    until_listed,
)
from tests.support.api.operations import attach

pytestmark = pytest.mark.slow


async def test_a_crd_installed_after_its_rule_is_mirrored_searched_and_removed(
    lab_cluster, live_api
):
    kind = CustomKind(lab_cluster)
    await attach(live_api, "lab", lab_cluster.kubeconfig)
    await create_rule(live_api, "r", kind.name, fields=["spec.dnsNames"])
    await mirror_when(live_api, "r", kind.name, "NOT_SERVED")
    try:
        await kind.install()
        await lab_cluster.apply(*(kind.object(it, {"dnsNames": [f"{it}.test"]}) for it in "ab"))
        await until_listed(live_api, kind.name, "a", "b")
        wanted = [{"path": "spec.dnsNames", "value": "b.test"}]
        assert [*await listed(live_api, fields=wanted)] == ["b"]
    finally:
        await kind.remove()
    await mirror_when(live_api, "r", kind.name, "NOT_SERVED", objects=0)
    assert await listed(live_api) == {}
