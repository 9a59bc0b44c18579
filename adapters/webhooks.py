"""Posting to a webhook's receiver, under the egress policy.

Its URL is a secret and its answer may be anything, so an error quotes neither.
"""

import asyncio
import os
import ssl
from collections.abc import Mapping

import aiohttp
from yarl import URL

from adapters.charts.failures import NETWORK_ERRORS
from adapters.charts.proxies import check_target, proxy_for
from adapters.charts.tls import tls_context
from adapters.guarded_http import egress_refusal, guarded_session
from entities.charts.chart import ChartError
from entities.egress import EgressPolicy
from entities.timing import TIMING
from entities.webhooks.retries import Attempt

_HEADERS = {"User-Agent": "fleetgraph", "Content-Type": "application/json"}


async def post(policy: EgressPolicy, url: str, headers: Mapping[str, str], body: bytes) -> Attempt:
    try:
        async with asyncio.timeout(TIMING.webhook_timeout):
            return await _post(policy, URL(url, encoded=True), {**_HEADERS, **headers}, body)
    except ChartError as error:
        return Attempt(error=f"It was not sent: {error}.")
    except NETWORK_ERRORS as error:
        return Attempt(error=_explained(error))


async def _post(policy: EgressPolicy, url: URL, headers: Mapping[str, str], body: bytes) -> Attempt:
    if proxy := proxy_for(url):
        await check_target(url, policy)
    tls = tls_context(None, None, True)
    async with (
        # The operator's proxy is exempt from the policy.
        aiohttp.ClientSession() if proxy else guarded_session(policy) as session,
        session.post(
            url, data=body, headers=headers, proxy=proxy, ssl=tls, allow_redirects=False
        ) as response,
    ):
        status, wait = response.status, response.headers.get("Retry-After", "")
    if 200 <= status < 300:
        return Attempt(status)
    advice = " Redirects are not followed, so give the final URL." if 300 <= status < 400 else ""
    seconds = float(wait) if wait.isdecimal() else 0
    return Attempt(status, f"The receiver answered HTTP {status}.{advice}", seconds)


def _explained(error: Exception) -> str:
    if refusal := egress_refusal(error):
        return f"It was not sent: {refusal}."
    if isinstance(error, TimeoutError):
        return f"The receiver did not answer within {TIMING.webhook_timeout:g} s."
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"The server's proxy answered HTTP {error.status}."
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return "The server's proxy cannot be reached."
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "The URL's host name does not resolve."
    if isinstance(error, ssl.CertificateError):
        return (
            "The receiver's certificate has expired, is for another host, or comes from an "
            "authority that the server does not trust."
        )
    if isinstance(error, ssl.SSLError):
        return "TLS with the receiver failed. Check the URL's scheme and port."
    if isinstance(error, aiohttp.ClientConnectorError):
        reason = os.strerror(error.errno) if error.errno else "no connection"
        return f"The receiver cannot be reached: {reason}."
    if isinstance(error, ValueError):
        return "The URL cannot be requested. Check its host and its login."
    return "The receiver closed the connection, or did not answer in HTTP."
