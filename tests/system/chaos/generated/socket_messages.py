"""Damaged messages of `graphql-transport-ws`, and subscriptions with odd arguments."""

import json
import random

from websockets.exceptions import ConnectionClosed

from app.http.sockets.protocol import CloseCode
from tests.support.components.sockets import opened
from tests.system.chaos.generated import mutated_calls, odd_values
from tests.system.chaos.generated.sample_account import root_fields, sample_account
from tests.system.chaos.generated.tally import a_few_at_once

_CRASHES = (None, 1011, CloseCode.INTERNAL)


async def send_socket_messages(sealed, chance, tally, count):
    url = f"ws://127.0.0.1:{sealed.server.port}/graphql"
    async with sample_account(sealed, tally) as sample:
        await _follow_a_log(url, tally, chance, sample)
        await a_few_at_once(
            _converse(url, tally, *_messages(random.Random(chance.random()), sample))
            for _ in range(count)
        )


async def _follow_a_log(url, tally, chance, sample):
    """Its first answer depends on the cluster, so `_converse` may end before it comes."""
    field = "infra_podLogs"
    query, variables = mutated_calls.call(chance, sample, field, 0)
    messages = _opening(sample, query, variables)
    async with tally.patience(messages), opened(url) as client:
        for each in messages:
            await client.websocket.send(json.dumps(each))
        while not (answer := _answer_in(json.loads(await client.websocket.recv()))):
            pass
        assert "cannot be reached" in answer["errors"][0]["message"], answer
        # The protocol's `error` has no `data`, although this one comes from past validation.
        tally.judge(field, answer | {"data": None}, messages)


def _opening(sample, query, variables):
    return [
        {"type": "connection_init", "payload": sample.admin.headers},
        {"type": "subscribe", "id": "1", "payload": {"query": query, "variables": variables}},
    ]


def _answer_in(message):
    if message["type"] == "error":
        return {"errors": message["payload"]}
    return message["payload"] if message["type"] == "next" else None


def _messages(chance, sample):
    field = chance.choice([*root_fields("subscription"), "infra_listPods"])
    query, variables = mutated_calls.call(chance, sample, field, chance.choice((0, 1, 1)))
    messages = _opening(sample, query, variables)
    if chance.random() < 0.2:
        messages.insert(
            chance.randint(0, 2), chance.choice([*messages, {"type": "complete", "id": "2"}])
        )
    at, roll = chance.randrange(len(messages)), chance.random()
    if roll < 0.4:
        messages[at] = odd_values.damaged(chance, messages[at])
    frames = [json.dumps(each) for each in messages]
    if roll > 0.9:
        frames[at] = odd_values.edited(chance, frames[at]).encode(errors="surrogatepass")
    return field, frames


async def _converse(url, tally, field, frames):
    """A last query shows that the socket still answers, where it was not closed."""
    last = {
        "type": "subscribe",
        "id": "last",
        "payload": {"query": "{ infra_getQuotas { nodes { used } } }"},
    }
    async with tally.patience(frames), opened(url, max_size=None) as client:
        answer = None
        try:
            for frame in (*frames, json.dumps(last)):
                await client.websocket.send(frame)
        except ConnectionClosed:
            pass
        try:
            while (message := json.loads(await client.websocket.recv())).get("id") != "last":
                answer = answer or _answer_in(message)
        except ConnectionClosed as closed:
            code = closed.rcvd and closed.rcvd.code
            if code in _CRASHES:
                tally.fault(f"closed with {code}", frames)
            tally.note(f"closed with {code}", is_deep=False)
        else:
            if answer:
                tally.judge(field, answer, frames)
            else:
                tally.note("no event yet", is_deep=False)
