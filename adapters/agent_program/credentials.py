"""Tokens and certificate authorities."""

import re
import ssl
from functools import lru_cache
from pathlib import Path


def read_token(path: Path) -> str:
    """Read anew for each use: kubelet replaces the file when the token changes."""
    token = path.read_text(errors="replace").strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise OSError(f"{path} does not hold a token")
    return token


@lru_cache(maxsize=4)
def trusting(authority: str | None) -> ssl.SSLContext:
    """Verifies against `authority`, or without one against the image's own authorities."""
    # Not create_default_context: from Python 3.13 its strict checks reject older clusters' CAs.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if authority:
        context.load_verify_locations(cadata=authority)
    else:
        context.load_default_certs()
    return context
