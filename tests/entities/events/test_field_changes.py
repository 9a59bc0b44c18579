from datetime import UTC, datetime

import pytest

from entities.clouds.provider_secret import PROVIDER_SECRETS
from entities.clusters.cluster import CLUSTERS
from entities.events.field_changes import field_changes
from entities.plugins.plugin import PLUGINS
from entities.releases.release import RELEASES
from entities.vpns.device import VPN_DEVICES


def changes(kind, before, after):
    found = field_changes(kind, before, after)
    return {c.path: "hidden" if c.redacted else (c.before, c.after) for c in found}


def test_intent_is_compared_and_status_and_bookkeeping_are_not():
    spec = {"cloudProvider": "gcp", "apiCIDRs": ["10.0.0.0/8"]}
    before = {"spec": spec, "paused": False, "metadata": {"name": "c", "generation": 1}}
    after = {
        "spec": spec | {"apiCIDRs": [], "plugins": [{"name": "cost", "parameters": {"max": "5"}}]},
        "paused": True,
        "expiresAt": datetime(2030, 1, 1, tzinfo=UTC),
        "metadata": {"name": "c", "generation": 2},
        "sealedPki": {"keyId": "1", "data": b"x"},
        "recordVersion": 2,
        "status": {"isReady": True},
        "forgotten": True,
        "revision": 9,
    }
    assert changes(CLUSTERS, before, after) == {
        "expiresAt": (None, "2030-01-01T00:00:00Z"),
        "paused": (False, True),
        "sealedPki": "hidden",
        "spec.apiCIDRs": (["10.0.0.0/8"], []),
        "spec.plugins.0.name": (None, "cost"),
        "spec.plugins.0.parameters.max": (None, "5"),
    }
    assert changes(CLUSTERS, after, after) == {}


def test_a_new_cluster_does_not_list_the_keys_that_were_made_for_it():
    cluster = {"spec": {"cloudProvider": "hosted"}, "sealedPki": {"keyId": "1", "data": b"x"}}
    assert changes(CLUSTERS, None, cluster) == {"spec.cloudProvider": (None, "hosted")}


def test_a_record_that_comes_or_goes_lists_what_it_has():
    release = {"id": "1", "spec": {"chartName": "web", "chartVersion": "", "values": {}}}
    assert changes(RELEASES, None, release) == {"spec.chartName": (None, "web")}
    assert changes(RELEASES, release, None) == {"spec.chartName": ("web", None)}


@pytest.mark.parametrize(
    ("kind", "opened"),
    [
        (RELEASES, {"spec": {"values": {"marker": {"password": "marker"}}}}),
        (RELEASES, {"spec": {"valuesYaml": "marker", "postUninstall": "marker"}}),
        (RELEASES, {"spec": {"repoCredentials": {"password": "marker"}}}),
        (PLUGINS, {"spec": {"uninstall": {"containers": [{"env": [{"value": "marker"}]}]}}}),
        (PROVIDER_SECRETS, {"aws": {"authSecretKeys": {"secretKey": "marker"}}}),
        (PROVIDER_SECRETS, {"gcp": {"serviceAccountJSON": "marker"}}),
    ],
)
def test_a_document_that_was_opened_for_a_member_gives_nothing_away(kind, opened):
    for found in (changes(kind, None, opened), changes(kind, opened, {})):
        assert "hidden" in found.values()
        assert "marker" not in repr(found)


def test_credentials_that_resolvers_add_to_a_record_are_left_out():
    attached = {"spec": {"cloudProvider": "byok"}}
    assert changes(CLUSTERS, attached, attached | {"clusterToken": "marker"}) == {}
    assert changes(VPN_DEVICES, None, {"privateKey": "marker"}) == {}
