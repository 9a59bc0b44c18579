import json

import pytest

from entities.releases.release import RELEASES
from tests.support.api import manifests as m

pytestmark = pytest.mark.slow

PROD, EDGE = m.attached(), m.attached("edge")


@pytest.fixture
def send(cli):
    return lambda command, records, *flags: cli(
        command, "-f", "-", *flags, stdin=json.dumps(records)
    )


async def test_diff_shows_a_revert_in_a_set_and_names_what_stays_without_one(send):
    await send("apply", [PROD | {"displayName": "Shop"}], "--set", "shop")

    in_set = await send("diff", [PROD], "--set", "shop")
    without = await send("diff", [PROD])

    assert (in_set.code, in_set.lines[1]) == (4, '    ~ displayName: "Shop" -> "prod"')
    assert (without.code, without.out) == (0, "")
    assert "displayName stays as an earlier apply set it. To remove it" in without.err


async def test_a_cluster_is_pruned_once_its_releases_are_gone(send, api, backend):
    flags = ("--set", "shop", "--prune", "--prune-clusters", "--max-prune", "2")
    await send("apply", [PROD, EDGE, m.release(cluster="edge")], "--set", "shop")

    shown = await send("diff", [PROD], *flags)
    unfinished = await send("apply", [PROD], *flags, "--timeout", "0")
    await backend.store.records(RELEASES, api.account).delete({})
    finished = await send("apply", [PROD], *flags, "--wait", "--timeout", "0")

    assert shown.code == 4
    assert shown.lines == [
        "- helmrelease/web in edge",
        "- byokcluster/edge, after the release 'web'",
    ]
    assert (unfinished.code, unfinished.lines[-1]) == (3, "helmrelease/web in edge deleting")
    assert "byokcluster/edge can be deleted only after" in unfinished.err
    assert finished.lines[1] == "byokcluster/edge deleting"
    assert (await send("diff", [PROD], *flags)).code == 0


@pytest.mark.parametrize("flags", [["--prune"], ["--set", "a", "--prune-clusters"], ["--set", ""]])
async def test_flags_that_make_no_sense_change_nothing(send, flags):
    assert (await send("apply", [PROD], *flags)).code in (1, 2)
    assert (await send("diff", [PROD])).code == 4
