"""Setting the clock by which certificates are issued. The real components keep the true one."""

from contextlib import contextmanager
from datetime import timedelta

import pytest
from cryptography import x509

from entities.base import now

NINE_HOURS = timedelta(hours=9)
_READERS = (
    "entities.built_clusters.pki",
    "entities.hosted_clusters.pki",
    "services.reconcilers.built_clusters.access",
)


@contextmanager
def clock_off_by(error):
    """Authorities that are made meanwhile start at that time, as those of 0.1.0 do."""
    with pytest.MonkeyPatch.context() as patch:
        for module in _READERS:
            patch.setattr(f"{module}.now", lambda: now() + error)
        patch.setattr(
            "entities.built_clusters.pki._AUTHORITIES_VALID_FROM", now() + error, raising=False
        )
        yield


def certificate(pem):
    return x509.load_pem_x509_certificate(pem.encode())


def is_valid(pem):
    read = certificate(pem)
    return read.not_valid_before_utc <= now() < read.not_valid_after_utc
