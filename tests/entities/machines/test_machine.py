import re

import pytest

from entities.clouds.site import free_cidr
from entities.errors import LimitExceeded
from entities.machines.machine import new_machine_name
from entities.mirror import node_facts


@pytest.mark.parametrize("name", ["a", "1st", "x" * 63, "nineteen-characters-and-more"])
def test_a_machines_name_is_new_and_fits_every_cloud(name):
    made = new_machine_name(name, name)
    assert re.fullmatch(r"[a-z][-a-z0-9]{0,61}[a-z0-9]", made)
    assert made != new_machine_name(name, name)


def test_a_site_gets_the_lowest_free_range():
    assert free_cidr(["10.0.0.0/15", "10.2.7.0/24"]) == "10.3.0.0/16"
    assert free_cidr(["10.0.0.0/8"]) == "172.16.0.0/16"
    with pytest.raises(LimitExceeded, match="smaller ranges"):
        free_cidr(["10.0.0.0/8", "172.16.0.0/12"])


@pytest.mark.parametrize(
    ("provider_id", "provider", "instance_id"),
    [
        ("aws:///eu-west-1a/i-0abc", "aws", "i-0abc"),
        ("gce://project/europe-west1-b/node-1", "gcp", "node-1"),
        ("hcloud://42", "hcloud", "42"),
        (None, None, None),
    ],
)
def test_an_attached_node_is_known_by_its_provider_id(provider_id, provider, instance_id):
    node = {"metadata": {"name": "n"}, "spec": {"providerID": provider_id}}
    assert (node_facts.provider(node), node_facts.instance_id(node)) == (provider, instance_id)
    assert (node_facts.role(node), node_facts.pool_name(node)) == ("worker", None)


def test_an_attached_node_is_known_by_its_labels():
    labels = {"node-role.kubernetes.io/control-plane": "", "eks.amazonaws.com/nodegroup": "main"}
    node = {"metadata": {"labels": labels}}
    assert (node_facts.role(node), node_facts.pool_name(node)) == ("control_plane", "main")
