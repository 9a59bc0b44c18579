"""The example's grants, from an admin's and a guest's command line."""

import json
from pathlib import Path

import pytest

from entities.access.grants import GRANTS
from entities.base import now
from tests.support.api import operations as ops

EXAMPLE = Path(__file__).parents[4] / "examples/teams/grants.yaml"


@pytest.fixture
async def guest(cli, api):
    for name in ("dev", "prod"):
        await ops.create_cluster(api, name, labels={"env": name})
    assert (await cli("apply", "-f", EXAMPLE, "--wait")).code == 0
    return await api.with_role("guest", "shop-team")


async def test_grants_are_listed_exported_renewed_and_deleted(cli, api, backend, guest):
    ended = {"metadata.name": "on-call"}, {"expiresAt": now()}
    await backend.store.records(GRANTS, api.account).set(*ended)

    assert (await cli("diff", "-f", EXAMPLE)).code == 0
    rows = {row[0]: row[1:6] for row in (await cli("get", "grants")).rows}
    assert rows["shop-in-prod"] == ["Active", "shop-team", "member", "env=prod", "shop"]
    assert rows["on-call"] == ["Expired", "on-call", "member", "env=prod", "*"]
    exported = await cli("get", "grants", "-o", "yaml")
    assert (await cli("diff", "-f", "-", stdin=exported.out)).code == 0
    assert "env=prod" in (await cli("describe", "grant/on-call")).out

    assert "renewed until" in (await cli("grant", "renew", "on-call")).out
    assert (await cli("get", "grant", "on-call")).rows[1][1] == "Active"
    assert (await cli("delete", "-f", EXAMPLE)).code == 0
    assert (await cli("get", "grants", "-o", "name")).out == ""


async def test_can_i_answers_with_its_output_and_exit_code(cli, guest, monkeypatch):
    about = await cli("can-i", "read", "-c", "prod", "--as", "shop-team")
    assert (about.code, about.out) == (0, "yes\n")
    monkeypatch.setenv("FLEETGRAPH_TOKEN", guest.token)

    yes = await cli("can-i", "change-release", "-c", "prod", "-n", "shop")
    assert (yes.code, yes.out, yes.err) == (0, "yes\n", "Through the grant shop-in-prod.\n")
    no = await cli("can-i", "change-release", "-c", "prod")
    assert (no.code, no.out) == (5, "no\n")
    assert "namespace shop" in no.err
    mistyped = await cli("can-i", "change-relase")
    assert (mistyped.code, "did you mean change-release" in mistyped.err) == (1, True)
    assert (await cli("can-i", "read", "--as", "on-call")).code == 1

    listed = {row[0]: row[1:3] for row in (await cli("can-i", "-c", "prod")).rows}
    assert listed["kubectl-read"] == ["yes", "grant/shop-reads-prod"]
    assert listed["kubectl-write"] == ["no", "-"]
    assert ["Grants:", "shop-in-dev,shop-in-prod,shop-reads-prod"] in (await cli("whoami")).rows


async def test_grant_who_lists_what_reaches_a_cluster(cli, guest):
    rows = (await cli("grant", "who", "prod")).rows
    elsewhere = await cli("grant", "who", "prod", "-n", "billing", "-o", "json")

    assert rows[1] == ["token", "a-admin", "a-admin", "admin", "*", "-"]
    assert rows[3] == ["grant", "shop-in-prod", "shop-team", "member", "shop", "-"]
    names = [each["name"] for each in json.loads(elsewhere.out)]
    assert names == ["a-admin", "on-call", "shop-reads-prod"]
    assert (await cli("grant", "who", "prdo")).code == 1
