"""Idempotency keys, and the results that are kept for them."""

import hashlib
import json
import re
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Self

from entities.access.accounts import Role
from entities.access.grants import Right
from entities.access.rules import Caller
from entities.base import Model
from entities.errors import BadInput
from entities.records.kind import Kind
from entities.records.record import Record
from entities.records.visibility import Hidden

KEY_HEADER, REPLAY_HEADER = "Idempotency-Key", "Idempotency-Replayed"
KEPT_FOR = timedelta(hours=24)
_KEY = re.compile(r"[ -~]{1,255}")


@dataclass(frozen=True)
class KeyedRequest:
    key: str = field(repr=False)
    fingerprint: str = field(repr=False)

    @classmethod
    def of(cls, header: str, request: object) -> Self:
        """`request` is JSON values. The order of their keys makes no difference."""
        # The IETF's draft has the key in quotes, and most clients send it bare.
        key = header[1:-1] if re.fullmatch('".*"', header) else header
        if not _KEY.fullmatch(key):
            raise BadInput.at(
                KEY_HEADER, "must be 1 to 255 printable ASCII characters, such as a UUID"
            )
        return cls(key, _digest(request))

    def digest_for(self, caller: Caller) -> str:
        return _digest([caller.account, caller.author.user_id, self.key])

    def for_first_value(self) -> Self:
        """Under a key of its own, which no header can hold, so that the caller's is not used up."""
        return replace(self, key=f"{self.key}\n{self.fingerprint}")


FirstValue = Callable[[str], Awaitable[str]]
"""Gives back the value that the first attempt at this keyed mutation passed to it. A change outside
the database can then be repeated: a second restart has the first one's time, and does nothing."""


class KeptResult(Record):
    """Of one mutation field. Its sealed part is a `FirstAnswer`."""

    key_digest: str
    response_key: str
    expires_at: datetime


class FirstAnswer(Model):
    fingerprint: str
    """Sealed too: a bare hash of a request would let a dump's reader test guesses at secrets."""
    roles: dict[str, Role]
    """What the caller was in each account that the result is about."""
    was_operator: bool
    rights: frozenset[Right] = frozenset()
    """What its grants gave it."""
    result: str


def packed(result: Any) -> str:
    """JSON that keeps times and bytes. Every object is wrapped, so none can pass for those."""
    return json.dumps(_tagged(result), separators=(",", ":"))


def unpacked(text: str) -> Any:
    return _untagged(json.loads(text))


def _tagged(value: Any) -> Any:
    if isinstance(value, dict):
        return {"object": {key: _tagged(each) for key, each in value.items()}}
    if isinstance(value, list | tuple):
        return [_tagged(each) for each in value]
    if isinstance(value, datetime):
        return {"time": value.isoformat()}
    return {"bytes": b64encode(value).decode()} if isinstance(value, bytes) else value


def _untagged(value: Any) -> Any:
    match value:
        case {"object": fields}:
            return {key: _untagged(each) for key, each in fields.items()}
        case {"time": text}:
            return datetime.fromisoformat(text)
        case {"bytes": text}:
            return b64decode(text)
        case list():
            return [_untagged(each) for each in value]
    return value


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


KEPT_RESULTS = Kind(
    KeptResult,
    "kept result",
    "kept_results",
    key=("keyDigest", "responseKey"),
    orders={},
    visibility=Hidden.FROM_GUESTS,
)
