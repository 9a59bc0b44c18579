"""Calls the API, and retries transient failures."""

import itertools
import os
import random
import re
import ssl
import time
import uuid
from contextlib import suppress
from typing import Any
from urllib.request import getproxies

import httpx

from adapters.system.tls_trust import accepting_private_cas
from app.cli.client.terminal import note
from entities.errors import ApiError, BadInput, StartupError, Unavailable, Violation

Json = dict[str, Any]

RETRIES = "FLEETGRAPH_RETRIES"
_DEFAULT_RETRIES = 5
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30
TRANSIENT_STATUSES = (429, 502, 503, 504)
# A query that only mentions the word gets a key too, which the server ignores.
_MUTATION = re.compile(r"\bmutation\b")


class Outage(Unavailable):
    """The server did not answer. A retry may succeed."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ApiClient:
    def __init__(
        self,
        url: str,
        token: str,
        account: str | None,
        tls: ssl.SSLContext | None = None,
        is_local: bool = False,
    ) -> None:
        self.url, self.tls, self.is_local = url, tls, is_local
        self.retries, self.timeout_seconds = _retries(), 120.0
        self.headers = {b"Authorization": f"Bearer {token}".encode()}
        if account:
            self.headers[b"X-Account"] = account.encode()
        # Never send a local server's token through a proxy.
        self.trust_env = not (is_local or is_loopback(url))
        self.verify = tls or accepting_private_cas(
            httpx.create_ssl_context(verify=url.startswith("https:"))
        )

    def call(self, query: str, /, **variables: Any) -> Json:
        """The answer's data. Raises its first error."""
        body = self.send({"query": query, "variables": variables})
        if body.get("errors"):
            raise error_of(body["errors"][0])
        return dict(body["data"])

    def one(self, query: str, /, **variables: Any) -> Any:
        """The value of the only root field."""
        (value,) = self.call(query, **variables).values()
        return value

    def send(self, request: Json, key: str | None = None) -> Json:
        """The whole answer, errors included. Every attempt at a mutation carries the same key."""
        headers = dict(self.headers)
        if key or _MUTATION.search(request["query"]):
            headers[b"Idempotency-Key"] = (key or str(uuid.uuid4())).encode()
        for attempt in itertools.count():
            is_last = attempt >= self.retries
            try:
                body, retry_after = self._post(request, headers)
            except Outage as outage:
                if is_last:
                    raise
                reason, retry_after = str(outage), outage.retry_after
            else:
                if is_last or not _is_retryable(body):
                    break
                reason = body["errors"][0]["message"]
            backoff = _FIRST_PAUSE * 2 ** min(attempt, 10) * random.uniform(0.75, 1.25)
            seconds = min(max(backoff, retry_after), _LONGEST_PAUSE)
            note(f"{reason} Trying again in {seconds:.1f} s.")
            pause(seconds)
        return body

    def auth(self, method: str, path: str, body: Json | None = None, cookie: str = "") -> Any:
        """The answer of a route under `/auth`, none of which takes the token."""
        headers = {b"Cookie": cookie.encode()} if cookie else {}
        response = self._request(method, f"auth/{path}", body, headers)
        if refusal := _graphql_body(response):
            raise error_of(refusal["errors"][0])
        with suppress(ValueError):
            if response.is_success:
                return response.json()
        raise self._not_ours(response)

    def _post(self, request: Json, headers: dict[bytes, bytes]) -> tuple[Json, float]:
        response = self._request("POST", "graphql", request, headers)
        if body := _graphql_body(response):
            return body, _retry_after(response)
        raise self._not_ours(response)

    def _request(
        self, method: str, path: str, body: Json | None, headers: dict[bytes, bytes]
    ) -> httpx.Response:
        try:
            return httpx.request(
                method,
                f"{self.url}/{path}",
                json=body,
                headers=headers,
                timeout=httpx.Timeout(self.timeout_seconds, connect=min(self.timeout_seconds, 10)),
                verify=self.verify,
                trust_env=self.trust_env,
            )
        except httpx.LocalProtocolError:
            raise StartupError(
                "The token, the account or the key has characters that none has."
            ) from None
        except UnicodeEncodeError:
            raise StartupError("An argument is not valid UTF-8 text.") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise self.unreachable(error) from None
        except (ImportError, ValueError):
            # httpx rejects a bad proxy this way. Its message may hold the proxy's password.
            if not (self.trust_env and getproxies()):
                raise
            raise StartupError(
                "HTTP_PROXY, HTTPS_PROXY and ALL_PROXY must be http:// or https:// URLs. "
                "Change or unset them."
            ) from None

    def _not_ours(self, response: httpx.Response) -> Exception:
        message = f"{self.url} answered {response.status_code}, and not as fleetgraph does."
        if response.status_code in TRANSIENT_STATUSES:
            return Outage(message, _retry_after(response))
        return StartupError(f"{message} Check the URL, and any proxy before the server.")

    def unreachable(self, error: Exception) -> Exception:
        cause = str(error).rstrip(".") or type(error).__name__
        message = f"Cannot reach fleetgraph at {self.url}: {cause}."
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            return StartupError(
                f"{message} If a private CA signed its certificate, name that in "
                "FLEETGRAPH_CA_FILE, or with `fleetgraph login --ca-file`. If the server was given "
                "no certificate, use http://."
            )
        if "WRONG_VERSION_NUMBER" in cause or isinstance(error, httpx.InvalidURL):
            return StartupError(f"{message} Check the URL, and whether it is http or https.")
        return Outage(f"{message} Start it with `fleetgraph serve`, or name another with --url.")


def is_loopback(url: str) -> bool:
    return bool(re.match(r"https?://(127\.0\.0\.1|\[::1\]|localhost)(:\d+)?(/|$)", url))


def pause(seconds: float) -> None:
    time.sleep(seconds)


def violation_of(entry: Json) -> Violation:
    """One in a manifest has the path `file:line: field`."""
    place = ":".join(str(entry[key]) for key in ("file", "line") if entry.get(key))
    return Violation(": ".join(filter(None, (place, entry["path"]))), entry["message"])


def error_of(entry: Json) -> ApiError:
    details = entry.get("extensions") or {}
    if details.get("violations"):
        return BadInput(map(violation_of, details["violations"]))
    by_code = {each.code: each for each in ApiError.__subclasses__() if each is not BadInput}
    return by_code.get(details.get("code", ""), ApiError)(entry["message"])


def _retry_after(response: httpx.Response) -> float:
    asked = response.headers.get("Retry-After", "")
    return float(asked) if asked.isdecimal() else 0


def _graphql_body(response: httpx.Response) -> Json | None:
    try:
        body = response.json()
        errors = body.get("errors") or []
        is_ours = all(each["message"] and each["extensions"]["code"] for each in errors)
        return body if is_ours and (errors or isinstance(body["data"], dict)) else None
    except (ValueError, KeyError, AttributeError, TypeError):
        return None


def _is_retryable(body: Json) -> bool:
    errors = body.get("errors") or []
    return bool(errors) and all(each["extensions"].get("retryable") for each in errors)


def _retries() -> int:
    text = os.environ.get(RETRIES, "").strip() or str(_DEFAULT_RETRIES)
    if not text.isdecimal():
        raise StartupError(f"{RETRIES} must be a whole number; 0 turns retries off.")
    return int(text)
