import socket
from ipaddress import ip_network

import aiohttp
import pytest

from adapters.guarded_http import egress_refusal, guarded_session
from entities.egress import EgressPolicy
from tests.support.components.canned_http import Answer, canned
from tests.support.waiting import free_port

OPEN, CLOSED = EgressPolicy(allow_loopback=True), EgressPolicy()


async def refusal_of(policy, url, **options):
    async with guarded_session(policy) as session:
        with pytest.raises(aiohttp.ClientConnectorError) as raised:
            await session.get(url, **options)
    return egress_refusal(raised.value)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_a_refused_address_is_never_dialled(host):
    with canned(Answer(200)) as (url, requests):
        assert "own machine" in await refusal_of(CLOSED, url.replace("127.0.0.1", host))
    assert requests == []


async def test_a_name_with_several_refused_addresses_is_still_reported_as_refused(monkeypatch):
    async def resolve(_, host, port, family):
        return [{"host": address, "port": port} for address in ("127.0.0.1", "::1")]

    monkeypatch.setattr(aiohttp.DefaultResolver, "resolve", resolve)
    with canned(Answer(200)) as (url, requests):
        assert "own machine" in await refusal_of(CLOSED, url.replace("127.0.0.1", "localhost"))
    assert requests == []


async def test_redirects_and_proxies_are_checked_too():
    policy = EgressPolicy(allow_only=(ip_network("127.0.0.1/32"),))
    with socket.create_server(("127.0.0.2", 0)) as outside:
        refused = f"http://127.0.0.2:{outside.getsockname()[1]}"
        with canned(Answer(302, headers={"Location": refused})) as (url, _):
            assert "127.0.0.2 is outside" in await refusal_of(policy, url)
            assert "127.0.0.2 is outside" in await refusal_of(policy, url, proxy=refused)
        outside.setblocking(False)
        with pytest.raises(BlockingIOError):
            outside.accept()


async def test_an_ordinary_failure_is_not_a_refusal():
    assert await refusal_of(OPEN, f"http://127.0.0.1:{free_port()}") is None


async def test_proxy_variables_and_cookies_are_ignored(monkeypatch):
    with (
        canned(Answer(200)) as (proxy, proxied),
        canned(Answer(200, headers={"Set-Cookie": "a=b"})) as (url, requests),
    ):
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        async with guarded_session(OPEN) as session:
            for _ in range(2):
                (await session.get(url.replace("127.0.0.1", "localhost"))).close()
    assert proxied == []
    assert ["Cookie" in request.headers for request in requests] == [False, False]
