"""One connection to one plugin. It makes only the calls that the plugin advertises.

Nothing is cached between connections, so a plugin's restart, new capability or renewed certificate
takes effect at once.
"""

import asyncio
from enum import Enum
from typing import Any
from urllib.parse import quote

import grpc
import orjson
import structlog
from google.protobuf.message import DecodeError

from adapters.admission.endpoint import Endpoint
from adapters.admission.wire import MESSAGES, SERVICE
from entities.admission.plugin import PluginDown, PluginFault
from entities.base import Document
from entities.errors import Violation

log = structlog.get_logger()

MAX_ANSWER_BYTES = 1024 * 1024
MAX_VIOLATIONS = 100
NAME_HEADER = "fleetgraph-plugin-name"
_MAX_TEXT_LENGTH = 1000
_DOWN = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_ANSWER_BYTES),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.service_config_disable_resolution", 1),
    # A shared pool would make this connection wait out the back-off of an earlier one.
    ("grpc.use_local_subchannel_pool", 1),
)


class _Call(Enum):
    """The methods, and their capability numbers."""

    ValidateClusterCreate = 1
    ValidateClusterChange = 2
    MutateCluster = 3
    SetStatusInCluster = 5
    Deregister = 6


class PluginConnection:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._name = endpoint, endpoint.name
        self._channel: grpc.aio.Channel | None = None
        self._advertised: set[int] | None = None

    async def mutate(self, definition: Document) -> bytes:
        return await self._json(_Call.MutateCluster, definition)

    async def status(self, cluster: Document) -> bytes:
        return await self._json(_Call.SetStatusInCluster, cluster)

    async def validate(self, old: Document | None, new: Document) -> list[Violation]:
        if old is None:
            answer = await self._offered(_Call.ValidateClusterCreate, "Errors", new)
        else:
            answer = await self._offered(_Call.ValidateClusterChange, "Errors", old, new)
        return [
            Violation(_line(".".join(each.path_components)), _line(each.message) or "is refused")
            for each in answer.errors[:MAX_VIOLATIONS]
        ]

    async def deregister(self, definition: Document) -> None:
        await self._offered(_Call.Deregister, "Nothing", definition)

    async def close(self) -> None:
        if self._channel:
            await self._channel.close(None)

    async def _json(self, call: _Call, cluster: Document) -> bytes:
        return bytes((await self._offered(call, "Json", cluster)).text)

    async def _offered(self, call: _Call, answer: str, *clusters: Document) -> Any:
        """A call that is not advertised has the empty answer."""
        if self._advertised is None:
            found = await self._call("GetCapabilities", "Capabilities")
            self._advertised = {each.rpc.type for each in found.capabilities}
        if call.value not in self._advertised:
            return MESSAGES[answer]()
        return await self._call(call.name, answer, *clusters)

    async def _call(self, method: str, answer: str, *clusters: Document) -> Any:
        fields = dict(zip(("first", "second"), map(orjson.dumps, clusters), strict=False))
        try:
            self._channel = self._channel or await _open(self._endpoint)
            raw: bytes = await self._channel.unary_unary(f"/{SERVICE}/{method}")(
                MESSAGES["Request"](**fields).SerializeToString(),
                timeout=self._endpoint.timeout_seconds,
                metadata=((NAME_HEADER, self._name),),
            )
            return MESSAGES[answer].FromString(raw)
        except grpc.aio.AioRpcError as error:
            raise self._failure(method, error.code(), error.details()) from None
        except OSError as error:
            raise self._failure(method, grpc.StatusCode.UNAVAILABLE, str(error)) from None
        except (DecodeError, UnicodeDecodeError):
            raise PluginFault(self._name, f"gave a malformed answer to {method}") from None

    def _failure(self, method: str, code: grpc.StatusCode, details: str | None) -> Exception:
        """The details name the operator's paths and addresses, so only the log has them."""
        log.warning(
            "an admission plugin failed",
            plugin=self._name,
            call=method,
            code=code.name,
            details=_line(details or ""),
        )
        subject, remedy = f"The admission plugin {self._name!r}", "Try again, or tell an operator."
        if code is grpc.StatusCode.DEADLINE_EXCEEDED:
            seconds = self._endpoint.timeout_seconds
            return PluginDown(f"{subject} did not answer within {seconds:g} s. {remedy}")
        if code in _DOWN:
            return PluginDown(f"{subject} cannot be reached. {remedy}")
        if code is grpc.StatusCode.RESOURCE_EXHAUSTED:
            limit = f"{MAX_ANSWER_BYTES // 1024} KiB"
            return PluginFault(self._name, f"is overloaded, or answered {method} with over {limit}")
        return PluginFault(self._name, f"failed in {method} with {code.name}")


async def _open(endpoint: Endpoint) -> grpc.aio.Channel:
    if endpoint.socket:
        # Some servers refuse the default authority, which is the socket's path.
        local = (*_OPTIONS, ("grpc.default_authority", "localhost"))
        return grpc.aio.insecure_channel(f"unix://{quote(str(endpoint.socket))}", local)
    files = (endpoint.ca_file, endpoint.key_file, endpoint.cert_file)
    pems = await asyncio.to_thread(lambda: [each.read_bytes() if each else None for each in files])
    named = [("grpc.ssl_target_name_override", endpoint.server_name)] * bool(endpoint.server_name)
    return grpc.aio.secure_channel(
        f"dns:///{endpoint.address}", grpc.ssl_channel_credentials(*pems), (*_OPTIONS, *named)
    )


def _line(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:_MAX_TEXT_LENGTH]).strip()
