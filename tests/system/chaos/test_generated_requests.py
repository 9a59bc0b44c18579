"""Generated requests give no 500, no `INTERNAL`, no hang, and no error in the server's log."""

import json
import random

import httpx
import pytest

from tests.support.api.in_process import Api
from tests.support.components.canned_http import Answer, canned
from tests.system.chaos.generated import documents
from tests.system.chaos.generated.from_schemathesis import send_drawn_queries
from tests.system.chaos.generated.mutated_calls import send_mutated_calls
from tests.system.chaos.generated.raw_http import send_http
from tests.system.chaos.generated.sample_account import root_fields
from tests.system.chaos.generated.sealed import logged_errors, sealed_server
from tests.system.chaos.generated.socket_messages import send_socket_messages
from tests.system.chaos.generated.tally import Tally
from tests.system.chaos.generated.tunnel_frames import send_tunnel_frames

pytestmark = pytest.mark.slow

# A sender, and how many it sends at the short and at the full size: 10,000 in all.
FAMILIES = {
    "kubeconfigs": (documents.send_kubeconfigs, 40, 800),
    "manifests": (documents.send_manifests, 40, 800),
    "http": (send_http, 150, 3300),
    "websocket": (send_socket_messages, 40, 800),
    "cursors": (documents.send_cursors, 50, 1500),
    "schemathesis": (send_drawn_queries, 40, 1000),
    "calls": (send_mutated_calls, 50, 1500),
    "tunnel": (send_tunnel_frames, 15, 300),
}


@pytest.fixture(scope="module")
async def sealed(tmp_path_factory, mongod_path, at_full_size):
    directory = tmp_path_factory.mktemp("sealed")
    async with sealed_server(directory, mongod_path, with_aws=at_full_size) as it:
        yield it


@pytest.mark.parametrize("family", FAMILIES)
async def test_generated_requests_are_answered(sealed, family, at_full_size, figure):
    send, short, full = FAMILIES[family]
    tally, count = Tally(), full if at_full_size else short

    await sealed.run(send(sealed, random.Random(family), tally, count))

    figure("requests", tally.sent)
    figure("past validation", f"{tally.deep / tally.sent:.0%}")
    figure("outcomes", ", ".join(f"{n} {code}" for code, n in tally.codes.most_common()))
    faults = "\n\n".join(filter(None, [tally.report(), *set(sealed.new_errors())]))
    assert not faults, faults
    assert tally.sent >= count
    assert tally.deep >= tally.sent / 10
    if family == "calls":
        fields = root_fields("query", "mutation").keys()
        figure("root fields reached", f"{len(tally.reached)} of {len(fields)}")
        assert tally.reached == fields
    if family == "websocket":
        assert tally.reached >= root_fields("subscription").keys()


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (Answer(500, "Internal Server Error"), "a: HTTP 500"),
        (Answer(401, {"errors": [{"extensions": {"code": "UNAUTHENTICATED"}}]}), "a: HTTP 401"),
        (Answer(200, {"errors": [{"extensions": {"code": "INTERNAL"}}]}), "a: INTERNAL"),
        (None, "a hang"),
    ],
)
async def test_the_tally_notices(answer, fault):
    tally = Tally()
    with canned(answer) as (url, _):
        timeout = 60 if answer else 0.1
        async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=timeout) as http:
            await tally.post(Api(http, "a-token"), "a", "{ a }", {})
    assert list(tally.faults) == [fault]


def test_an_error_in_the_log_is_noticed():
    lines = [json.dumps({"level": level, "event": level}) for level in ("warning", "error")]
    assert logged_errors(["fleetgraph is ready.", *lines]) == ["error\n"]
