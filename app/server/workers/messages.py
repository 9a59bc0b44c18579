"""What a leader and a member say over the socket pair between them.

The leader sends `Orders`, and then single bytes. The member answers with a `StartResult` on one
line, and then with `TAKEN` for each connection that it has taken and `PING` for each `PING`. It
closes its sending half when it takes no more.
"""

import json
import pickle
import socket
from dataclasses import asdict, dataclass
from typing import Self

from app.server.database import DatabaseAddress
from app.settings.settings import Settings

CONNECTION = b"c"
"""Carries a descriptor."""
HURRY = b"h"
PING = b"p"
TAKEN = b"\n"
_LENGTH_BYTES = 4


@dataclass(frozen=True)
class Orders:
    settings: Settings
    database: DatabaseAddress
    slot: int
    port_to_announce: int | None = None

    def encoded(self) -> bytes:
        body = pickle.dumps(self)
        return len(body).to_bytes(_LENGTH_BYTES) + body

    @classmethod
    def receive(cls, channel: socket.socket) -> Self | None:
        """None if the leader has given up."""
        length = int.from_bytes(channel.recv(_LENGTH_BYTES, socket.MSG_WAITALL))
        return pickle.loads(channel.recv(length, socket.MSG_WAITALL)) if length else None


@dataclass(frozen=True)
class StartupResult:
    announcement: str = ""
    failure: str | None = None
    metrics_port: int | None = None
    is_outdated: bool = False
    """Whether the failure is that the database has a newer format."""

    def encoded(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"

    @classmethod
    def decoded(cls, line: bytes) -> Self:
        return cls(**json.loads(line))
