import shlex
import shutil
import subprocess
from hashlib import sha256

import pytest

from adapters.bootstrap import JoinDetails
from entities.built_clusters.distribution import Distribution, check_version
from entities.built_clusters.pki import ClusterPki
from tests.support.requirements import require

CA = ClusterPki.generate().server_ca.certificate
TOKEN = "abcdef.0123456789abcdef"
AWKWARD = "https://mirror.test/$(id)`id`'\"\\%s"


def invitation(distribution, **mirrors):
    release = check_version(distribution, "1.34.3")
    return JoinDetails(distribution, release, "https://api.test:30443", CA, TOKEN, mirrors)


def test_kubeadm_is_given_the_pin_that_openssl_computes():
    require(shutil.which("openssl"), "Install the package openssl")
    script = "openssl x509 -pubkey -noout | openssl pkey -pubin -outform der"
    key = subprocess.run(["sh", "-c", script], input=CA.encode(), capture_output=True).stdout

    assert invitation(Distribution.KUBEADM).short_command() == (
        f"kubeadm join api.test:30443 --token {TOKEN} "
        f"--discovery-token-ca-cert-hash sha256:{sha256(key).hexdigest()}"
    )


def test_k3s_is_given_a_token_that_pins_the_authority():
    token, k3s = f"K10{sha256(CA.encode()).hexdigest()}::{TOKEN}", invitation(Distribution.K3S)

    assert k3s.short_command() == f"k3s agent --server https://api.test:30443 --token {token}"
    assert f"K3S_URL=https://api.test:30443 K3S_TOKEN={token} " in k3s.command()
    assert "kubeadm" not in k3s.command()


@pytest.mark.parametrize("distribution", Distribution)
def test_the_command_can_be_pasted_and_passes_shellcheck(distribution):
    require(shutil.which("shellcheck"), "Install the package shellcheck")
    command = invitation(distribution, **{"*": ["https://mirror.test"]}).command()
    _, *script, _ = command.splitlines()

    checked = subprocess.run(
        ["shellcheck", "--shell=bash", "-"], input="\n".join(script), capture_output=True, text=True
    )

    assert checked.returncode == 0, checked.stdout
    # A terminal would take a tab for a request to complete a word.
    assert all(line.isprintable() for line in command.split("\n"))
    assert "reset" not in command


def test_a_mirror_stays_text():
    command = invitation(Distribution.KUBEADM, **{"*": [AWKWARD]}).command()
    (line,) = (each for each in command.splitlines() if each.startswith("printf"))

    _, _, first, _, target = shlex.split(line)

    assert first == '[host."https://mirror.test/$(id)`id`\'\\"\\\\%s"]'
    assert target == ">/etc/containerd/certs.d/_default/hosts.toml"
