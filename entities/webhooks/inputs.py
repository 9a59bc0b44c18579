"""What an admin writes for a webhook. No error quotes its URL or its secret."""

from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints

from entities.base import Model
from entities.events.event import AuditAction
from entities.labels import Selector
from entities.names import Line
from entities.records.descriptor import ManifestKind, PublicKind
from entities.records.readiness import by_checks
from entities.records.record import MASK, MetadataIn
from entities.records.search import NamedSearch
from entities.webhooks.signature import signing_key
from entities.webhooks.webhook import WEBHOOKS, WebhookFormat


def _url(text: str) -> str:
    if text == MASK:
        return text
    if not (text.isascii() and text.isprintable()) or " " in text:
        raise ValueError("must have no spaces, line breaks or characters outside ASCII")
    with suppress(ValueError):
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return text
    raise ValueError("must be an https:// or http:// URL, with a valid host and port")


def _secret(text: str) -> str:
    if text != MASK:
        signing_key(text)
    return text


_Url = Annotated[str, StringConstraints(max_length=4096), AfterValidator(_url)]


class WebhookSpecIn(Model):
    """Which events are sent, and where. An update keeps what it leaves out or masks."""

    url: _Url | None = Field(default=None, repr=False)
    """Where deliveries are posted. Required at first, and never shown again."""
    secret: Annotated[str, AfterValidator(_secret)] | None = Field(default=None, repr=False)
    """Signs deliveries: `whsec_`, then 24 to 64 random bytes in base64. `STANDARD` needs one. It
    is never shown again."""
    format: WebhookFormat | None = None
    """The form of a delivery's body. By default `SLACK` for a URL at hooks.slack.com, and
    otherwise the form that it has, or `STANDARD`."""
    actions: list[AuditAction] = Field(min_length=1, max_length=100)
    """Events with one of these actions are sent."""
    kinds: list[Line] | None = Field(default=None, max_length=100)
    """Only events of these kinds of record, such as `Cluster`. Empty for all, as at first."""
    cluster_selector: Selector | None = None
    """A label selector. It leaves out the events of other clusters, but none that has no
    cluster. Empty for every cluster, as at first."""


class WebhookIn(Model):
    """A receiver of events."""

    display_name: Line
    """The name to show to people."""
    metadata: MetadataIn
    """The name and labels."""
    spec: WebhookSpecIn
    """Which events are sent, and where."""


class SearchWebhooks(NamedSearch):
    """Filters for webhooks; all must match."""


WEBHOOK = PublicKind(
    WEBHOOKS,
    by_checks(lambda _record, _check: False),
    ManifestKind(WebhookIn, ("webhook",), reverts={"spec.kinds": [], "spec.clusterSelector": ""}),
    secret_paths=("spec.url", "spec.secret"),
)
