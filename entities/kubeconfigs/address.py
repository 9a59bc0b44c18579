"""Where a kubeconfig sends kubectl, and what it trusts there.

kubectl sends no token without TLS. The address is worked out for each request and never stored,
so one caller's headers cannot reach another's kubeconfig.
"""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, StringConstraints

from entities.clusters import kubeconfig_fields as fields
from entities.errors import BadInput

PROXY_NAME = "proxy.fleetgraph.internal"
"""The name in the certificate from the installation's CA. It is verified, and never resolved."""


def _server_url(text: str) -> str:
    try:
        return fields.server_url(text)
    except fields.FieldError:
        raise ValueError(
            "must be an http or https URL without a user or a query, such as http://localhost:8000"
        ) from None


ServerUrl = Annotated[str, StringConstraints(max_length=1000), AfterValidator(_server_url)]


@dataclass(frozen=True)
class ProxyAddress:
    url: str
    authority: str | None = None
    """PEM text. None for the system's CAs, or with `PROXY_NAME` for the installation's."""
    tls_server_name: str | None = None


@dataclass(frozen=True)
class OwnCertificate:
    chain: str
    names: tuple[str, ...]
    """The host names and addresses that it is for."""
    has_root: bool
    """Whether the chain ends in a self-signed certificate, which a public CA's does not."""

    def name_for(self, host: str) -> str | None:
        """What to verify when `host` is dialled, if not that."""
        if any(fnmatchcase(host, it) and host.count(".") == it.count(".") for it in self.names):
            return None
        return next((each.replace("*", "kubectl") for each in self.names), None)


@dataclass(frozen=True)
class ServerAddresses:
    """What the settings and one request say about how this server is reached."""

    public_url: str | None = None
    authority: str | None = None
    """The private CA of the public URL or of `certificate`."""
    certificate: OwnCertificate | None = None
    request_url: str | None = None
    """With https only if a reverse proxy or `certificate` served it."""
    is_forwarded: bool = False
    """True if a reverse proxy passed the request on."""

    def for_kubectl(self, stated: str | None) -> ProxyAddress:
        url = stated or self._default_url()
        parts = urlsplit(url)
        if parts.scheme == "http" and not self.certificate:
            # Over a port-forward, `stated` is not the way that the public URL names.
            if self.is_forwarded and self.request_url == f"http://{parts.netloc}":
                raise BadInput.at(
                    "serverUrl",
                    f"is {url}, a reverse proxy without TLS, and kubectl sends no token without "
                    "TLS; give that proxy a certificate, or name the server's own port",
                )
            address = parts.netloc if parts.port else f"{parts.netloc}:80"
            return ProxyAddress(f"https://{address}{parts.path}", tls_server_name=PROXY_NAME)
        url = parts._replace(scheme="https").geturl()
        if not self.certificate or self.is_forwarded:
            return ProxyAddress(url, self.authority)
        other_name = self.certificate.name_for(parts.hostname or "")
        # A public CA's certificate is not pinned, and one for another name is behind an ingress.
        if url == self._public_url() and (other_name or not self.certificate.has_root):
            return ProxyAddress(url, self.authority)
        return ProxyAddress(url, (self.authority or "") + self.certificate.chain, other_name)

    def _public_url(self) -> str | None:
        return self.public_url and _server_url(self.public_url)

    def _default_url(self) -> str:
        try:
            return _server_url(self.public_url or self.request_url or "")
        except ValueError:
            raise BadInput.at(
                "serverUrl", "is needed, because this request does not name the server's address"
            ) from None
