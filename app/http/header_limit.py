"""Bounds a request's URL and headers, which uvicorn's httptools protocol keeps at any length."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 256 * 1024

_REASON = f"A request's URL and headers may have {MAX_HEAD_BYTES} bytes."
_REFUSAL = (
    "HTTP/1.1 431 Request Header Fields Too Large\r\n"
    "content-type: text/plain; charset=utf-8\r\n"
    f"content-length: {len(_REASON)}\r\n"
    f"connection: close\r\n\r\n{_REASON}"
).encode()


class BoundedHeads(HttpToolsProtocol):
    _held = 0
    """Bytes read since the parser last handed on a head or some body, so trailers count too."""

    def data_received(self, data: bytes) -> None:
        self._held += len(data)
        super().data_received(data)
        if self._held > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(_REASON)

    def on_headers_complete(self) -> None:
        # The read that ends a head may hold much of the body too.
        if self._held > MAX_HEAD_BYTES and self._head_bytes() > MAX_HEAD_BYTES:
            raise ValueError(_REASON)
        self._held = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        if self._held > MAX_HEAD_BYTES:
            self.transport.write(_REFUSAL)
            self.transport.close()
        else:
            super().send_400_response(msg)

    def _head_bytes(self) -> int:
        return len(self.url) + sum(len(name) + len(value) + 4 for name, value in self.headers)
