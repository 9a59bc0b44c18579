"""Helm's records of a release: one Secret for each revision.

Reading them takes one request where `helm` takes a process, and it shows every revision's labels.
Helm has no command that ends a pending revision, so that is written here too.
"""

import asyncio
import base64
import gzip
import hashlib
import io
import zlib
from dataclasses import dataclass, field
from datetime import UTC, datetime

import orjson

from adapters.helm.errors import HelmError, cluster_errors
from adapters.helm.state import Revision
from adapters.kubernetes import KubeClient, segment
from entities.base import Document, objects_at, text_at

MAX_RECORD_BYTES = 64 * 2**20
HELMS_LABELS = {"name", "owner", "status", "version", "createdAt", "modifiedAt"}
_DEFAULT_POLICY = ["before-hook-creation"]


@dataclass(frozen=True)
class Record:
    summary: Revision
    content: Document = field(repr=False)
    secret_name: str
    checksum: str

    def text(self, path: str) -> str:
        return text_at(self.content, path)

    @property
    def values(self) -> Document:
        """Those that the user supplied."""
        values = self.content.get("config")
        return values if isinstance(values, dict) else {}

    @property
    def hook_names(self) -> set[str]:
        return {text_at(hook, "name") for hook in objects_at(self.content, "hooks")}

    @property
    def has_uninstall_hooks(self) -> bool:
        return any("-delete" in str(it.get("events")) for it in objects_at(self.content, "hooks"))

    @property
    def unfinished_hooks(self) -> str:
        """The manifest of the chart's own hooks that Helm started and did not see succeed."""
        return "\n---\n".join(
            text_at(hook, "manifest")
            for hook in objects_at(self.content, "hooks")
            if text_at(hook, "last_run.phase") in ("Running", "Failed")
        )


class Storage:
    def __init__(self, client: KubeClient, namespace: str, name: str) -> None:
        self._client, self._name = client, name
        self._path = f"/api/v1/namespaces/{segment(namespace)}/secrets"

    async def history(self) -> list[Revision]:
        secrets = sorted((await self._secrets()).items())
        return await asyncio.to_thread(lambda: [_record(*each).summary for each in secrets])

    async def read(self, revision: int | None = None) -> Record | None:
        """The latest revision unless one is named."""
        secrets = await self._secrets(revision)
        if not secrets:
            return None
        return await asyncio.to_thread(_record, *max(secrets.items()))

    async def every_record(self) -> list[Record]:
        """All that Helm would find, whichever revisions their labels claim them to be."""
        with cluster_errors():
            secrets = [each async for each in self._client.items(self._path, self._selecting())]
        return await asyncio.to_thread(lambda: list(map(record_in, secrets)))

    async def mark_failed(self, seen: Revision, description: str) -> bool:
        """False if the revision has moved on since it was `seen`."""
        secret = (await self._secrets(seen.revision)).get(seen.revision)
        if secret is None:
            return False
        record = await asyncio.to_thread(_record, seen.revision, secret)
        if record.summary.status != seen.status:
            return False
        record.content["info"] |= {"status": "failed", "description": description}
        metadata = secret["metadata"]
        change = {
            "metadata": {
                "resourceVersion": metadata.get("resourceVersion"),
                "labels": {"status": "failed"},
            },
            "data": {"release": await asyncio.to_thread(_encoded, record.content)},
        }
        with cluster_errors():
            await self._client.patch(f"{self._path}/{segment(metadata['name'])}", change)
        return True

    async def label(self, labels: dict[str, str], revision: int | None = None) -> None:
        """Every revision unless one is named, and the latest last."""
        for _, secret in sorted((await self._secrets(revision)).items()):
            metadata = secret["metadata"]
            if not labels.items() <= metadata["labels"].items():
                path = f"{self._path}/{segment(metadata['name'])}"
                with cluster_errors():
                    await self._client.patch(path, {"metadata": {"labels": labels}})

    def _selecting(self, revision: int | None = None) -> dict[str, str]:
        selector = f"owner=helm,name={self._name}"
        if revision is not None:
            selector += f",version={max(revision, 0)}"
        return {"labelSelector": selector}

    async def _secrets(self, revision: int | None = None) -> dict[int, Document]:
        with cluster_errors():
            return {
                int(version): secret
                async for secret in self._client.items(self._path, self._selecting(revision))
                if (version := text_at(secret, "metadata.labels.version")[:18]).isdecimal()
            }


def secret_prefix(release: str) -> str:
    """The revision's number follows it."""
    return f"sh.helm.release.v1.{release}.v"


def no_revision(revision: int) -> HelmError:
    return HelmError(f"the release has no revision {revision}; choose one from its history")


def digest_of(content: Document) -> str:
    """Of a release as Helm stores or prints it."""
    # Running a hook fills in these two fields.
    hooks = [
        hook | {"last_run": None, "delete_policies": hook.get("delete_policies") or _DEFAULT_POLICY}
        for hook in objects_at(content, "hooks")
    ]
    paths = ("name", "namespace", "manifest", "chart.metadata.name", "chart.metadata.version")
    parts = [*(text_at(content, path) for path in paths), content.get("config") or {}]
    texts = sorted(orjson.dumps(each, option=orjson.OPT_SORT_KEYS) for each in (parts, *hooks))
    return hashlib.sha256(b"\n".join(texts)).hexdigest()


def checksum_of(secret: Document) -> str:
    """It changes with any edit of the record, unlike the digest."""
    return hashlib.sha256(text_at(secret, "data.release").encode()).hexdigest()


def record_in(secret: Document) -> Record:
    """With the revision that its content claims."""
    return _record(None, secret)


def _record(revision: int | None, secret: Document) -> Record:
    name = text_at(secret, "metadata.name")[:253]
    try:
        content = _decoded(text_at(secret, "data.release"))
    except (ValueError, OSError, EOFError, zlib.error):
        raise HelmError(
            f"Helm's record of revision {revision or '?'} is damaged or larger than "
            f"{MAX_RECORD_BYTES >> 20} MiB; delete the Secret {name!r}"
        ) from None
    labels = secret["metadata"].get("labels") or {}
    if revision is None:
        revision = content["version"] if isinstance(content.get("version"), int) else 0
    summary = Revision(
        revision=revision,
        status=text_at(content, "info.status") or "unknown",
        chart_name=text_at(content, "chart.metadata.name"),
        chart_version=text_at(content, "chart.metadata.version"),
        app_version=text_at(content, "chart.metadata.appVersion"),
        description=text_at(content, "info.description"),
        updated=time_in(text_at(content, "info.last_deployed")),
        labels={key: str(value) for key, value in labels.items() if key not in HELMS_LABELS},
        # Helm 3 records no method.
        is_server_side=text_at(content, "apply_method") == "ssa",
        digest=digest_of(content),
    )
    return Record(summary, content, name, checksum_of(secret))


def _decoded(text: str) -> Document:
    data = base64.b64decode(base64.b64decode(text))
    if data.startswith(b"\x1f\x8b"):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_RECORD_BYTES)
    content = orjson.loads(data)
    if not isinstance(content, dict) or not isinstance(content.get("info"), dict):
        raise ValueError("not a release")
    return content


def _encoded(content: Document) -> str:
    return base64.b64encode(base64.b64encode(gzip.compress(orjson.dumps(content)))).decode()


def time_in(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text).astimezone(UTC)
    except (ValueError, OverflowError):
        return datetime.fromtimestamp(0, UTC)
    # MongoDB keeps milliseconds, and a stored copy must compare equal.
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)
