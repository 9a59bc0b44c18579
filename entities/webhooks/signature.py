"""The headers of Standard Webhooks 1.0, with its symmetric signature."""

import hmac
from base64 import b64decode, b64encode
from contextlib import suppress
from datetime import datetime

_PREFIX = "whsec_"


def signing_key(secret: str) -> bytes:
    with suppress(ValueError):
        key = b64decode(secret.removeprefix(_PREFIX), validate=True)
        if secret.startswith(_PREFIX) and 24 <= len(key) <= 64:
            return key
    raise ValueError(
        f"must be {_PREFIX} and then 24 to 64 random bytes in base64; make one with "
        f"`echo {_PREFIX}$(openssl rand -base64 32)`"
    )


def headers_for(message_id: str, time: datetime, body: bytes, secret: str | None) -> dict[str, str]:
    """`time` is that of the attempt, because receivers refuse an old one."""
    timestamp = str(int(time.timestamp()))
    headers = {"webhook-id": message_id, "webhook-timestamp": timestamp}
    if secret:
        signed = f"{message_id}.{timestamp}.".encode() + body
        signature = hmac.digest(signing_key(secret), signed, "sha256")
        headers["webhook-signature"] = f"v1,{b64encode(signature).decode()}"
    return headers
