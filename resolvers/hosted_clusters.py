"""Joining outside machines to a hosted cluster."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from entities.base import Document
from entities.hosted_clusters.cluster import (
    DEFAULT_LIFETIME_SECONDS,
    MAX_LIFETIME_SECONDS,
    MIN_LIFETIME_SECONDS,
    JoinCommand,
)
from resolvers.request.arguments import ClusterName
from resolvers.request.context import Call
from schema.fields import Fields, about
from services.hosted_clusters import joining

fields = Fields()


@fields.query("infra_getJoinCommand", JoinCommand | None)
async def get_join_command(
    call: Call,
    cluster_name: ClusterName,
    ttl_seconds: Annotated[
        int,
        Field(ge=MIN_LIFETIME_SECONDS, le=MAX_LIFETIME_SECONDS),
        about("How long the token lasts: a minute to a week, and an hour by default."),
    ] = DEFAULT_LIFETIME_SECONDS,
) -> Document:
    """A command that joins a machine of your own to a cluster that has a `hostCluster`. Each call
    makes a new token and is audited; members only."""
    return await joining.join_command(
        call.backend.connector, call.caller, cluster_name, timedelta(seconds=ttl_seconds)
    )
