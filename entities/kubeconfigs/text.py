"""The text of a kubeconfig for the proxy."""

import json
from base64 import b64encode
from collections.abc import Mapping

from entities.base import Document
from entities.kubeconfigs.address import ProxyAddress


def kubeconfig_text(
    address: ProxyAddress, account: str, namespaces: Mapping[str, str | None], secret: str
) -> str:
    """`namespaces` has each cluster's default one. A context, its cluster and its user share a
    name, so that a later kubeconfig for one cluster replaces nothing of the others when merged."""
    trust: Document = {}
    if address.authority:
        trust["certificate-authority-data"] = b64encode(address.authority.encode()).decode()
    if address.tls_server_name:
        trust["tls-server-name"] = address.tls_server_name
    document: Document = {"apiVersion": "v1", "kind": "Config"}
    if len(namespaces) == 1:
        # Among several, none is chosen: a command must not reach a cluster by accident.
        document["current-context"] = next(iter(namespaces))
    for name, namespace in namespaces.items():
        entries = {
            "context": {"cluster": name, "user": name}
            | ({"namespace": namespace} if namespace else {}),
            "cluster": {"server": f"{address.url}/k8s/{account}/{name}", **trust},
            "user": {"token": secret},
        }
        for kind, entry in entries.items():
            document.setdefault(f"{kind}s", []).append({"name": name, kind: entry})
    return json.dumps(document, indent=2) + "\n"
