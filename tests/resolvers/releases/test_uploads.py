"""Uploaded charts: what is stored, who can use it, and when it goes."""

import asyncio
from base64 import b64encode

import pytest

from entities.charts.uploads import UPLOADED_CHARTS
from services.releases import uploads
from tests.support.api.manifests import apply, attached
from tests.support.api.releases import CREATE, DELETE, UPDATE, release_input
from tests.support.components.charts import build_chart, files_of, tarball

CHART = build_chart("shop", "1.2.3", {}, "password: marker-secret\n")


@pytest.fixture(autouse=True)
async def cluster(api):
    await apply(api, attached())


def local(archive=CHART):
    return {"localChart": {"archive": b64encode(archive).decode()}}


async def send(api, mutation, name="web", **spec):
    return await api.one(mutation, cluster="prod", release=release_input(name, **spec))


async def refusal(api, mutation, name="web", **spec):
    answer = await api.post(mutation, cluster="prod", release=release_input(name, **spec))
    return answer.json()["errors"][0]["message"]


async def stored(backend, api):
    return await backend.store.records(UPLOADED_CHARTS, api.account).all({})


async def test_the_same_files_are_stored_once_and_sealed(api, backend):
    first, _ = await asyncio.gather(*(send(api, CREATE, name, **local()) for name in ("web", "b")))
    repacked = tarball((f"x/{path}", data) for path, data in reversed(files_of(CHART).items()))

    assert (first["spec"]["chartName"], first["spec"]["chartVersion"]) == ("shop", "1.2.3")
    assert (await send(api, UPDATE, **local(repacked)))["recordVersion"] == 1
    (upload,) = await stored(backend, api)
    assert b64encode(CHART)[20:60] not in upload.sealed.data


async def test_a_digest_alone_gives_no_other_release_the_chart(api):
    url = (await send(api, CREATE, **local()))["spec"]["chartRepoURL"]
    named = {"chartRepoURL": url, "chartName": "shop", "chartVersion": "1.2.3"}

    assert (await send(api, UPDATE, **named))["recordVersion"] == 1
    assert "localChart: is required" in await refusal(api, CREATE, "other", **named)
    assert "localChart: is required" in await refusal(api, UPDATE, chartVersion="2.0.0")


async def test_a_release_moves_between_a_repository_and_an_upload(api):
    remote = {"chartRepoURL": "https://127.0.0.1:1", "chartName": "shop"}
    await send(api, CREATE, **remote, repoCredentials={"username": "u", "password": "p"})

    assert (await send(api, UPDATE, **local()))["spec"]["repoCredentials"] is None
    assert (await send(api, UPDATE, **remote))["spec"]["chartVersion"] == ""


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (local(b"text"), "not a gzipped tar file"),
        (local(tarball([("a/values.yaml", "")])), "no Chart.yaml"),
        (local(tarball([("a/../../b", "")])), "not a usable path"),
        (local(tarball([("a/zeros", bytes(21 * 2**20))])), "more than 20 MiB"),
        (local(bytes(2**21 + 1)), "larger than 2 MiB"),
        ({"localChart": {"archive": "./chart"}}, "in base64"),
        (local() | {"chartName": "shop"}, "cannot be combined"),
        (local() | {"chartDigest": "0" * 64}, "only for a chart from a repository"),
    ],
    ids=range(8),
)
async def test_a_bad_upload_is_refused_and_not_stored(api, backend, spec, cause):
    assert cause in await refusal(api, CREATE, **spec)
    assert await stored(backend, api) == []


async def test_a_full_account_has_room_again_once_its_unused_charts_are_removed(
    api, backend, monkeypatch
):
    monkeypatch.setattr(uploads, "MAX_ACCOUNT_UPLOADS", 1)
    other = local(build_chart("other", "1.0.0", {}))
    await send(api, CREATE, **local())
    await uploads.remove_unused_uploads(backend.store, api.account)
    assert "keeps at most 1 uploaded" in await refusal(api, CREATE, "other", **other)

    await api.call(DELETE, cluster="prod", name="web", force=True)
    await uploads.remove_unused_uploads(backend.store, api.account)

    await send(api, CREATE, "other", **other)
