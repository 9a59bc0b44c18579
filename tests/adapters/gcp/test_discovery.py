"""The simulated cloud is only worth having while it refuses what Google would."""

import pytest

from tests.support.gcp.discovery import InvalidRequest, validate

PROJECT = "/compute/v1/projects/shop"
NETWORKS = f"{PROJECT}/global/networks"


def test_a_valid_request_is_named():
    body = {"name": "net", "routingConfig": {"routingMode": "GLOBAL"}}
    assert validate("POST", NETWORKS, {"requestId": "1"}, body) == (
        "compute.networks.insert",
        {"project": "shop", "requestId": "1"},
    )


@pytest.mark.parametrize(
    ("verb", "path", "query", "body", "problem"),
    [
        ("DELETE", f"{PROJECT}/regions", {}, None, "no method"),
        ("GET", "/compute/v1/projects/Shop/regions", {}, None, "project"),
        ("GET", f"{PROJECT}/regions", {"limit": "1"}, None, "limit"),
        ("GET", f"{PROJECT}/regions", {"maxResults": "-1"}, None, "maxResults"),
        ("POST", NETWORKS, {}, {"name": "Net"}, "name"),
        ("POST", NETWORKS, {}, {"size": 1}, "size"),
        ("POST", NETWORKS, {}, {"mtu": []}, "mtu"),
        ("POST", NETWORKS, {}, {"routingConfig": {"routingMode": "FAST"}}, "routingMode"),
    ],
)
def test_an_invalid_request_is_refused(verb, path, query, body, problem):
    with pytest.raises(InvalidRequest, match=problem):
        validate(verb, path, query, body)
