"""The server's own TLS, and what the command line trusts."""

import os
import ssl
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from adapters.system.private_files import write_private
from app.server.data_directory import DataDirectory
from entities.errors import StartupError

if TYPE_CHECKING:
    from entities.kubeconfigs.address import OwnCertificate

CERTIFICATE, KEY, AUTHORITY = (f"FLEETGRAPH_TLS_{each}_FILE" for each in ("CERT", "KEY", "CA"))
CLIENT_AUTHORITY = "FLEETGRAPH_CA_FILE"


def saved_certificate(directory: DataDirectory) -> Path:
    """The running server's. Local commands pin it, as it need not list the address they dial."""
    return directory.path / "server-certificate.pem"


def save_certificate(directory: DataDirectory, chain: Path) -> None:
    """Saves it without its CA certificates, which would make other servers trusted too."""
    leaf, end, _ = read_certificates(CERTIFICATE, chain).partition("-----END CERTIFICATE-----\n")
    write_private(saved_certificate(directory), (leaf + end).encode())


def read_certificates(variable: str, path: Path) -> str:
    """Only the certificates, so that a key in the same file is never handed on."""
    from entities.clusters import kubeconfig_fields as fields

    try:
        return fields.certificates(_read(variable, path))
    except fields.FieldError:
        raise StartupError(f"{variable}: {path} does not hold a PEM certificate.") from None


def server_context(certificate: Path, key: Path) -> ssl.SSLContext:
    from cryptography import x509

    from entities.base import now

    def no_prompt() -> NoReturn:
        raise StartupError(f"{KEY}: {key} has a passphrase. Remove it with `openssl pkey`.")

    leaf = x509.load_pem_x509_certificate(read_certificates(CERTIFICATE, certificate).encode())
    if (expiry := leaf.not_valid_after_utc) < now():
        raise StartupError(f"{CERTIFICATE}: {certificate} expired on {expiry:%Y-%m-%d}. Renew it.")
    if "PRIVATE KEY-----" not in _read(KEY, key):
        raise StartupError(f"{KEY}: {key} does not hold a PEM private key.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, no_prompt)
    except ssl.SSLError as error:
        raise StartupError(
            f"{KEY}: {key} cannot be used with {certificate} ({error.reason or 'it is damaged'}). "
            "It must be the key of the first certificate in that file."
        ) from None
    return context


def own_certificate(path: Path) -> "OwnCertificate":
    from cryptography import x509

    from entities.kubeconfigs.address import OwnCertificate

    chain = read_certificates(CERTIFICATE, path)
    read = x509.load_pem_x509_certificates(chain.encode())
    extensions = (each.value for each in read[0].extensions)
    names = (
        str(name.value)
        for each in extensions
        if isinstance(each, x509.SubjectAlternativeName)
        for name in each
        if isinstance(name, x509.DNSName | x509.IPAddress)
    )
    return OwnCertificate(chain, tuple(names), has_root=read[-1].issuer == read[-1].subject)


def client_context(pinned: Path | None) -> ssl.SSLContext | None:
    """None if the system's default CAs are enough."""
    if pinned:
        context = trusting("The data directory", pinned)
        context.check_hostname = False
        return context
    named = os.environ.get(CLIENT_AUTHORITY)
    return trusting(CLIENT_AUTHORITY, Path(named)) if named else None


def trusting(origin: str, ca_file: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(cadata=read_certificates(origin, ca_file))
    return context


def _read(variable: str, path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError as error:
        raise StartupError(f"{variable}: cannot read {path}: {error.strerror}.") from None
