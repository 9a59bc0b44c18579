"""The keys of a managed cluster. With them, the server issues its own credentials."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from pydantic import Field

from entities.base import Model, now
from entities.built_clusters.distribution import Distribution
from entities.clusters.kubeconfig import ClusterAccess

AUTHORITY_LIFETIME = timedelta(days=3653)
_AUTHORITIES_VALID_FROM = datetime(2020, 1, 1, tzinfo=UTC)
"""Machines keep their own copies of an authority, so it must not depend on this server's clock."""
CLOCK_SKEW = timedelta(minutes=10)
"""How long before its issue a leaf certificate is valid."""
_MAX_COMMON_NAME_BYTES = 64


class KeyPair(Model):
    """Both are PEM text."""

    certificate: str = Field(repr=False)
    key: str = Field(repr=False)

    @property
    def is_not_yet_valid(self) -> bool:
        """As happens when it was issued while the clock was ahead."""
        return now() < _read_certificate(self).not_valid_before_utc


class ClusterPki(Model):
    """Everything that the control-plane machines share. Store it only sealed."""

    server_ca: KeyPair
    """With kubeadm, it signs clients too."""
    client_ca: KeyPair
    front_proxy_ca: KeyPair
    etcd_ca: KeyPair
    """With kubeadm, it signs etcd's peers too."""
    etcd_peer_ca: KeyPair
    service_account_key: str = Field(repr=False)
    server_token: str = Field(repr=False)
    """The password with which k3s servers join."""
    agent_token: str = Field(repr=False)
    """Set only so that k3s does not reuse the servers' password. Workers never get it."""

    @classmethod
    def generate(cls) -> Self:
        return cls(
            server_ca=new_authority("server-ca"),
            client_ca=new_authority("client-ca"),
            front_proxy_ca=new_authority("front-proxy-ca"),
            etcd_ca=new_authority("etcd-ca"),
            etcd_peer_ca=new_authority("etcd-peer-ca"),
            service_account_key=_key_text(ec.generate_private_key(ec.SECP256R1())),
            server_token=secrets.token_hex(32),
            agent_token=secrets.token_hex(32),
        )

    def valid_now(self) -> Self:
        """With a new certificate for each authority that is not yet valid."""
        pairs = {name: each for name, each in self if isinstance(each, KeyPair)}
        early = {name: _backdated(each) for name, each in pairs.items() if each.is_not_yet_valid}
        return self.model_copy(update=early)

    @property
    def service_account_public_key(self) -> str:
        public = _read_key(self.service_account_key).public_key()
        return public.public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        ).decode()

    def access(
        self, distribution: Distribution, server_url: str, user: str, lifetime: timedelta
    ) -> ClusterAccess:
        """An administrator's credentials. They cannot be revoked, so keep `lifetime` short."""
        signer = self.client_ca if distribution == Distribution.K3S else self.server_ca
        client = issue_leaf(signer, user, lifetime, group="system:masters")
        return self.access_with(client, server_url.rstrip("/"))

    def access_with(self, client: KeyPair, server_url: str) -> ClusterAccess:
        return ClusterAccess(
            server=server_url,
            certificate_authority=self.server_ca.certificate,
            client_certificate=client.certificate,
            client_key=client.key,
        )


def issue_leaf(
    signer: KeyPair,
    user: str,
    lifetime: timedelta,
    *,
    group: str | None = None,
    names: Sequence[str] = (),
    is_client: bool = True,
) -> KeyPair:
    """With `names`, which are host names or addresses, it can also serve them."""
    name = user.encode()[:_MAX_COMMON_NAME_BYTES].decode(errors="ignore")
    groups = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group)] if group else []
    subject = x509.Name([*groups, x509.NameAttribute(NameOID.COMMON_NAME, name)])
    usages = [ExtendedKeyUsageOID.CLIENT_AUTH] if is_client else []
    extensions: list[x509.ExtensionType] = []
    if names:
        usages.append(ExtendedKeyUsageOID.SERVER_AUTH)
        extensions.append(x509.SubjectAlternativeName(map(_general_name, names)))
    return _issue(subject, lifetime, signer, [x509.ExtendedKeyUsage(usages), *extensions])


def self_signed(host: str) -> KeyPair:
    """For a listener whose clients trust this one certificate."""
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, host)])
    names = x509.SubjectAlternativeName([x509.DNSName(host)])
    return _issue(subject, AUTHORITY_LIFETIME, signer=None, extensions=[names])


def _general_name(text: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(text))
    except ValueError:
        return x509.DNSName(text)


def new_authority(name: str) -> KeyPair:
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"fleetgraph-{name}")])
    return _issue(subject, AUTHORITY_LIFETIME, signer=None)


def renewed(authority: KeyPair) -> KeyPair:
    """Keeps the key and name, so old and new certificates verify the same leaves."""
    subject = _read_certificate(authority).subject
    return _issue(subject, AUTHORITY_LIFETIME, signer=None, key=_read_key(authority.key))


def _backdated(authority: KeyPair) -> KeyPair:
    """Keeps the key, name and expiry, so old and new certificates verify the same leaves."""
    old = _read_certificate(authority)
    if old.not_valid_before_utc <= _AUTHORITIES_VALID_FROM:
        return authority
    lifetime = old.not_valid_after_utc - now()
    return _issue(old.subject, lifetime, signer=None, key=_read_key(authority.key))


def _issue(
    subject: x509.Name,
    lifetime: timedelta,
    signer: KeyPair | None,
    extensions: Sequence[x509.ExtensionType] = (),
    key: ec.EllipticCurvePrivateKey | None = None,
) -> KeyPair:
    """A leaf certificate, or without a signer an authority's."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    signing_key, issuer = key, subject
    if signer:
        signing_key = _read_key(signer.key)
        issuer = _read_certificate(signer).subject
    builder = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now() - CLOCK_SKEW if signer else _AUTHORITIES_VALID_FROM)
        .not_valid_after(now() + lifetime)
        .add_extension(x509.BasicConstraints(ca=not signer, path_length=None), critical=True)
        .add_extension(_key_usage(signs_certificates=not signer), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signing_key.public_key()),
            critical=False,
        )
    )
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    certificate = builder.sign(signing_key, hashes.SHA256())
    return KeyPair(
        certificate=certificate.public_bytes(serialization.Encoding.PEM).decode(),
        key=_key_text(key),
    )


def _key_usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=signs_certificates,
        crl_sign=signs_certificates,
        encipher_only=False,
        decipher_only=False,
    )


def _key_text(key: ec.EllipticCurvePrivateKey) -> str:
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    ).decode()


def _read_certificate(pair: KeyPair) -> x509.Certificate:
    return x509.load_pem_x509_certificate(pair.certificate.encode())


def _read_key(text: str) -> ec.EllipticCurvePrivateKey:
    key = serialization.load_pem_private_key(text.encode(), password=None)
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise TypeError("a cluster's keys are P-256")
    return key


def k3s_key_files(pki: ClusterPki) -> dict[str, str]:
    """Text by path, below k3s's `tls` folder. They must be there before its first start."""
    authorities = {
        "server-ca": pki.server_ca,
        "client-ca": pki.client_ca,
        "request-header-ca": pki.front_proxy_ca,
        "etcd/server-ca": pki.etcd_ca,
        "etcd/peer-ca": pki.etcd_peer_ca,
    }
    files = {"service.key": pki.service_account_key}
    for name, pair in authorities.items():
        files |= {f"{name}.crt": pair.certificate, f"{name}.key": pair.key}
    return files
