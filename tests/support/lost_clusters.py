"""A cluster whose address has stopped leading to it, without stopping a shared control plane."""

from unittest.mock import AsyncMock, patch

_REPLACE = """mutation ($name: String!, $kubeconfig: String) {
  infra_updateBYOKCluster(clusterName: $name, kubeconfig: $kubeconfig) { id }
}"""


async def misdirect(api, name, kubeconfig):
    """Store a kubeconfig untried, as a server in this process does during an outage."""
    with patch("services.clusters.attaching.require_usable", AsyncMock()):
        await api.call(_REPLACE, name=name, kubeconfig=kubeconfig)
