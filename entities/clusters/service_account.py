"""Which ServiceAccount a cluster's credentials belong to."""

import base64
from contextlib import suppress

from entities.base import json_object
from entities.clusters.kubeconfig import ClusterAccess

_PREFIX = "system:serviceaccount:"


def service_account_of(access: ClusterAccess) -> str | None:
    """As NAMESPACE/NAME, by what its token says. The token is not verified."""
    with suppress(ValueError):
        _, payload, _ = (access.token or "").split(".")
        subject = (json_object(base64.urlsafe_b64decode(f"{payload}==")) or {}).get("sub")
        if isinstance(subject, str) and subject.startswith(_PREFIX):
            return subject.removeprefix(_PREFIX).replace(":", "/")[:320]
    return None
