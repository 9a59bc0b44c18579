"""A loopback HTTP server on threads, and one that gives every request the same answer."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Request:
    verb: str
    target: str
    headers: dict
    body: bytes


@dataclass(frozen=True)
class Answer:
    status: int
    body: object = ""
    """Text and bytes are sent as they are, anything else as JSON."""
    headers: dict = field(default_factory=dict)


@contextmanager
def serving(respond, tls=None, port=0):
    """Yield the URL of a server that answers each `Request` with `respond`'s `Answer`."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = respond(Request(self.command, self.path, dict(self.headers), body))
            is_text = isinstance(answer.body, str | bytes)
            payload = answer.body if is_text else json.dumps(answer.body)
            payload = payload.encode() if isinstance(payload, str) else payload
            headers = {
                "Content-Type": "text/plain" if is_text else "application/json",
                "Content-Length": str(len(payload)),
                **answer.headers,
            }
            with suppress(OSError):
                self.send_response(answer.status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(payload)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any  # noqa: N815

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", port), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def canned(answer):
    """Yield a server's URL and the list of the requests it gets. Given None, it hangs."""
    requests, over = [], threading.Event()

    def respond(request):
        requests.append(request)
        if answer is None:
            over.wait()
        return answer or Answer(400)

    with serving(respond) as url:
        try:
            yield url, requests
        finally:
            over.set()
