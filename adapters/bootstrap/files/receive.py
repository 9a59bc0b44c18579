# Runs where etcd is restored: takes one snapshot over mutual TLS, checks it, and exits.
# Arguments: a PEM file with its certificate, key and authority; an address; a port; the file to
# write; and optionally a folder to remove once the snapshot is there.
import hashlib
import os
import shutil
import ssl
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import IO, Any

identity, address, port, name, *outdated = sys.argv[1:]
target = Path(name)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(identity)
tls.load_verify_locations(identity)
tls.verify_mode = ssl.CERT_REQUIRED
done = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer(204)

    def do_PUT(self) -> None:
        try:
            with tempfile.NamedTemporaryFile(dir=target.parent) as file:
                if not self.copy(file):
                    return self.answer(422)
                target.unlink(missing_ok=True)
                os.link(file.name, target)
        except OSError as error:
            sys.stderr.write(f"the snapshot was not stored: {error}\n")
            return self.answer(507)
        try:
            self.answer(204)
        finally:
            done.set()

    # A snapshot ends with the SHA-256 of the rest.
    def copy(self, file: IO[bytes]) -> bool:
        left, digest = int(self.headers["Content-Length"]) - 32, hashlib.sha256()
        while left > 0 and (chunk := self.rfile.read(min(left, 2**20))):
            digest.update(chunk)
            left -= file.write(chunk)
        file.write(trailer := self.rfile.read(32))
        file.flush()
        os.fsync(file.fileno())
        return trailer == digest.digest()

    def answer(self, status: int) -> None:
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


class Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    # The handshake has a thread of its own: kubelets and health checks knock here too.
    def finish_request(self, request: Any, client: Any) -> None:
        request.settimeout(60)
        with tls.wrap_socket(request, server_side=True) as secured:
            Handler(secured, client, self)

    def handle_error(self, *_: Any) -> None:
        pass


server = Server((address, int(port)), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
done.wait()
for folder in filter(os.path.exists, outdated):
    shutil.rmtree(folder)
