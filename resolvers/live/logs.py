"""Pods' logs."""

import base64
from collections.abc import AsyncIterator
from functools import partial

from entities.base import Document
from entities.live import LogRequest, LogStreamRequest, PodLog, PodLogChunk
from resolvers.request.context import Call
from schema.fields import Fields
from services.live import logs

fields = Fields()


@fields.query("infra_getPodLogs", PodLog | None, arguments=LogRequest)
async def get_logs(call: Call, wanted: LogRequest) -> Document:
    """A container's log, read from its cluster as the caller. It needs the role member, or a
    grant for the pod's namespace."""
    return await logs.read_log(call.backend.connector, call.caller, wanted)


@fields.subscription("infra_podLogs", PodLogChunk, arguments=LogStreamRequest)
def follow_logs(call: Call, wanted: LogStreamRequest) -> AsyncIterator[Document]:
    """What `infra_getPodLogs` gives, at any size, and then what the container writes until it
    ends. The first message is empty, and says that the log is open."""
    call.context.may_go_on_as = partial(logs.may_go_on, wanted, call.caller)
    return logs.stream_log(call.backend.connector, call.caller, wanted)


@fields.on(PodLog, "base64", str)
@fields.on(PodLogChunk, "base64", str)
def exact_bytes(call: Call) -> str:
    """The same as `text`, byte for byte."""
    return base64.b64encode(call.parent[logs.BYTES]).decode()
