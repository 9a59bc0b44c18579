"""The Kubernetes API, as raw dicts, under the egress policy.

It uses aiohttp directly: kubernetes_asyncio's connector cannot take the egress check, and it writes
client keys to temporary files.
"""

from adapters.kubernetes.answers import Page, WatchEvent
from adapters.kubernetes.client import KubeClient, segment
from adapters.kubernetes.failures import Failure, KubeError, secrets_in, tolerating

__all__ = [
    "Failure",
    "KubeClient",
    "KubeError",
    "Page",
    "WatchEvent",
    "secrets_in",
    "segment",
    "tolerating",
]
