"""The TLS settings for a repository."""

import ssl
from functools import lru_cache

from adapters.kubernetes.credentials import load_identity
from adapters.system.tls_trust import client_context
from entities.charts.chart import ChartError, ClientCertificate


@lru_cache(maxsize=16)
def tls_context(
    ca_pem: str | None, certificate: ClientCertificate | None, verify: bool
) -> ssl.SSLContext:
    context = client_context(verify=verify)
    if verify:
        _trust(context, ca_pem)
    try:
        if certificate:
            load_identity(context, certificate.certificate_pem, certificate.key_pem)
    except ssl.SSLError as error:
        raise ChartError(
            f"the client certificate cannot be used ({error.reason}); issue a new one"
        ) from None
    return context


def _trust(context: ssl.SSLContext, ca_pem: str | None) -> None:
    # A private registry often redirects to public storage, so the system's authorities stay.
    context.load_default_certs()
    try:
        if ca_pem:
            context.load_verify_locations(cadata=ca_pem.encode("ascii", "ignore").decode() or "?")
    except (ssl.SSLError, ValueError):
        raise ChartError(
            "the repository's CA certificate cannot be read; give it as PEM text"
        ) from None
