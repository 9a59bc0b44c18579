"""What a caller sends to install a template, or to change an installed one."""

from typing import Annotated

from pydantic import Field

from entities.base import Document, Model, TextValues
from entities.names import Line
from entities.records.record import MetadataIn
from entities.releases.spec import MAX_SECONDS


class ManagedServiceMetadataIn(MetadataIn):
    """The name, namespace and labels of a template's release."""

    # Validated with the fields, so that a form gets all its errors at once.
    name: Line
    """A lowercase DNS label of at most 53 characters that also meets the template's `nameRule`."""
    namespace: Line | None = None
    """Where it is installed; `default` by default. It is created if need be."""


class ManagedServiceIn(Model):
    """A template to install."""

    category: Line
    """The template's category."""
    template: Line
    """The template's name."""
    metadata: ManagedServiceMetadataIn
    """The release's name, namespace and labels."""
    display_name: Line | None = None
    """The name to show to people; `metadata.name` by default."""
    fields: Annotated[Document, TextValues] = Field(
        default_factory=dict, repr=False, max_length=1000
    )
    """Answers by field name, with numbers in the field's `displayUnit`. Numbers and booleans may
    be strings. A field that is left out, null or empty gets its default."""
    wait: bool | None = None
    """Count the release as ready only once its workloads are. By default that is so if the
    cluster has a node that takes pods when the release is first deployed."""
    timeout_seconds: int | None = Field(default=None, ge=1, le=MAX_SECONDS)
    """The time allowed for Helm; 300 by default."""
