import pytest

from entities.errors import BadInput
from entities.validation import validated
from entities.vpns.gateway_protocol import ClusterPlan, HubPlan
from entities.vpns.wireguard import new_key_pair

KEYS = new_key_pair()
MEMBER = {"publicKey": KEYS.public_key, "addresses": "100.64.0.3/32"}
ROUTE = {
    "address": "100.65.64.2",
    "target": "10.96.0.1",
    "ports": [{"protocol": "tcp", "number": 443}],
}
HUB = {
    "vpn": "default",
    "cidr": "100.64.0.0/10",
    "address": "100.64.0.1",
    "interface": "kl0",
    "privateKey": KEYS.private_key,
    "members": [MEMBER],
    "zones": ["svc.prod.local"],
    "names": {"web.shop.svc.prod.local": "100.65.64.2"},
}
CLUSTER = {
    "cluster": "prod",
    "cidr": "100.64.0.0/10",
    "block": "100.65.64.0/18",
    "address": "100.65.64.1",
    "hubPublicKey": KEYS.public_key,
    "hubEndpoint": "vpn.example.com:51820",
    "routes": [ROUTE],
}


@pytest.mark.parametrize(
    ("model", "plan", "fault"),
    [
        (HubPlan, HUB, {"interface": 'kl0" accept'}),
        (HubPlan, HUB, {"interface": "../all"}),
        (HubPlan, HUB, {"cidr": "0.0.0.0/0"}),
        (HubPlan, HUB, {"address": "10.0.0.1"}),
        (HubPlan, HUB, {"privateKey": f"{KEYS.private_key}\nFwMark = 1"}),
        (HubPlan, HUB, {"members": [MEMBER | {"addresses": "0.0.0.0/0"}]}),
        (HubPlan, HUB, {"members": [MEMBER | {"publicKey": "key\n[Peer]"}]}),
        (HubPlan, HUB, {"networks": ["127.0.0.0/24"]}),
        (HubPlan, HUB, {"networks": ["169.254.0.0/16"]}),
        (HubPlan, HUB, {"networks": ["100.0.0.0/8"]}),
        (HubPlan, HUB, {"zones": ["local/10.0.0.1"]}),
        (HubPlan, HUB, {"names": {"web\n": "100.65.64.2"}}),
        (HubPlan, HUB, {"names": {"web.local": "10.0.0.1"}}),
        (ClusterPlan, CLUSTER, {"block": "10.0.0.0/18"}),
        (ClusterPlan, CLUSTER, {"hubEndpoint": "host:1\nFwMark = 1"}),
        (ClusterPlan, CLUSTER, {"routes": [ROUTE | {"address": "100.64.0.3"}]}),
        (ClusterPlan, CLUSTER, {"routes": [ROUTE | {"target": "127.0.0.1"}]}),
        (ClusterPlan, CLUSTER, {"routes": [ROUTE | {"target": "169.254.0.1"}]}),
        (ClusterPlan, CLUSTER, {"routes": [ROUTE | {"ports": [{"protocol": "}", "number": 1}]}]}),
    ],
)
def test_a_plan_holds_only_what_is_safe_to_configure(model, plan, fault):
    validated(model, plan)
    with pytest.raises(BadInput) as refusal:
        validated(model, plan | fault)
    assert KEYS.private_key not in str(refusal.value)


@pytest.mark.parametrize(("year", "admitted"), [(2000, 0), (2999, 1)])
def test_a_member_is_admitted_until_it_expires(year, admitted):
    member = MEMBER | {"expiresAt": f"{year}-01-01T00:00:00Z"}
    assert len(validated(HubPlan, HUB | {"members": [member]}).current_members()) == admitted
