"""Agents with a valid token, whose frames and whose cluster's answers are damaged."""

import asyncio
import itertools
import json
import random
from contextlib import suppress

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from adapters.agent_program import tunnel
from adapters.agent_program.pipes import CHUNK
from adapters.agent_program.tunnel import HEADER, Frame
from entities.mirror.mirrored import SOURCES
from tests.support import seeding
from tests.support.api.operations import DELETE_CLUSTER, create_cluster
from tests.support.components import agents
from tests.system.chaos.generated import odd_values
from tests.system.chaos.generated.tally import a_few_at_once

_IDLE_SECONDS = 1
_BYTES = (b"\0", b"\xff", b"\r\n", b"\r\n\r\n", b"-1", b"9" * 30, b"Transfer-Encoding: chunked\r\n")
_OBJECTS = {each["kind"]: each for each in seeding.one_of_each_kind("a")}
_OBJECTS["Ingress"] = seeding.ingress("a", "a", host="a.invalid")
_BY_PATH = {source.path: _OBJECTS[source.kind] for _, source in SOURCES if source.kind in _OBJECTS}
_STATUS = {
    "phase": "Running",
    "capacity": {"cpu": "2", "storage": "1Gi"},
    "conditions": [
        {"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}
    ],
}
_OTHER = {"metadata": {"name": "a", "namespace": "a"}}


async def send_tunnel_frames(sealed, chance, tally, count):
    """Only damaged frames count. One is deep if the server had a request waiting for it."""
    api = await sealed.server.api.new_account()
    url = f"ws://127.0.0.1:{sealed.server.port}{tunnel.PATH}"

    async def play(number, own):
        # A new cluster each time, because one that has failed is left alone for a while.
        name = f"agent-{number}"
        await create_cluster(api, name)
        await _session(url, await agents.token_of(api, name), f"uid-{number}", own, tally)
        await agents.state_when(api, name, bool)
        await api.call(DELETE_CLUSTER, name=name)

    numbers = itertools.takewhile(
        lambda _: tally.sent < count and not tally.faults, itertools.count()
    )
    await a_few_at_once(play(each, random.Random(chance.random())) for each in numbers)


async def _session(url, token, uid, chance, tally):
    headers = {
        "Authorization": f"Bearer {token}",
        tunnel.VERSION_HEADER: "1",
        tunnel.CLUSTER_HEADER: uid,
    }
    if is_stranger := chance.random() < 0.15:
        name = chance.choice(list(headers))
        headers[name] = odd_values.edited(chance, headers[name], ("é", ".", " ", "a" * 200, "$"))
    options = {"subprotocols": [tunnel.PROTOCOL], "proxy": None, "open_timeout": None}
    sent = []
    try:
        async with (
            tally.patience(sent),
            connect(url, additional_headers=headers, **options) as link,
        ):
            with suppress(ConnectionClosed):
                if not is_stranger:
                    await _answer_requests(link, uid, chance, tally, sent)
                await link.send(b"?")
            await link.wait_closed()
            if link.close_code in (1006, 1011):
                tally.fault(f"closed with {link.close_code}", sent)
    except InvalidStatus as refusal:
        tally.note(str(status := refusal.response.status_code), is_deep=False)
        if status >= 500:
            tally.fault(f"HTTP {status}", headers)


async def _answer_requests(link, uid, chance, tally, sent):
    idle = None
    while True:
        try:
            async with asyncio.timeout(idle):
                frame = await link.recv()
        except TimeoutError:
            return
        kind, stream = HEADER.unpack_from(frame)
        if kind == Frame.OPEN:
            idle, target = _IDLE_SECONDS, frame[HEADER.size :].split()[1].decode()
            damage, frames = _reply(chance, stream, target, uid)
            if damage:
                tally.note(damage, is_deep=damage == "object")
                sent.append(frames[0][:500])
            for each in frames:
                await link.send(each)


def _reply(chance, stream, target, uid):
    path, document = target.partition("?")[0], _document(target, uid)
    # Few of the first two answers are damaged, since no list is asked for without them.
    is_probe = path in ("/version", "/api/v1/namespaces/kube-system")
    weights = (60, 1, 1, 1) if is_probe else (1, 14, 1, 2)
    (damage,) = chance.choices((None, "object", "HTTP", "frame"), weights)
    if damage == "object" and "kube-system" not in path:
        document = odd_values.damaged(chance, document)
    body = json.dumps(document).encode() + b"\n"
    answer = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    if damage == "HTTP":
        answer = odd_values.edited(chance, answer[:40], _BYTES) + answer[40:]
    pieces = [answer[at : at + CHUNK] for at in range(0, len(answer), CHUNK)]
    frames = [HEADER.pack(Frame.DATA, stream) + each for each in pieces]
    if damage == "frame":
        frames = _odd_frames(chance, stream) + frames
    return damage, [*frames, HEADER.pack(Frame.CLOSE, stream)]


def _document(target, uid):
    path = target.partition("?")[0]
    if path == "/version":
        return {"gitVersion": "v1.34.1"}
    if path.endswith("/kube-system"):
        return {"metadata": {"name": "kube-system", "uid": uid}}
    found = _BY_PATH.get(path, _OTHER)
    facts = {"uid": "u", "resourceVersion": "2", "creationTimestamp": "2020-01-01T00:00:00Z"}
    metadata = found["metadata"] | facts | {"labels": {"a.b/c": "d"}, "generation": 1}
    found = found | {"metadata": metadata, "status": _STATUS}
    if "watch=" in target:
        return {"type": "MODIFIED", "object": found}
    return {"metadata": {"resourceVersion": "1"}, "items": [found]}


def _odd_frames(chance, stream):
    kind = chance.choice((*Frame, *Frame, 5, 255))
    number = chance.choice((stream, stream, stream, 0, stream + 1, 2**32 - 1))
    payload = chance.choice((b"", b"\0" * 4, b"\xff" * 4, chance.randbytes(9), b"a" * CHUNK))
    frame = HEADER.pack(kind, number) + payload
    return chance.choice(([frame], [frame], [frame] * 6, [frame[:3]], [frame + b"a"], ["text"]))
