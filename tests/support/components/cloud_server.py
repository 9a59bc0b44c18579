"""An HTTP server that keeps connections open, as the clouds do, and can drop one unanswered."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from tests.support.components.canned_http import Request


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.respond(Request(self.command, self.path, dict(self.headers), body))
        if answer is None:
            self.close_connection = True
            return
        payload = answer.body if isinstance(answer.body, str | bytes) else json.dumps(answer.body)
        payload = payload.encode() if isinstance(payload, str) else payload
        self.send_response(answer.status)
        for name, value in ({"Content-Type": "application/json"} | answer.headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any  # noqa: N815

    def log_message(self, *_):
        pass


@contextmanager
def serving_on(listener, respond):
    """Yield the server's URL. Where `respond` returns None, the connection is closed."""
    listener = listener or socket.create_server(("127.0.0.1", 0))
    listener.listen(128)
    host, port = listener.getsockname()[:2]
    with ThreadingTCPServer((host, port), _Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket, server.respond, server.connections = listener, respond, set()
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://{host}:{port}"
        finally:
            server.shutdown()
            for connection in list(server.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
