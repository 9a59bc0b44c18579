import io
import itertools
import json
import tarfile
from base64 import b64decode
from dataclasses import replace

import pytest

from adapters.bootstrap import NodeRole, join_secret, join_token, needs_token
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.pki import ClusterPki
from entities.clouds.cloud import CloudError, CloudFailure, Instance, InstanceState
from tests.support.lab.cloud_lab_nodes import HOUR, node_boot

PKI = ClusterPki.generate()
TOKEN = join_token(HOUR).text
INSTANCE = Instance("a", "i-1", "zone-a", "small", InstanceState.RUNNING, "127.0.0.2", "127.0.0.3")


def files_in(secret):
    with tarfile.open(fileobj=io.BytesIO(b64decode(secret))) as archive:
        return {entry.name: archive.extractfile(entry).read().decode() for entry in archive}


@pytest.mark.parametrize(("distribution", "role"), list(itertools.product(Distribution, NodeRole)))
def test_a_secret_is_small_and_holds_the_token_only_if_it_is_needed(distribution, role):
    boot = node_boot(distribution=distribution, role=role, provider="aws")
    secret = join_secret(boot, PKI, TOKEN, INSTANCE)
    assert len(secret) <= 8192
    assert (TOKEN in str(files_in(secret))) == needs_token(boot)


@pytest.mark.parametrize("distribution", Distribution)
def test_the_secret_of_a_founder_that_restores_has_room_for_its_receiver(distribution):
    boot = node_boot(distribution=distribution, restores=True, provider="aws")
    secret = join_secret(boot, PKI, None, INSTANCE)
    assert len(secret) <= 8192
    assert "PRIVATE KEY" in files_in(secret)["etc/fleetgraph/receiver.pem"]


@pytest.mark.parametrize("distribution", Distribution)
def test_a_worker_gets_no_key_and_no_lasting_token(distribution):
    boot = node_boot(distribution=distribution, role=NodeRole.WORKER)
    text = str(files_in(join_secret(boot, PKI, TOKEN, INSTANCE)))
    assert not any(each in text for each in ("PRIVATE KEY", PKI.server_token, PKI.agent_token))
    with pytest.raises(ValueError, match="needs a join token"):
        join_secret(boot, PKI, None, INSTANCE)


def test_a_remote_node_goes_by_its_public_address():
    boot = node_boot(distribution=Distribution.K3S, role=NodeRole.WORKER, remote=True)
    files = files_in(join_secret(boot, PKI, TOKEN, INSTANCE))
    config = json.loads(files["etc/rancher/k3s/config.yaml.d/50-join.yaml"])
    assert config["node-ip"] == config["node-external-ip"] == INSTANCE.public_address
    with pytest.raises(CloudError) as raised:
        join_secret(boot, PKI, TOKEN, replace(INSTANCE, public_address=None))
    assert raised.value.failure is CloudFailure.PENDING
