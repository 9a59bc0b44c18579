"""Secrets that the mirror reads: certificates, and Helm's records."""

import base64
import gzip
import json
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from adapters.helm.summaries import as_release, summary_of

_KEY = ec.generate_private_key(ec.SECP256R1())
KEY_PEM = _KEY.private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
).decode()
TODAY = datetime.now(UTC).replace(microsecond=0)


def in_days(days):
    return TODAY + timedelta(days=days)


def encoded(content):
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()


def certificate(subject, *names, issuer="ca", days=90):
    """As PEM. A name that is a number is an address."""
    builder = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={subject}"))
        .issuer_name(x509.Name.from_rfc4514_string(f"CN={issuer}"))
        .public_key(_KEY.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(in_days(-100))
        .not_valid_after(in_days(days))
    )
    if names:
        general = [
            x509.IPAddress(ip_address(it)) if it[0].isdigit() else x509.DNSName(it) for it in names
        ]
        builder = builder.add_extension(x509.SubjectAlternativeName(general), critical=False)
    return builder.sign(_KEY, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def _secret(name, namespace, secret_type, data, metadata):
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": secret_type,
        "metadata": {"name": name, "namespace": namespace, **metadata},
        "data": {key: encoded(value) for key, value in data.items()},
    }


def tls_secret(name, namespace, chain, more=None, **metadata):
    data = {"tls.crt": chain, "tls.key": KEY_PEM, **(more or {})}
    return _secret(name, namespace, "kubernetes.io/tls", data, metadata)


def helm_secret(name, namespace, revision=1, status="deployed", body=None, **content):
    """`body` replaces the record before it is compressed."""
    moment = TODAY.isoformat()
    record = {
        "name": name,
        "info": {"first_deployed": moment, "last_deployed": moment, "status": status},
        "chart": {"metadata": {"name": name, "version": "1.0.0", "appVersion": "2"}},
        "version": revision,
        "namespace": namespace,
    }
    packed = gzip.compress(json.dumps(record | content).encode() if body is None else body, 1)
    labels = {"owner": "helm", "name": name, "status": status, "version": str(revision)}
    return _secret(
        f"sh.helm.release.v1.{name}.v{revision}",
        namespace,
        "helm.sh/release.v1",
        {"release": encoded(packed)},
        {"labels": labels},
    )


def installed_release(name, namespace, **options):
    """For `seed`."""
    secret = helm_secret(name, namespace, **options)
    shaped = as_release(secret, name, summary_of(secret, options.get("revision", 1)))
    return shaped | {"kind": "InstalledRelease"}


def tls_certificate(name, namespace, days=90):
    """For `seed`."""
    chain = certificate(name, f"{name}.example.test", days=days)
    return tls_secret(name, namespace, chain) | {"kind": "TlsCertificate"}


async def apply_all(plane, *objects):
    path = plane.directory / "objects.json"
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    await plane.kubectl("apply", "--server-side", f"--filename={path}")
