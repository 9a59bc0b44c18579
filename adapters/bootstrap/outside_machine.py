"""The commands that join a user's own machine to a cluster."""

import shlex
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from adapters.bootstrap import k3s, kubeadm
from adapters.bootstrap.node_boot import Mirrors
from adapters.bootstrap.package_files import packaged
from entities.built_clusters.distribution import Distribution

_AS_ROOT = '$([ "$(id -u)" = 0 ] || echo sudo)'
_END = "END_OF_JOIN"


@dataclass(frozen=True, repr=False)
class JoinDetails:
    distribution: Distribution
    release: str
    """As its kubelet reports it, such as `v1.34.3`."""
    endpoint: str
    """The API server's URL."""
    server_ca: str
    token: str
    registry_mirrors: Mirrors = field(default_factory=dict)

    def short_command(self) -> str:
        """One line for root, on a machine that has the distribution's programs."""
        if self.distribution == Distribution.K3S:
            return shlex.join(
                ["k3s", "agent", "--server", self.endpoint, "--token", self._k3s_token()]
            )
        address, pin = (
            self.endpoint.removeprefix("https://"),
            kubeadm.public_key_pin(self.server_ca),
        )
        proofs = ["--token", self.token, "--discovery-token-ca-cert-hash", pin]
        return shlex.join(["kubeadm", "join", address, *proofs])

    def command(self) -> str:
        """A script to paste into a shell. It first installs what the machine lacks."""
        is_k3s = self.distribution == Distribution.K3S
        mirrors = (k3s if is_k3s else kubeadm).mirror_files(self.registry_mirrors)
        lines = [
            f"{_AS_ROOT} bash <<'{_END}'",
            # bash reads the whole block first, so that no program in it can swallow the rest.
            "{",
            "set -Eeuo pipefail",
            f"VERSION={shlex.quote(self.release)}",
            packaged("tools.sh") + packaged("outside.sh").rstrip(),
            *(_write(path, text) for path, text in mirrors.items()),
            packaged(f"{self.distribution}-install.sh").rstrip(),
            'step "joining the cluster"',
            self._k3s_installation() if is_k3s else self.short_command(),
            "} </dev/null",
            _END,
        ]
        return "\n".join(lines) + "\n"

    def _k3s_token(self) -> str:
        return k3s.token_prefix(self.server_ca) + self.token

    def _k3s_installation(self) -> str:
        return (
            f"K3S_URL={shlex.quote(self.endpoint)} K3S_TOKEN={shlex.quote(self._k3s_token())} "
            "INSTALL_K3S_VERSION=$VERSION INSTALL_K3S_SKIP_DOWNLOAD=true sh $installer agent\n"
            f"unit=k3s-agent\n{packaged('k3s-renew.sh').rstrip()}"
        )


def _write(path: str, text: str) -> str:
    folder, lines = PurePosixPath(path).parent, shlex.join(text.splitlines())
    return f"mkdir -p {shlex.quote(str(folder))}\nprintf '%s\\n' {lines} >{shlex.quote(path)}"
