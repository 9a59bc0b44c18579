import pytest

from entities.clouds.moving import moved_sites
from entities.clouds.site import Place, Site, site_at, site_name
from entities.errors import Conflict
from entities.records.record import SYSTEM, Metadata


def place(secret):
    return Place(provider="aws", region="eu-west-1", secret_name=secret)


def site(secret, shares=None, **fields):
    usual = {"account_name": "team", "display_name": secret, "created_by": SYSTEM}
    usual |= {"cluster_name": "shop", "cluster_id": "1", "cidr": "10.0.0.0/16", "endpoint": "none"}
    return Site(
        **usual | {"cloud_account": "111", "zones": [secret]} | fields,
        metadata=Metadata(name=site_name(place(secret))),
        place=place(secret),
        shares=shares and place(shares),
    )


@pytest.mark.parametrize("is_still_used", [False, True])
@pytest.mark.parametrize(("old", "new"), ["ab", "ad", "ba", "bc", "bd"])
def test_every_place_keeps_the_one_network(old, new, is_still_used):
    sites = [keeper := site("a"), site("b", "a"), site("c", "a")]
    after = moved_sites(sites, place(old), new, is_still_used=is_still_used)

    left = {*"abc", new} - (set() if is_still_used else {old})
    assert sorted(it.metadata.name for it in after) == [site_name(place(s)) for s in sorted(left)]
    assert {site_at(after, place(secret)).id for secret in left} == {keeper.id}
    assert [each.id for each in after if not each.shares] == [keeper.id]
    assert old in next(each for each in after if each.place == place(new)).zones


@pytest.mark.parametrize(
    "fields", [{"marked_for_deletion": True}, {"cloud_account": None}, {"cloud_account": "222"}]
)
def test_a_site_that_may_have_another_network_is_not_merged(fields):
    with pytest.raises(Conflict, match="provider secret 'b'"):
        moved_sites([site("a"), site("b", **fields)], place("a"), "b", is_still_used=False)
