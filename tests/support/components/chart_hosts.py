"""What stands between a server and its charts: TLS, a proxy, and names that nobody else knows."""

import hashlib
import json
import select
import socket
import socketserver
import ssl
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import pytest

from tests.support.components.canned_http import Answer

OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
OCI_INDEX = "application/vnd.oci.image.index.v1+json"


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def index_of(name, url="chart.tgz", **fields):
    entry = {"apiVersion": "v2", "name": name, "version": "1.0.0", "urls": [url], **fields}
    return Answer(200, {"apiVersion": "v1", "entries": {name: [entry]}})


def pages(answers, requests=None):
    """For `serving`. `answers` are by path, and may be added to later."""

    def respond(request):
        if requests is not None:
            requests.append(request)
        return answers.get(urlsplit(request.target).path, Answer(404))

    return respond


def behind_login(respond, header):
    refusal = Answer(401, headers={"WWW-Authenticate": 'Basic realm="charts"'})
    return lambda got: respond(got) if got.headers.get("Authorization") == header else refusal


def registry_pages(repository, tag, archive, *, under_index=False):
    """A chart in a registry. Under an index, it comes after an image."""
    answers = {}

    def stored(kind, media_type, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        headers = {"Content-Type": media_type, "Docker-Content-Digest": digest(content)}
        answers[f"/v2/{repository}/{kind}/{digest(content)}"] = Answer(200, content, headers)
        return {"mediaType": media_type, "digest": digest(content), "size": len(content)}

    def manifest(config_type, layer_type, layer):
        config = {"apiVersion": "v2", "name": repository.rpartition("/")[2], "version": tag}
        parts = {"schemaVersion": 2, "config": stored("blobs", config_type, config)}
        parts["layers"] = [stored("blobs", layer_type, layer)]
        return stored("manifests", OCI_MANIFEST, parts) | {"artifactType": config_type}

    helm, image = "application/vnd.cncf.helm", "application/vnd.oci.image"
    top = manifest(f"{helm}.config.v1+json", f"{helm}.chart.content.v1.tar+gzip", archive)
    if under_index:
        other = manifest(f"{image}.config.v1+json", f"{image}.layer.v1.tar+gzip", b"an image")
        listing = {"schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": [other, top]}
        top = stored("manifests", OCI_INDEX, listing)
    root = f"/v2/{repository}"
    answers[f"{root}/manifests/{tag}"] = answers[f"{root}/manifests/{top['digest']}"]
    return answers | {f"{root}/tags/list": Answer(200, {"tags": [tag]})}


def server_tls(authority, host="127.0.0.1", *, clients=None):
    """It asks for a certificate from the authority `clients`, if there is one."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.TemporaryDirectory() as directory:
        tls.load_cert_chain(*authority.server(host).write(Path(directory), "serving"))
    if clients:
        tls.verify_mode = ssl.CERT_REQUIRED
        tls.load_verify_locations(cadata=clients.pem)
    return tls


class Proxy:
    """An HTTP proxy that leads to nothing but the loopback servers in `routes`."""

    def __init__(self):
        self.url = None
        self.routes = {}
        """From `name:port` to the URL that `serving` gave."""
        self.heads = []
        """The text of each request before its body."""
        self.addresses = {}
        """What names resolve to for the server. No other name does, and DNS is never asked."""

    @property
    def env(self):
        return {"HTTP_PROXY": self.url, "HTTPS_PROXY": self.url}

    def relay(self, client):
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := client.recv(1)):
            head += byte
        self.heads.append(head.decode())
        verb, target = head.decode().split()[:2]
        name = target if verb == "CONNECT" else f"{urlsplit(target).netloc}:80"
        if name not in self.routes:
            return client.sendall(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")
        with socket.create_connection(("127.0.0.1", urlsplit(self.routes[name]).port)) as server:
            if verb == "CONNECT":
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                server.sendall(head)
            while True:
                for side in select.select([client, server], [], [])[0]:
                    if not (data := side.recv(65536)):
                        return None
                    (server if side is client else client).sendall(data)


@contextmanager
def proxying():
    proxy = Proxy()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError, ValueError):
                proxy.relay(self.request)

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = True

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        proxy.url = f"http://127.0.0.1:{server.server_address[1]}"
        try:
            yield proxy
        finally:
            server.shutdown()


@pytest.fixture
def chart_proxy(monkeypatch):
    """A `Proxy` that this process's variables name."""

    async def resolve(_, host, port=0, family=0):
        if host not in proxy.addresses:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        found = {"hostname": host, "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}
        return [found | {"host": address} for address in proxy.addresses[host]]

    with proxying() as proxy:
        monkeypatch.setattr(aiohttp.DefaultResolver, "resolve", resolve)
        for name, value in (proxy.env | {"NO_PROXY": "127.0.0.1"}).items():
            monkeypatch.delenv(name.lower(), raising=False)
            monkeypatch.setenv(name, value)
        yield proxy
