"""How a request reached this server, for the address in a kubeconfig."""

from dataclasses import replace

from starlette.requests import HTTPConnection

from app.server import tls
from app.settings.settings import Settings
from entities.kubeconfigs.address import ServerAddresses
from services.kubeconfigs.issuing import Sender


def configured_addresses(settings: Settings) -> ServerAddresses:
    authority, certificate = settings.tls_ca_file, settings.tls_cert_file
    return ServerAddresses(
        public_url=str(settings.public_url) if settings.public_url else None,
        authority=tls.read_certificates(tls.AUTHORITY, authority) if authority else None,
        certificate=tls.own_certificate(certificate) if certificate else None,
    )


def sender_of(request: HTTPConnection, secret: str, configured: ServerAddresses) -> Sender:
    """The headers need no trusted proxy: they shape only the answer to their own request."""
    headers = request.headers
    forwarded = _first(headers.get("x-forwarded-proto", "")).lower()
    host = _first(headers.get("x-forwarded-host", "")) or headers.get("host")
    is_tls = forwarded in ("https", "wss") if forwarded else configured.certificate is not None
    url = f"{'https' if is_tls else 'http'}://{host}" if host else None
    return Sender(secret, replace(configured, request_url=url, is_forwarded=bool(forwarded)))


def _first(values: str) -> str:
    return values.partition(",")[0].strip()
