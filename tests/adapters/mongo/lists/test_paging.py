import random
from datetime import UTC, datetime, timedelta

import pytest

from entities.access.accounts import Role
from entities.access.rules import Caller
from entities.base import value_at
from entities.clouds.provider_secret import PROVIDER_SECRETS, CloudProviderSecret
from entities.records.paging import CursorPaginationIn
from entities.records.record import SYSTEM, Metadata
from services.records import listing
from services.records.listing import ListRequest

ORDERS = ["_id", "creationTime", "updateTime", "metadata.name", "displayName"]
DISPLAY_NAMES = ["", "a", "A", "a ", "é", "é", "$gt", "日本", "😀", "￮", "10", "9"]


def some_record(chance, account):
    def moment():
        return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(milliseconds=chance.randrange(4))

    return CloudProviderSecret(
        id=f"{chance.getrandbits(96):024x}{account}",
        account_name=account,
        display_name=chance.choice(DISPLAY_NAMES),
        created_by=SYSTEM,
        creation_time=moment(),
        update_time=moment(),
        metadata=Metadata(name=f"n{chance.getrandbits(40):x}"),
        cloud_provider_name="aws",
    )


def in_order(records, order, direction):
    def key(record):
        return value_at(record.document() | {"_id": record.id}, order), record.id

    return [each.id for each in sorted(records, key=key, reverse=direction == "DESC")]


async def page(store, account, **pagination):
    request = ListRequest(pagination=CursorPaginationIn(**pagination), count=True)
    caller = Caller(SYSTEM, account, Role.VIEWER)
    return await listing.page(store, caller, PROVIDER_SECRETS, request)


def ids(found):
    return [edge["node"]["id"] for edge in found["edges"]]


async def walk(store, account, chance, forward, between_pages=None, **order):
    pages, cursor = [], None
    while True:
        size = chance.randint(1, 7)
        step = {"first": size, "after": cursor} if forward else {"last": size, "before": cursor}
        pages.append(found := await page(store, account, **order, **step))
        info = found["pageInfo"]
        if not info["hasNextPage" if forward else "hasPreviousPage"]:
            return pages if forward else pages[::-1]
        assert len(found["edges"]) == size
        cursor = info["endCursor" if forward else "startCursor"]
        if between_pages:
            await between_pages(ids(found)[-1 if forward else 0])


def every_walk():
    return [(o, d, forward) for o in ORDERS for d in ("ASC", "DESC") for forward in (True, False)]


@pytest.mark.parametrize("seed", range(5))
async def test_paging_returns_each_record_once_in_every_order_and_direction(store, account, seed):
    chance = random.Random(f"{seed}")
    records = [some_record(chance, account) for _ in range([0, 1, 7, 18, 30][seed])]
    await store.records(PROVIDER_SECRETS, account).replace(records)

    for order, direction, forward in every_walk():
        pages = await walk(
            store, account, chance, forward, order_by=order, sort_direction=direction
        )

        assert [i for each in pages for i in ids(each)] == in_order(records, order, direction)
        assert {each["totalCount"] for each in pages} == {len(records)}
        inner_edges = [True] * (len(pages) - 1)
        assert [each["pageInfo"]["hasPreviousPage"] for each in pages] == [False, *inner_edges]
        assert [each["pageInfo"]["hasNextPage"] for each in pages] == [*inner_edges, False]


@pytest.mark.parametrize(("order", "direction", "forward"), every_walk())
async def test_inserts_and_deletes_never_repeat_or_skip_another_record(
    store, account, order, direction, forward
):
    chance = random.Random(f"{order}{direction}{forward}")
    stored = store.records(PROVIDER_SECRETS, account)
    records = [some_record(chance, account) for _ in range(25)]
    await stored.replace(records)
    deleted = set()

    async def churn(cursors_own_record):
        victims = [cursors_own_record, chance.choice(records).id]
        deleted.update(victims)
        await stored.replace([some_record(chance, account)], removing=victims)

    pages = await walk(
        store, account, chance, forward, churn, order_by=order, sort_direction=direction
    )

    seen = [i for each in pages for i in ids(each)]
    survivors = in_order([each for each in records if each.id not in deleted], order, direction)
    assert deleted
    assert len(seen) == len(set(seen))
    assert [i for i in seen if i in survivors] == survivors


async def test_two_cursors_bound_a_stretch_as_relay_describes(store, account):
    chance = random.Random("between")
    records = [some_record(chance, account) for _ in range(12)]
    await store.records(PROVIDER_SECRETS, account).replace(records)

    for _ in range(40):
        order = {
            "order_by": chance.choice(ORDERS),
            "sort_direction": chance.choice(["ASC", "DESC"]),
        }
        whole = await page(store, account, **order)
        start, end, size = chance.randrange(12), chance.randrange(12), chance.randrange(5)
        order |= {"after": whole["edges"][start]["cursor"], "before": whole["edges"][end]["cursor"]}
        between = ids(whole)[start + 1 : end]

        head = await page(store, account, first=size, **order)
        tail = await page(store, account, last=size, **order)
        assert (ids(head), ids(tail)) == (between[:size], between[::-1][:size][::-1])
        for info in (head["pageInfo"], tail["pageInfo"]):
            assert (info["hasPreviousPage"], info["hasNextPage"]) == (True, True)


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
@pytest.mark.parametrize("order", ["_id", "updateTime"])
async def test_a_page_knows_what_lies_beyond_a_cursor_whose_record_is_gone(
    store, account, order, direction
):
    chance = random.Random("gone")
    stored = store.records(PROVIDER_SECRETS, account)
    await stored.replace([some_record(chance, account) for _ in range(6)])
    ordered = {"order_by": order, "sort_direction": direction}
    whole = await page(store, account, **ordered)
    at, cursors = ids(whole), [edge["cursor"] for edge in whole["edges"]]

    for gone, beyond in (([at[1], at[4]], True), ([at[0], at[5]], False)):
        await stored.replace([], removing=gone)
        for size in ({"first": 2}, {"last": 2}):
            found = await page(
                store, account, after=cursors[1], before=cursors[4], **ordered, **size
            )
            info = found["pageInfo"]
            assert ids(found) == at[2:4]
            assert (info["hasPreviousPage"], info["hasNextPage"]) == (beyond, beyond)
