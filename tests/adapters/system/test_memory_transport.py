import asyncio

import pytest

from adapters.system.memory_transport import connect_in_memory

MUCH = bytes(2**20)


def streams_to(peer):
    reader, ends = asyncio.StreamReader(), []
    connect_in_memory(asyncio.StreamReaderProtocol(reader, lambda *own: ends.extend(own)), peer)
    return ends


@pytest.fixture(params=[1, -1], ids=["there", "back"])
async def ends(request):
    far = []
    near = streams_to(
        asyncio.StreamReaderProtocol(asyncio.StreamReader(), lambda *own: far.extend(own))
    )
    yield (near, far)[:: request.param]
    near[1].close()


async def waiting_to_write(writer):
    writer.write(MUCH)
    drained = asyncio.ensure_future(writer.drain())
    await asyncio.wait([drained], timeout=0.01)
    assert not drained.done()
    return drained


async def test_a_writer_waits_for_its_reader_who_gets_all_that_came_before_the_end(ends):
    (_, writer), (reader, _) = ends
    drained = await waiting_to_write(writer)
    assert await reader.readexactly(len(MUCH)) == MUCH
    await drained

    writer.write(b"last")
    writer.close()
    writer.write(b"too late")
    assert await reader.read() == b"last"


async def test_a_reader_that_leaves_ends_the_writers_wait(ends):
    (reader, writer), (_, other) = ends
    drained = await waiting_to_write(writer)

    other.close()

    await drained
    assert writer.is_closing()
    assert await reader.read() == b""
