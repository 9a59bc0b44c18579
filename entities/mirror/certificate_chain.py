"""Reads the public facts of a PEM certificate chain. No other block of the text is decoded."""

import base64
import re
from itertools import islice

from cryptography import x509

from entities.base import Document
from entities.kubernetes.credentials import is_sensitive_text
from entities.records.record import MASK

MAX_CERTIFICATES = 16
MAX_NAMES = 1000
_MAX_TEXT, _MAX_NAME = 1024, 253
_BLOCK = re.compile(rb"-----BEGIN CERTIFICATE-----([^-]*+)-----END CERTIFICATE-----")
_FAULTS = (
    ValueError,
    TypeError,
    KeyError,
    x509.InvalidVersion,
    x509.DuplicateExtension,
    x509.UnsupportedGeneralNameType,
)


def read_chain(encoded: str) -> Document | None:
    """Of a Secret's value, in base64. Empty if that is blank, and None if it is no chain."""
    try:
        text = base64.b64decode(encoded)
        if not text.strip():
            return {}
        blocks = islice(_BLOCK.finditer(text), MAX_CERTIFICATES)
        found = [x509.load_der_x509_certificate(base64.b64decode(each[1])) for each in blocks]
        return _facts(*found) if found else None
    except _FAULTS:
        return None


def _facts(leaf: x509.Certificate, *others: x509.Certificate) -> Document:
    names, chain = _names(leaf), _issuers(leaf, list(others))
    return {
        "subject": _written(leaf.subject),
        "issuer": _written(leaf.issuer),
        "names": [each[:_MAX_NAME] for each in names[:MAX_NAMES]],
        "nameCount": len(names),
        "notBefore": leaf.not_valid_before_utc,
        "notAfter": leaf.not_valid_after_utc,
        "chain": [
            {"subject": _written(each.subject), "notAfter": each.not_valid_after_utc}
            for each in chain
        ],
        "expiresAt": min(each.not_valid_after_utc for each in (leaf, *chain)),
    }


def _issuers(of: x509.Certificate, others: list[x509.Certificate]) -> list[x509.Certificate]:
    """A bundle may hold unrelated certificates, or two for one issuer. A client needs only one."""
    candidates = [each for each in others if each.subject == of.issuer]
    if not candidates or of.subject == of.issuer:
        return []
    issuer = max(candidates, key=lambda each: each.not_valid_after_utc)
    return [issuer, *_issuers(issuer, [each for each in others if each not in candidates])]


def _names(certificate: x509.Certificate) -> list[str]:
    """Clients ignore the common name."""
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return []
    found = [*names.get_values_for_type(x509.DNSName), *names.get_values_for_type(x509.IPAddress)]
    return list(dict.fromkeys(str(each).lower() for each in found))


def _written(name: x509.Name) -> str:
    text = name.rfc4514_string()[:_MAX_TEXT]
    return MASK if is_sensitive_text(text) else text
