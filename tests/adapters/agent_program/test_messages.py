import pytest

from adapters.agent_program.messages import RequestHead


def test_a_request_goes_on_with_the_next_hops_host_and_token_only():
    head = RequestHead.parse(
        b"GET /api?watch=true HTTP/1.1\r\nHost: elsewhere.test\r\nAuthorization: Bearer old\r\n"
        b"Connection: keep-alive\r\nAccept: */*\r\n\r\n"
    )
    assert head.token == "old"
    assert head.onward("10.96.0.1:443", "new") == (
        b"GET /api?watch=true HTTP/1.1\r\naccept: */*\r\nhost: 10.96.0.1:443\r\n"
        b"authorization: Bearer new\r\nconnection: close\r\n\r\n"
    )


@pytest.mark.parametrize(
    "head",
    [
        b"",
        b"CONNECT elsewhere.test:443 HTTP/1.1",
        b"GET https://elsewhere.test/ HTTP/1.1",
        b"GET / HTTP/1.1\nHost: elsewhere.test",
        b"GET / HTTP/1.1\r\nAccept: a\nHost: elsewhere.test",
        b"GET / HTTP/1.1\r\n folded: line",
        b"GET / HTTP/1.1\r\n\r\nGET / HTTP/1.1",
    ],
)
def test_anything_but_one_request_for_a_path_is_refused(head):
    with pytest.raises(ValueError, match="for a path"):
        RequestHead.parse(head + b"\r\n\r\n")


@pytest.mark.parametrize(
    "headers",
    [
        b"Upgrade: h2c",
        b"Upgrade: websocket\r\nUpgrade: h2c",
        b"Upgrade: websocket\r\nContent-Length: 5",
        b"Upgrade: websocket\r\nTransfer-Encoding: chunked",
    ],
)
def test_an_upgrade_to_another_protocol_or_with_a_body_goes_on_as_a_plain_request(headers):
    onward = RequestHead.parse(b"GET / HTTP/1.1\r\n" + headers + b"\r\n\r\n").onward()

    assert b"upgrade" not in onward.lower()
    assert onward.endswith(b"connection: close\r\n\r\n")
