"""A small chart in two versions, and a repository that counts its downloads."""

import hashlib
import io
import json
import tarfile
from collections import Counter

from aiohttp import web

NAME, OLD, NEW = "shop", "1.0.0", "2.0.0"
# No node could run a pod, so a Deployment rolls out only without replicas.
_TEMPLATE = """
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }} }
data: {version: {{ quote .Chart.Version }}, host: {{ quote .Values.host }} }
---
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }} }
stringData: {key: {{ sha256sum .Values.host | quote }} }
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }} }
spec: {selector: {app: {{ .Release.Name }} }, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }} }
spec:
  replicas: 0
  selector: {matchLabels: {app: {{ .Release.Name }} } }
  template:
    metadata: {labels: {app: {{ .Release.Name }} } }
    spec: {containers: [{name: main, image: "shop:{{ .Chart.Version }}"}]}
"""


class Repository:
    def __init__(self) -> None:
        self.archives = {version: _archive(version) for version in (OLD, NEW)}
        self.requests: Counter[str] = Counter()

    async def answer(self, request: web.BaseRequest) -> web.Response:
        name = request.path.removeprefix("/").removesuffix(".tgz")
        self.requests[name] += 1
        if name in self.archives:
            return web.Response(body=self.archives[name])
        entries = [
            _metadata(version)
            | {"digest": hashlib.sha256(it).hexdigest(), "urls": [f"{version}.tgz"]}
            for version, it in self.archives.items()
        ]
        return web.json_response({"apiVersion": "v1", "entries": {NAME: entries}})


def _metadata(version: str) -> dict[str, object]:
    return {"apiVersion": "v2", "name": NAME, "version": version}


def _archive(version: str) -> bytes:
    files = {"Chart.yaml": json.dumps(_metadata(version)), "templates/all.yaml": _TEMPLATE}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"{NAME}/{path}")
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()
