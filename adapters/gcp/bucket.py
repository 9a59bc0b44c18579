"""A Cloud Storage bucket as a `CloudBucket`, through the JSON API."""

import base64
import hashlib
import json
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any
from urllib.parse import quote

from adapters.gcp.refusals import Refusal, from_check, never_quoting, quotable
from adapters.gcp.tokens import THREADS, KeptToken, TokenSource
from adapters.telemetry.cloud_calls import measured
from entities.base import Document
from entities.clouds.bucket import MAX_OBJECT_BYTES, MissingBucket
from entities.clouds.cloud import CloudError, CloudFailure, invalid
from entities.clouds.gcp_key import GcpKey

GOOGLE_ENDPOINT = "https://storage.googleapis.com"
_TIMEOUT_SECONDS = 30.0
_PART_BYTES = 256 * 1024
_PERMISSIONS = {"insert": "create"}
_SOMETHING_ELSE = (
    "Cloud Storage could not be reached: something else answered; check the server's proxy and "
    "FLEETGRAPH_GCP_ENDPOINT"
)


@dataclass(frozen=True)
class _Request:
    method: str
    verb: str
    path: str
    query: dict[str, str]
    data: bytes | None = None


class StorageApi:
    """Requests under one key."""

    def __init__(self, key: GcpKey, tokens: TokenSource, endpoint: str | None) -> None:
        self.key, self._host = key, endpoint or GOOGLE_ENDPOINT
        self._token = KeptToken(tokens, key, "devstorage.read_write")

    async def send(self, request: _Request) -> tuple[int, bytes, str]:
        """The answer's status and body, and the token that it must not be quoted with."""
        run = THREADS.run if request.verb == "GET" else THREADS.run_to_the_end
        for _ in range(2):
            token = await self._token.current()
            status, body = await run(self.key, partial(self._exchange, request, token))
            if status != 401:
                return status, body, token
            self._token.discard()
        raise CloudError(
            CloudFailure.CREDENTIALS,
            "Cloud Storage did not accept the key's token: the key is revoked or invalid, or its "
            "service account is disabled; create a new key",
        )

    @cached_property
    def _session(self) -> Any:
        import requests

        session = requests.Session()
        # Without one, a login in ~/.netrc would replace the token.
        session.auth = lambda request: request
        return session

    def _exchange(self, request: _Request, token: str) -> tuple[int, bytes]:
        from requests import RequestException

        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/octet-stream"}
        try:
            with self._session.request(
                request.verb,
                self._host + request.path,
                params=request.query,
                data=request.data,
                headers=headers,
                timeout=_TIMEOUT_SECONDS,
                allow_redirects=False,
                stream=True,
            ) as response:
                body = bytearray()
                for part in response.iter_content(_PART_BYTES):
                    body += part
                    if len(body) > MAX_OBJECT_BYTES:
                        raise invalid("an object is larger than anything that was stored there")
                return response.status_code, bytes(body)
        except RequestException as error:
            from adapters.gcp.clients import explain_silence

            raise from_check(explain_silence(error, "Cloud Storage")) from None


@dataclass(frozen=True)
class StorageBucket:
    api: StorageApi
    name: str

    async def put(self, key: str, data: bytes) -> None:
        query = {"uploadType": "media", "name": key}
        request = _Request("insert", "POST", f"/upload{self._objects}", query, data)
        stored = _document(await self._call(request), "storage#object")
        digest = base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()
        if (stored.get("size"), stored.get("md5Hash", digest)) != (str(len(data)), digest):
            raise CloudError(CloudFailure.TRANSIENT, "an upload to Cloud Storage arrived damaged")

    async def get(self, key: str) -> bytes | None:
        request = _Request("get", "GET", f"/download{self._path_of(key)}", {"alt": "media"})
        return await self._unless_missing(request, key)

    async def keys(self, prefix: str) -> list[str]:
        query, found = {"prefix": prefix, "fields": "kind,nextPageToken,items(name)"}, []
        while True:
            answer = await self._call(_Request("list", "GET", self._objects, query))
            page = _document(answer, "storage#objects")
            found += [each["name"] for each in page.get("items", [])]
            if not page.get("nextPageToken"):
                return found
            query = query | {"pageToken": page["nextPageToken"]}

    async def delete(self, key: str) -> None:
        await self._unless_missing(_Request("delete", "DELETE", self._path_of(key), {}), key)

    @property
    def _objects(self) -> str:
        return f"/storage/v1/b/{quote(self.name, safe='')}/o"

    def _path_of(self, key: str) -> str:
        return f"{self._objects}/{quote(key, safe='')}"

    async def _unless_missing(self, request: _Request, key: str) -> bytes | None:
        try:
            return await self._call(request)
        except Refusal as refused:
            # A missing bucket and a proxy answer 404 too, but then the listing fails.
            if refused.status == 404 and key not in await self.keys(key):
                return None
            raise

    async def _call(self, request: _Request) -> bytes:
        async def call() -> bytes:
            status, body, token = await self.api.send(request)
            if status in (200, 204):
                return body
            if status == 404 and request.method in ("insert", "list") and _said(body):
                raise MissingBucket("Cloud Storage", self.name)
            with never_quoting(token):
                raise Refusal(*self._diagnose(request.method, status, _said(body)), status)

        return await measured("gcp", f"storage.objects.{request.method}", call())

    def _diagnose(self, method: str, status: int, said: str) -> tuple[CloudFailure, str]:
        email = self.api.key.client_email
        if status in (408, 429) or status >= 500:
            return CloudFailure.TRANSIENT, f"Cloud Storage is busy or unavailable (HTTP {status})"
        # A download's errors are plain text.
        if status == 403 and (method == "get" or "storage.objects." in said):
            return CloudFailure.PERMISSION, (
                f"{email} lacks the permission storage.objects.{_PERMISSIONS.get(method, method)} "
                f"on the bucket {self.name}; run `gcloud storage buckets add-iam-policy-binding "
                f"gs://{self.name} --member serviceAccount:{email} --role roles/storage.objectUser`"
            )
        if not said:
            return CloudFailure.TRANSIENT, _SOMETHING_ELSE
        failure = CloudFailure.PERMISSION if status == 403 else CloudFailure.INVALID
        return failure, f"Cloud Storage refused objects.{method} in {self.name}: {quotable(said)}"


def _parsed(body: bytes) -> Document:
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _document(body: bytes, kind: str) -> Document:
    """A proxy's welcome page must not pass for a stored object or an empty list."""
    if (found := _parsed(body)).get("kind") != kind:
        raise CloudError(CloudFailure.TRANSIENT, _SOMETHING_ELSE)
    return found


def _said(body: bytes) -> str:
    error = _parsed(body).get("error")
    return str(error.get("message", "")) if isinstance(error, dict) else ""
