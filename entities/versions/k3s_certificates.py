"""When the certificates of k3s nodes end, by the events in which k3s reports that.

A handshake cannot tell: k3s renews the certificate of port 6443 while it runs, and the others only
as it starts. Each node repeats its warning twice an hour, from 120 days ahead.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta

from entities.base import Document, text_at
from entities.names import some_of
from entities.problems.trouble import ProblemCategory, Trouble

WARNING, RENEWED = "CertificateExpirationWarning", "CertificateExpirationOK"
UNHEALTHY_AHEAD = timedelta(days=60)
_END = re.compile(r"(?:expired|days) at (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:Z|[+-]\d\d:\d\d))")
_MAX_NAMED = 10


def reported_ends(events: Iterable[Document]) -> dict[str, datetime]:
    """By node, for those whose latest report is a warning."""
    latest = {
        text_at(each, "involvedObject.name"): each
        for each in sorted(events, key=lambda it: text_at(it, "lastTimestamp"))
        if each.get("reason") in (WARNING, RENEWED)
    }
    ends = {}
    for node, event in latest.items():
        with suppress(ValueError):
            ends[node] = min(map(datetime.fromisoformat, _END.findall(text_at(event, "message"))))
    return ends


def renewal_trouble(ends: Mapping[str, datetime], moment: datetime) -> Trouble | None:
    due = sorted(node for node, end in ends.items() if end - moment < UNHEALTHY_AHEAD)
    if not due:
        return None
    first = min(ends.values())
    has_ended = first <= moment
    return Trouble(
        category=(
            ProblemCategory.CERTIFICATE_EXPIRED
            if has_ended
            else ProblemCategory.CERTIFICATE_EXPIRING
        ),
        reason=(
            f"k3s's certificates {'ended' if has_ended else 'end'} on {first:%Y-%m-%d}, on "
            f"{some_of(due, _MAX_NAMED)}. k3s renews them as it starts: run `sudo systemctl "
            "restart k3s` on each control-plane machine, one at a time, and `sudo systemctl "
            "restart k3s-agent` on each worker, or reboot them. An upgrade renews them too."
        ),
        since=first - UNHEALTHY_AHEAD,
    )
