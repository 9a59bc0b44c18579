"""The tunnel's two ends, joined by queues."""

import asyncio
import random
from contextlib import asynccontextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.agent_program import tunnel
from adapters.agent_program.pipes import CHUNK
from adapters.agent_program.tunnel import HEADER, MAX_STREAMS, WINDOW, Frame, Tunnel, TunnelError
from adapters.system.tasks import stop


class Link:
    def __init__(self, incoming, outgoing):
        self.receive, self.send = incoming.get, outgoing.put


@asynccontextmanager
async def joined():
    there, back, accepted = asyncio.Queue(), asyncio.Queue(), asyncio.Queue()
    server = Tunnel(Link(back, there))
    agent = Tunnel(Link(there, back), lambda stream, _head: accepted.put_nowait(stream))
    running = [asyncio.ensure_future(each.run()) for each in (server, agent)]
    try:
        yield server, accepted
    finally:
        await stop(*running)


async def read_all(stream):
    data = b""
    while part := await stream.read():
        data += part
    return data


def frame(kind, payload=b"", stream=1):
    return HEADER.pack(kind, stream) + payload


async def fate_after(frames):
    """Of a server with one open stream whose agent sends these, and then a frame too short."""
    incoming = asyncio.Queue()
    for each in (*frames, b""):
        incoming.put_nowait(each)
    server = Tunnel(Link(incoming, asyncio.Queue()))
    stream = server.open(b"")
    with pytest.raises(TunnelError) as ended:
        await server.run()
    assert len(await read_all(stream)) <= WINDOW
    return str(ended.value)


async def test_a_stream_that_nobody_reads_holds_up_no_other_and_loses_nothing():
    content = random.Random(1).randbytes(5 * WINDOW)

    async def answer(stream):
        await stream.write(content)
        stream.close()

    async with joined() as (server, accepted):
        slow, quick = server.open(b""), server.open(b"")
        answers = [asyncio.ensure_future(answer(await accepted.get())) for _ in range(2)]

        assert await read_all(quick) == content
        assert not answers[0].done()
        assert await read_all(slow) == content


async def test_streams_are_limited_and_a_closed_one_frees_its_place():
    async with joined() as (server, accepted):
        streams = [server.open(b"") for _ in range(MAX_STREAMS)]
        with pytest.raises(TunnelError, match=str(MAX_STREAMS)):
            server.open(b"")

        streams[0].close()
        server.open(b"")

        far_ends = [await accepted.get() for _ in range(MAX_STREAMS + 1)]
        assert await far_ends[0].read() == b""


async def test_users_leave_places_for_the_mirror():
    async with joined() as (server, _):
        streams = [server.open(b"", for_user=True) for _ in range(tunnel.MAX_USER_STREAMS)]
        assert server.is_full_for_users
        server.open(b"")

        streams[0].close()

        assert not server.is_full_for_users


async def test_at_both_ends_the_mirror_and_the_heartbeat_pass_users_frames_that_wait():
    there, back, accepted = asyncio.Queue(), asyncio.Queue(1), asyncio.Queue()
    server = Tunnel(Link(asyncio.Queue(), there))
    agent = Tunnel(Link(there, back), lambda stream, head: accepted.put_nowait((head, stream)))
    for _ in range(8):
        server.open(b"copy", for_user=True)
    server.open(b"mirror")
    running = [asyncio.ensure_future(each.run()) for each in (server, agent)]
    try:
        (first, mirror), *copies = [await accepted.get() for _ in range(9)]
        for _, stream in copies:
            await stream.write(bytes(WINDOW))
        await mirror.write(b"event")
        agent.post(Frame.HEARTBEAT, 0)
        sent = [await back.get() for _ in range(3 + 8 * WINDOW // CHUNK)]
    finally:
        await stop(*running)

    assert first == b"mirror"
    assert all(len(each) > CHUNK for each in sent[4:])


async def test_the_end_of_a_tunnel_frees_readers_and_writers():
    async with joined() as (server, accepted):
        stream = server.open(b"")
        waiting = asyncio.gather(stream.read(), stream.write(bytes(2 * WINDOW)))
        await accepted.get()

    assert await waiting == [b"", None]
    with pytest.raises(TunnelError, match="disconnected"):
        server.open(b"")


async def test_an_end_that_hears_nothing_keeps_beating_and_then_gives_up(monkeypatch):
    monkeypatch.setattr(tunnel, "SILENCE_SECONDS", 0.05)
    sent = asyncio.Queue()

    with pytest.raises(TunnelError, match="silent"):
        await Tunnel(Link(asyncio.Queue(), sent)).run()

    assert sent.get_nowait() == frame(Frame.HEARTBEAT, stream=0)


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([frame(Frame.DATA, bytes(CHUNK))] * (WINDOW // CHUNK + 1), "more than it had credit"),
        ([frame(Frame.CREDIT, (1).to_bytes(4))], "never sent"),
        ([frame(Frame.CREDIT)], "never sent"),
        ([frame(Frame.OPEN, stream=2)], "may not"),
    ],
)
async def test_an_agent_that_breaks_a_rule_loses_its_tunnel(frames, cause):
    assert cause in await fate_after(frames)


_FRAMES = st.builds(frame, st.integers(0, 5), st.binary(max_size=5), st.integers(0, 2))


@given(st.lists(_FRAMES | st.binary(max_size=8), max_size=6))
async def test_whatever_an_agent_sends_ends_as_a_tunnel_error(frames):
    assert (await fate_after(frames)).startswith("the other end")
