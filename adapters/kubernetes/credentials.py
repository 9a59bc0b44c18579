"""Turns a cluster's access details into a TLS context and request headers."""

import base64
import os
import secrets
import ssl
import sys
import tempfile
from functools import cache
from pathlib import Path
from urllib.parse import quote

from cryptography.hazmat.primitives import serialization

from adapters.kubernetes.failures import Failure, KubeError
from adapters.system.tls_trust import client_context
from entities.clusters.kubeconfig import ClusterAccess


def request_headers(access: ClusterAccess) -> list[tuple[str, str]]:
    headers = [("User-Agent", "fleetgraph")]
    if access.token:
        headers.append(("Authorization", f"Bearer {access.token}"))
    elif access.username:
        headers.append(("Authorization", f"Basic {_basic(access)}"))
    if access.impersonate:
        headers.append(("Impersonate-User", access.impersonate))
    if access.impersonate_uid:
        headers.append(("Impersonate-Uid", access.impersonate_uid))
    headers += [("Impersonate-Group", group) for group in access.impersonate_groups or ()]
    for key, values in (access.impersonate_extra or {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return headers


def sent_secrets(access: ClusterAccess) -> list[str]:
    """The secrets in the request headers, which a server could quote in an error."""
    return list(filter(None, (access.token, access.username and _basic(access), access.password)))


def _basic(access: ClusterAccess) -> str:
    return base64.b64encode(f"{access.username}:{access.password or ''}".encode()).decode()


def tls_context(access: ClusterAccess) -> ssl.SSLContext:
    verify = not access.insecure_skip_tls_verify
    if not access.certificate_authority and not access.client_certificate:
        return _shared_context(verify)
    try:
        context = _new_context(verify, access.certificate_authority)
        if access.client_certificate and access.client_key:
            load_identity(context, access.client_certificate, access.client_key)
    except ssl.SSLError as error:
        raise KubeError(
            Failure.TLS,
            f"the kubeconfig's certificates cannot be used ({error.reason}); issue new ones",
        ) from None
    return context


@cache
def _shared_context(verify: bool) -> ssl.SSLContext:
    """The system's CA store takes about a megabyte for each context that loads it."""
    return _new_context(verify, None)


def _new_context(verify: bool, authority: str | None) -> ssl.SSLContext:
    context = client_context(verify=verify)
    if verify and authority:
        context.load_verify_locations(cadata=authority)
    elif verify:
        context.load_default_certs()
    return context


def load_identity(context: ssl.SSLContext, certificate: str, key: str) -> None:
    """Python loads keys from paths only, so the key goes through memory or an encrypted file."""
    if sys.platform == "linux" and hasattr(os, "memfd_create") and Path("/proc/self/fd").is_dir():
        with os.fdopen(os.memfd_create("identity"), "w") as memory:
            memory.write(certificate + key)
            memory.flush()
            context.load_cert_chain(f"/proc/self/fd/{memory.fileno()}")
        return
    password = secrets.token_hex().encode()
    encrypted = serialization.load_pem_private_key(
        key.encode(), password=None, unsafe_skip_rsa_key_validation=True
    ).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(password),
    )
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "identity.pem")
        path.write_bytes(certificate.encode() + encrypted)
        context.load_cert_chain(path, password=password)
