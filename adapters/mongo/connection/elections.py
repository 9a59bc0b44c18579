"""Keeps the driver off a new primary until its reads include every acknowledged write.

Majority reads see a member's last commit point. A new primary inherits one that lags, and moves it
on only when a write of its own term has reached a majority. Until then it would show a revoked
token as valid, or give a subscriber the record as it was before the change that woke it.
"""

from collections.abc import Sequence

from pymongo import monitoring
from pymongo.server_description import ServerDescription


class CaughtUp(monitoring.ServerHeartbeatListener):
    """A heartbeat listener and a server selector. It sees each heartbeat before the driver does."""

    def __init__(self) -> None:
        self._is_behind: dict[object, bool] = {}

    def select(self, members: Sequence[ServerDescription]) -> list[ServerDescription]:
        return [each for each in members if not self._is_behind.get(each.address)]

    def succeeded(self, event: monitoring.ServerHeartbeatSucceededEvent) -> None:
        written = event.reply.document.get("lastWrite", {})
        terms = {written[each].get("t") for each in ("opTime", "majorityOpTime") if each in written}
        self._is_behind[event.connection_id] = len(terms) > 1

    def started(self, event: monitoring.ServerHeartbeatStartedEvent) -> None:
        pass

    def failed(self, event: monitoring.ServerHeartbeatFailedEvent) -> None:
        pass
