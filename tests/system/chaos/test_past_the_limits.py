"""Input past a limit is refused for that reason, within a second, by a server with capped memory.

The short size goes just past each limit. The full size also goes far past it, and is timed.
"""

import re
import resource
from functools import partial

import pytest

from tests.support.api import releases
from tests.support.api.operations import attach, create_cluster
from tests.support.api.sample_records import NAME
from tests.support.components.canned_http import Answer, serving
from tests.system.chaos.generated.sealed import logged_errors
from tests.system.chaos.oversized.calls import CALLS
from tests.system.chaos.oversized.capped import MEMORY_CAP, MIB, capped_server, measured
from tests.system.chaos.oversized.charts import CHARTS
from tests.system.chaos.oversized.transport import TRANSPORT

pytestmark = pytest.mark.slow

SECONDS = 1
_TRIES = 3
"""One must be in time, since other experiments share the machine."""
_LONGEST_ANSWER = MIB


@pytest.fixture(scope="module")
async def capped(tmp_path_factory, mongod_path):
    async with capped_server(tmp_path_factory.mktemp("capped"), mongod_path) as server:
        await create_cluster(server.api, NAME)
        yield server


@pytest.fixture
def refuse_each(capped, at_full_size, figure):
    async def cost_of(exchange, says):
        for _ in range(_TRIES if at_full_size else 1):
            answer, cost = await measured(capped, exchange)
            assert re.search(says, answer, re.DOTALL), f"answered {answer[:300]!r}"
            assert len(answer) < _LONGEST_ANSWER, f"answered with {len(answer)} characters"
            if cost.is_within(SECONDS) or cost.cpu_seconds > 2 * SECONDS:
                break
        return cost

    async def run(limits, exchange_for=lambda built: partial(built, capped.api)):
        costs, faults = {}, []
        for name, limit in limits.items():
            for size in filter(None, (limit.just_past, at_full_size and limit.far_past)):
                case = f"{name} of {size:,}"
                try:
                    costs[case] = await cost_of(exchange_for(limit.build(size)), limit.says)
                except AssertionError as error:
                    faults.append(f"{case}: {str(error).splitlines()[0]}")
        slowest = sorted(costs, key=lambda case: -costs[case].cpu_seconds)
        figure("inputs refused", len(costs))
        figure("slowest", "; ".join(f"{case} in {costs[case]}" for case in slowest[:3]))
        peak = max((each.peak_bytes for each in costs.values()), default=0)
        figure("peak resident memory", f"{peak // MIB} MiB, capped at {MEMORY_CAP // MIB}")
        if at_full_size:
            faults += [f"{c}: {cost}" for c, cost in costs.items() if not cost.is_within(SECONDS)]
        assert not faults, "\n".join(faults)
        assert not logged_errors(capped.output.splitlines())
        assert resource.prlimit(capped.process.pid, resource.RLIMIT_DATA)[0] == MEMORY_CAP
        assert await capped.api.one("{ infra_me { role } }")

    return run


async def refusal(request):
    response = await request()
    errors = response.json().get("errors", ())
    codes = {each["extensions"]["code"] for each in errors}
    assert codes in ({"BAD_INPUT"}, {"LIMIT_EXCEEDED"}), f"answered {response.text[:300]!r}"
    return response.text


async def test_calls_past_a_limit_are_refused(capped, refuse_each):
    headers = capped.api.headers | {"Content-Type": "application/json"}
    post = partial(capped.api.http.post, "/graphql", headers=headers)
    await refuse_each(CALLS, lambda body: partial(refusal, partial(post, content=body)))


async def test_heads_messages_and_frames_past_a_limit_are_refused(refuse_each):
    await refuse_each(TRANSPORT)


@pytest.mark.full
async def test_charts_past_a_limit_are_refused(capped, refuse_each, other_control_plane):
    """A preview fetches the chart as an install does, and answers with the outcome."""
    await attach(capped.api, releases.CLUSTER, other_control_plane.kubeconfig)
    published = {}

    def respond(request):
        found = (each for end, each in published.items() if request.target.endswith(end))
        return next(found, Answer(404))

    def preview(url, answers):
        published.clear()
        published.update(answers)
        url = url if "index.yaml" in answers else url.replace("http", "oci")
        plain = url.startswith("oci")
        release = releases.release_input("web", chartRepoURL=url, chartName="app", plainHttp=plain)
        post = partial(capped.api.post, releases.DIFF, cluster=releases.CLUSTER, release=release)
        return partial(refusal, post)

    with serving(respond) as url:
        await refuse_each(CHARTS, partial(preview, url))
