"""TLS for connections that are many and mostly idle, as watches are.

The event loop's own TLS keeps 256 KB for each connection, and a buffer as large as its largest
burst. This one keeps neither. The handshake and its checks are the `ssl` module's, as they are
there.
"""

import asyncio
import ssl
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, cast

import aiohttp
from aiohttp.client_proto import ResponseHandler

# OpenSSL's buffers never shrink, so it is given little at a time.
_SLICE = 4096
_RECORD = 16_384
_Bytes = bytes | bytearray | memoryview


class LeanConnector(aiohttp.TCPConnector):
    """Not for proxies: aiohttp starts TLS through one on the event loop's own transports only."""

    peer_certificate: bytes | None = None
    """The one that the server showed in the latest handshake, as DER."""

    async def _wrap_create_connection(
        self, *args: Any, **kwargs: Any
    ) -> tuple[asyncio.Transport, ResponseHandler]:
        if not (context := kwargs.pop("ssl", None)):
            return await super()._wrap_create_connection(*args, **kwargs)
        make_handler: Callable[[], ResponseHandler] = args[0]
        handler, key = make_handler(), kwargs["req"].connection_key
        tls = _Tls(context, kwargs.pop("server_hostname"), handler)
        plain, _ = await super()._wrap_create_connection(lambda: tls, **kwargs)
        try:
            await tls.handshake()
        except BaseException as error:
            plain.abort()
            if isinstance(error, OSError):
                raise aiohttp.ClientConnectorError(key, error) from error
            raise
        self.peer_certificate = tls.get_extra_info("ssl_object").getpeercert(binary_form=True)
        return tls, handler


class _Tls(asyncio.Protocol, asyncio.Transport):
    """The protocol of a plain connection, and the transport of `inner`."""

    def __init__(self, context: ssl.SSLContext, host: str, inner: asyncio.Protocol) -> None:
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._ssl = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        self._inner: asyncio.Protocol | None = inner
        self._shaken = asyncio.Event()
        self._is_established = self._has_ended = False
        self._failure: Exception | None = None

    async def handshake(self) -> None:
        await self._shaken.wait()
        if self._failure or self.is_closing():
            raise self._failure or ConnectionResetError()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._plain = cast(asyncio.Transport, transport)
        self._take([b""])

    def data_received(self, data: bytes) -> None:
        view = memoryview(data)
        self._take(view[start : start + _SLICE] for start in range(0, len(view), _SLICE))

    def connection_lost(self, exc: Exception | None) -> None:
        inner, self._inner = self._inner, None
        self._failure = self._failure or exc
        if inner is not None and self._is_established:
            inner.connection_lost(self._failure)
        self._shaken.set()

    def pause_writing(self) -> None:
        if self._inner is not None:
            self._inner.pause_writing()

    def resume_writing(self) -> None:
        if self._inner is not None:
            self._inner.resume_writing()

    def _take(self, slices: Iterable[_Bytes]) -> None:
        assert self._inner is not None
        texts: list[bytes] = []
        try:
            for each in slices:
                self._incoming.write(each)
                with suppress(ssl.SSLWantReadError):
                    self._advance(self._inner, texts)
        except ssl.SSLError as error:
            self._failure = error
        self._flush()
        if text := b"".join(texts):
            self._inner.data_received(text)
        if self._failure:
            self.abort()
        elif b"" in texts:
            self._has_ended = True
            # While it is paused, aiohttp holds bytes that it has not parsed, and would drop them.
            if self._plain.is_reading():
                self.close()

    def _advance(self, inner: asyncio.Protocol, texts: list[bytes]) -> None:
        """An empty read is the server's close_notify."""
        if not self._is_established:
            self._ssl.do_handshake()
            self._is_established = True
            inner.connection_made(self)
            self._shaken.set()
        while texts[-1:] != [b""]:
            texts.append(self._ssl.read(_RECORD))

    def _flush(self) -> None:
        if self._outgoing.pending and not self.is_closing():
            self._plain.write(self._outgoing.read())

    def write(self, data: _Bytes) -> None:
        view = memoryview(data).cast("B")
        try:
            for start in range(0, len(view), _RECORD):
                self._ssl.write(view[start : start + _RECORD])
                self._flush()
        except ssl.SSLError as error:
            self._failure = error
            self.abort()

    def close(self) -> None:
        """Sends close_notify, and does not wait for the server's."""
        with suppress(ssl.SSLError):
            self._ssl.unwrap()
        self._flush()
        if self._plain.get_write_buffer_size():
            self._plain.abort()
        else:
            self._plain.close()

    def abort(self) -> None:
        self._plain.abort()

    def is_closing(self) -> bool:
        return self._plain.is_closing()

    def pause_reading(self) -> None:
        self._plain.pause_reading()

    def resume_reading(self) -> None:
        if self._has_ended:
            self.close()
        else:
            self._plain.resume_reading()

    def get_write_buffer_size(self) -> int:
        return self._plain.get_write_buffer_size()

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        own = {"ssl_object": self._ssl, "sslcontext": self._ssl.context}
        return own[name] if name in own else self._plain.get_extra_info(name, default)
