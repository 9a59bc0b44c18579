import asyncio
import http.client
import socket
import ssl

import uvloop
from starlette.responses import Response

from app.http.server import HttpServer
from app.server import tls
from tests.support.pki import Authority

BODY = b"x" * 8_000_000


def test_a_stop_under_tls_delivers_a_long_answer_and_waits_for_no_idle_client(tmp_path, caplog):
    authority = Authority()
    context = tls.server_context(*authority.server("127.0.0.1").write(tmp_path, "serving"))
    trust = ssl.create_default_context(cadata=authority.pem)

    def ask(port):
        connection = http.client.HTTPSConnection("127.0.0.1", port, context=trust, timeout=60)
        connection.request("GET", "/")
        return connection, connection.getresponse()

    async def exchange():
        server = HttpServer(Response(BODY), context, 1024, asyncio.Event())
        listener = socket.create_server(("127.0.0.1", 0))
        port = listener.getsockname()[1]
        serving = asyncio.create_task(server.serve([listener]))
        idle, first = await asyncio.to_thread(ask, port)
        await asyncio.to_thread(first.read)
        slow, unread = await asyncio.to_thread(ask, port)
        server.should_exit = True
        while len(server.server_state.connections) == 2:
            await asyncio.sleep(0.01)
        assert await asyncio.to_thread(unread.read) == BODY
        await serving
        assert not server.server_state.connections
        idle.close()
        slow.close()

    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        runner.run(exchange())
    assert "graceful shutdown exceeded" not in caplog.text
