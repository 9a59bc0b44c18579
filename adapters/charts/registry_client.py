"""Requests to an OCI registry, which says in a 401 how it wants its callers to log in."""

import json
import re
from dataclasses import dataclass
from typing import Any

from yarl import URL

from adapters.charts import limits
from adapters.charts.downloads import Answer, Downloads, linked
from adapters.charts.failures import Denied
from adapters.charts.logins import Authorization, basic, is_same_or_secured, same_origin
from entities.charts.chart import ChartError, RepoCredentials

_PARAMETER = re.compile(r'\b(\w+)=(?:"([^"]*)"|([^\s,]*))')
_NEXT_PAGE = re.compile(r'<([^<>]*)>[^<]*\brel="?next\b')


def registry_origin(url: URL, *, plain_http: bool) -> URL:
    # Docker Hub's name in references is not the host that serves them.
    authority = "registry-1.docker.io" if url.raw_authority == "docker.io" else url.raw_authority
    return URL(f"{'http' if plain_http else 'https'}://{authority}")


@dataclass(frozen=True)
class Reply:
    body: bytes
    digest: str | None
    """What the registry says the body's digest is."""
    next_page: URL | None


class RegistryClient:
    def __init__(
        self, downloads: Downloads, origin: URL, credentials: RepoCredentials | None
    ) -> None:
        self.origin = origin
        self._downloads = downloads
        self._credentials = credentials
        self._authorization: Authorization | None = None

    async def get(
        self, url: URL, what: str, *, accept: str = "*/*", limit: int = limits.REGISTRY_ANSWER_BYTES
    ) -> Reply:
        headers = {"Accept": accept}
        async with self._downloads.get(url, what, self._authorization, headers) as answer:
            # A redirect target must not choose where the password is sent.
            if answer.response.status != 401 or not is_same_or_secured(answer.url, self.origin):
                return await self._reply(answer, limit)
            challenges = answer.response.headers.getall("WWW-Authenticate", [])
        self._authorization = await self._log_in(challenges)
        async with self._downloads.get(url, what, self._authorization, headers) as answer:
            return await self._reply(answer, limit)

    def json_object(self, body: bytes, what: str) -> dict[str, Any]:
        try:
            if isinstance(document := json.loads(body), dict):
                return document
        except (ValueError, RecursionError):
            pass
        raise self.malformed(what)

    def malformed(self, what: str) -> ChartError:
        return ChartError(
            f"{self.origin.host_port_subcomponent} did not answer like an OCI registry when asked "
            f"for {what}; check the URL, and use https:// for a repository with an index.yaml"
        )

    async def _reply(self, answer: Answer, limit: int) -> Reply:
        if (
            answer.response.status in (401, 403)
            and self._credentials
            and self._credentials.is_confined
        ):
            # Not permanent: granting the permission would not wake the release.
            raise Denied(
                f"{answer.url.host_port_subcomponent} answered HTTP {answer.response.status} for "
                f"{answer.what}; check the path, and that the provider secret has the rights of "
                "`fleetgraph aws-template` or `fleetgraph gcp-role` there",
                permanent=False,
            )
        answer.require_success(has_credentials=self._credentials is not None)
        headers = answer.response.headers
        link = _NEXT_PAGE.search(",".join(headers.getall("Link", [])))
        return Reply(
            await answer.read(limit),
            headers.get("Docker-Content-Digest"),
            linked(answer.url, link[1]) if link else None,
        )

    async def _log_in(self, challenges: list[str]) -> Authorization | None:
        bearer = next((each for each in challenges if each.lower().startswith("bearer ")), None)
        if bearer is None:
            return basic(self.origin, self._credentials)
        what = "an access token"
        service = self._token_service(bearer)
        authorization = basic(service, self._credentials)
        async with self._downloads.get(service, what, authorization) as answer:
            granted = self.json_object(
                (await self._reply(answer, limits.REGISTRY_ANSWER_BYTES)).body, what
            )
        token = granted.get("token") or granted.get("access_token")
        if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token):
            raise self.malformed(what)
        return Authorization(self.origin, f"Bearer {token}")

    def _token_service(self, challenge: str) -> URL:
        """It may be on another host, as Docker Hub's is: the registry vouches for it."""
        told = {key.lower(): quoted or bare for key, quoted, bare in _PARAMETER.findall(challenge)}
        if not told.get("realm") or not challenge.isascii():
            raise self.malformed("a way to log in")
        realm = linked(self.origin, told["realm"])
        if self._credentials and (self.origin.scheme, realm.scheme) == ("https", "http"):
            raise ChartError(
                f"{self.origin.host_port_subcomponent} asks for the password to be sent without "
                "TLS; its owner has to give its token service an https:// URL"
            )
        if (
            self._credentials
            and self._credentials.is_confined
            and not same_origin(realm, self.origin)
        ):
            raise ChartError(
                f"{self.origin.host_port_subcomponent} asks for the cloud's login to be sent to "
                f"{realm.host_port_subcomponent}, which never gets it; check the registry's URL"
            )
        query = [("service", told["service"])] if told.get("service") else []
        return realm.extend_query(query + [("scope", s) for s in told.get("scope", "").split()])
