"""What the agent sends to an API server that keeps its connections open, and what it passes back.

The server is scripted, since a real one cannot tell what it was never sent.
"""

import asyncio
import ssl
from dataclasses import dataclass, field

import pytest

from adapters.agent_program.api_server import ApiServer
from adapters.agent_program.messages import END
from adapters.agent_program.tunnel import Tunnel
from adapters.kubernetes.credentials import load_identity
from adapters.system.tasks import Tasks, stop
from entities.built_clusters.pki import self_signed
from tests.adapters.agent_program.test_streams import Link, read_all

OK, CHUNKED = b"HTTP/1.1 200 OK\r\n", b"transfer-encoding: chunked\r\n"
CLOSE = b"connection: close\r\n\r\n"
CHUNKS = b"2\r\nhe\r\n11000\r\n" + bytes(0x11000) + b"\r\n0\r\ntrailer: 1\r\n\r\n"
ANSWERS = {
    b"/sized": OK + b"content-length: 2\r\n\r\nhi",
    b"/chunked": b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK + CHUNKED + b"\r\n" + CHUNKS,
    b"/unchanged": b"HTTP/1.1 304 Not Modified\r\ncontent-length: 9\r\n\r\n",
    b"/empty": OK + b"content-length: 0\r\n\r\n",
    b"/watch": OK + CHUNKED + b"\r\n1\r\na\r\n",
    b"/refused": b"HTTP/1.1 403 Forbidden\r\ncontent-length: 2\r\n\r\nno",
    b"/exec": b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n\r\nearly",
    b"/garbled": b"nonsense\r\n\r\n",
}
SECOND = b"GET /sized HTTP/1.1\r\n\r\n"


@dataclass
class Scene:
    tunnel: Tunnel
    heads: list = field(default_factory=list)
    connections: list = field(default_factory=list)

    async def serve(self, reader, writer):
        self.connections.append(writer)
        try:
            while True:
                self.heads.append(head := await reader.readuntil(END))
                writer.write(ANSWERS[head.split()[1]])
                if b"/exec" in head:
                    writer.write(await reader.readexactly(len(SECOND)))
                    return
        except (EOFError, OSError):
            return
        finally:
            writer.close()

    async def ask(self, line, headers=b""):
        stream = self.tunnel.open(line + b" HTTP/1.1\r\n" + headers + b"\r\n")
        await stream.write(SECOND)
        return await read_all(stream)


@pytest.fixture
async def scene(tmp_path):
    identity, tls = self_signed("localhost"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    load_identity(tls, identity.certificate, identity.key)
    (tmp_path / "ca.crt").write_text(identity.certificate)
    (tmp_path / "token").write_text("first")
    there, back, tasks = asyncio.Queue(), asyncio.Queue(), Tasks()
    made = Scene(Tunnel(Link(back, there)))
    listener = await asyncio.start_server(made.serve, "127.0.0.1", 0, ssl=tls)
    api_server = ApiServer("localhost", listener.sockets[0].getsockname()[1], tmp_path)
    agent = Tunnel(Link(there, back), lambda *opened: tasks.start(api_server.serve(*opened)))
    tasks.start(agent.run()), tasks.start(made.tunnel.run())
    yield made
    await stop(*tasks)
    listener.close()
    for each in made.connections:
        each.close()
        await each.wait_closed()


async def test_reads_share_a_connection_and_each_gets_the_token_of_its_moment(scene, tmp_path):
    assert await scene.ask(b"GET /sized") == OK + b"content-length: 2\r\n" + CLOSE + b"hi"
    assert await scene.ask(b"GET /chunked") == OK + CHUNKED + CLOSE + CHUNKS
    (tmp_path / "token").write_text("second")
    assert (await scene.ask(b"GET /unchanged")).endswith(CLOSE)
    assert (await scene.ask(b"GET /empty")).endswith(CLOSE)

    assert len(scene.connections) == 1
    assert [head.split()[-1] for head in scene.heads] == [b"first"] * 2 + [b"second"] * 2


async def test_a_connection_that_was_closed_or_left_in_an_answer_is_not_used_again(scene):
    await scene.ask(b"GET /sized")
    scene.connections[0].transport.abort()
    watch = scene.tunnel.open(b"GET /watch HTTP/1.1\r\n\r\n")
    assert (await watch.read()).startswith(OK)

    watch.close()
    await scene.connections[1].wait_closed()

    assert (await scene.ask(b"GET /sized")).endswith(b"hi")
    assert b"cluster unreachable" in await scene.ask(b"GET /garbled")


@pytest.mark.parametrize(
    ("method", "asking"),
    [(b"GET", b"Upgrade: websocket\r\n"), (b"POST", b"Upgrade: SPDY/3.1\r\nContent-Length: 0\r\n")],
)
async def test_bytes_follow_an_upgrade_only_once_it_is_granted(scene, method, asking):
    groups = b"impersonate-group: a\r\nimpersonate-group: b\r\n"

    refused = await scene.ask(method + b" /refused", asking)
    await scene.connections[0].wait_closed()
    granted = await scene.ask(method + b" /exec", asking + groups)

    assert refused.endswith(CLOSE + b"no")
    assert granted == ANSWERS[b"/exec"] + SECOND
    _, sent = scene.heads
    assert groups in sent
    assert b"connection: Upgrade\r\nupgrade: " + asking.split()[1] in sent
