"""Whether waiting for a release's pods can end."""

from adapters.kubernetes import Failure, KubeClient, tolerating
from entities.base import Document, value_at

# A node sheds these once it is up.
_PASSING = ("node.kubernetes.io/not-ready", "node.cloudprovider.kubernetes.io/uninitialized")


async def can_run_pods(kube: KubeClient) -> bool:
    """Credentials that may not list nodes are for a cluster that somebody runs workloads in."""
    with tolerating(Failure.PERMISSION):
        async for page in kube.list_pages("/api/v1/nodes"):
            if any(map(_takes_pods, page.items)):
                return True
        return False
    return True


def _takes_pods(node: Document) -> bool:
    return all(
        taint.get("effect") == "PreferNoSchedule" or taint.get("key") in _PASSING
        for taint in value_at(node, "spec.taints") or ()
    )
