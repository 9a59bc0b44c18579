"""What an outside machine is given in order to join a hosted cluster."""

from datetime import datetime

from entities.base import Model

DEFAULT_LIFETIME_SECONDS = 3600
MIN_LIFETIME_SECONDS, MAX_LIFETIME_SECONDS = 60, 7 * 24 * 3600


class JoinCommand(Model):
    """Makes a Linux machine a worker. Both commands hold the same secret token and pin the CA."""

    command: str
    """To paste into the machine's shell. It installs what is missing, then joins."""
    short_command: str
    """One line for root, on a machine that has containerd, kubelet and kubeadm, or else k3s."""
    endpoint: str
    """The URL that the machine must be able to reach."""
    token_id: str
    """The token's public half. To revoke it, delete the Secret `kube-system/bootstrap-token-ID`."""
    expires_at: datetime
    """Until then, any number of machines can join with it. Those that have joined stay."""
