from pathlib import Path

import pytest
from graphql import build_schema, parse, validate

from resolvers import registry
from tests.support.components.control_plane import ControlPlane
from tests.support.waiting import eventually

STARTERS = sorted((Path(__file__).parents[3] / "web/src/graphiql/starters").glob("*.graphql"))


def test_the_starters_cover_the_first_steps_and_fit_the_schema():
    names = [each.stem.partition("-")[2] for each in STARTERS]
    assert names == ["list", "search", "attach", "install", "wait", "subscribe"]
    schema = build_schema(str(registry.build_schema()), assume_valid=True)
    for starter in STARTERS:
        assert validate(schema, parse(starter.read_text())) == [], starter.name


@pytest.fixture
async def cluster(tmp_path):
    """Of its own, because the starters install under fixed names."""
    async with ControlPlane(tmp_path) as plane:
        yield plane


@pytest.mark.slow
async def test_the_starters_work_in_order_on_a_real_cluster(cluster, live_api):
    text = {each.stem.partition("-")[2]: each.read_text() for each in STARTERS}
    placeholder = "PASTE THE KUBECONFIG HERE"
    assert placeholder in text["attach"]
    await live_api.call(text["attach"].replace(placeholder, f"\n{cluster.kubeconfig}"))
    await live_api.call(text["install"])

    async def is_installed():
        waited = await live_api.one(text["wait"])
        assert waited["outcome"] == "REACHED", waited
        return True

    await eventually(is_installed, 200)
    assert (await live_api.call(text["list"]))["attached"]["totalCount"] == 1
    await eventually(lambda: live_api.nodes(text["search"]))
