"""A bucket that holds a cluster's backups instead of the database."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from entities.base import Model
from entities.clouds.cloud import CloudError, CloudFailure
from entities.errors import BadInput
from entities.names import Line, Name

FOLDER = "fleetgraph-backups"
"""Every object lies below a folder of this name, to which the shipped AWS policy is confined."""
MAX_OBJECT_BYTES = 32 * 1024 * 1024
_MAX_PREFIX = 256
_PART = r"[A-Za-z0-9_][A-Za-z0-9._-]*"


class MissingBucket(CloudError):
    def __init__(self, service: str, name: str) -> None:
        message = f"there is no {service} bucket {name}; create it, or correct the name"
        super().__init__(CloudFailure.INVALID, message)


def _checked_name(text: str) -> str:
    if text and not re.fullmatch(r"[a-z0-9][a-z0-9._-]{1,220}[a-z0-9]", text):
        raise ValueError("must be a bucket's name, such as my-backups, with no scheme or path")
    return text


def _checked_prefix(text: str) -> str:
    text = text.strip("/")
    if len(text) > _MAX_PREFIX or not re.fullmatch(rf"({_PART}(/{_PART})*)?", text):
        raise ValueError(
            f"must be a path such as teams/shop, of up to {_MAX_PREFIX} letters, digits and . _ -"
        )
    return text


class BackupBucket(Model):
    """An S3 or Cloud Storage bucket that exists. The server never creates or deletes one."""

    name: Annotated[Line, AfterValidator(_checked_name)]
    """The bucket's name. In an update, the empty string returns to the database."""
    secret_name: Name | None = None
    """The provider secret that signs in, which also decides the cloud. Required."""
    region: Name | None = None
    """The bucket's region. Required for S3, and ignored for Cloud Storage."""
    prefix: Annotated[Line, AfterValidator(_checked_prefix)] | None = None
    """The path below which the folder `fleetgraph-backups` lies; the bucket's root by default."""

    @model_validator(mode="after")
    def _has_a_secret(self) -> Self:
        if self.name and not self.secret_name:
            raise BadInput.at("secretName", "is required: the provider secret for the bucket")
        return self

    def folder(self, *parts: str) -> str:
        return "/".join([*filter(None, [self.prefix]), FOLDER, *parts, ""])
