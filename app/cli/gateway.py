"""`fleetgraph gateway`."""


def gateway() -> None:
    """Run a VPN's hub, or connect a cluster to it."""
