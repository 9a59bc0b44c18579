"""Each input goes through plain `helm` and through fleetgraph, and leaves the same objects."""

import inspect

import pytest

from tests.support.api.operations import attach
from tests.support.api.releases import CLUSTER
from tests.support.helm_cases import all_cases
from tests.support.helm_pair import HelmPair

pytestmark = pytest.mark.slow

CASES = [
    pytest.param(case, id=name, marks=getattr(case, "pytestmark", ()))
    for name, case in all_cases().items()
]


@pytest.fixture
async def pair(live_api, control_plane, chart_repo, tmp_path):
    await attach(live_api, CLUSTER, control_plane.kubeconfig)
    return HelmPair(live_api, control_plane, chart_repo, tmp_path)


@pytest.fixture
def arguments(case, request):
    """Not async, because a fixture cannot be asked for while the event loop runs."""
    return {name: request.getfixturevalue(name) for name in inspect.signature(case).parameters}


@pytest.mark.parametrize("case", CASES)
async def test_the_objects_are_those_of_plain_helm(case, pair, arguments):
    await case(**arguments)

    await pair.assert_same()


async def test_the_comparison_sees_a_changed_and_a_missing_object(pair):
    pair.publish()
    await pair.install(values={"turn": 1})
    await pair.assert_same()

    for change in (["patch", '--patch={"data": {"turn": "2"}}'], ["delete"]):
        await pair.by_hand.kubectl(*change, "configmap/note")
        with pytest.raises(AssertionError):
            await pair.assert_same()
