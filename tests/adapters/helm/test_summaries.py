"""Reading the start of Helm's records."""

import json
import tracemalloc

import pytest

from adapters.helm.summaries import MAX_START_BYTES, revision_named, summary_of
from entities.records.record import MASK
from tests.support.secret_samples import encoded, helm_secret

INFO, CHART = {"status": "failed"}, {"metadata": {"name": "shop", "version": "1.0.0"}}


def summary(body):
    text = body if isinstance(body, bytes) else json.dumps(body).encode()
    return summary_of(helm_secret("a", "a", status="pending-upgrade", body=text), 1)


@pytest.mark.parametrize(
    "body",
    [
        {"info": INFO | {"notes": "é" * 200_000}, "chart": CHART},
        {"config": {"info": {}}, "chart": {"files": []} | CHART, "info": INFO},
        {"info": INFO, "chart": CHART | {"files": "x" * 2 * MAX_START_BYTES}},
        json.dumps({"info": INFO, "chart": CHART}, indent=2).encode(),
    ],
    ids=["long notes", "another order", "a large chart", "indented"],
)
def test_the_chart_and_status_are_found(body):
    found = summary(body)
    assert (found["spec"]["chartName"], found["status"]["releaseStatus"]) == ("shop", "failed")


@pytest.mark.parametrize(
    "body",
    [b"", b"[]", b"{}", b'{"info": ' + b"[" * 100_000, b"\xff" * 9, {"info": 1, "chart": 2}],
    ids=range(6),
)
def test_a_damaged_record_has_the_status_of_its_label(body):
    status = summary(body)["status"]
    assert (status["isReadable"], status["releaseStatus"]) == (False, "pending-upgrade")


def test_a_record_that_inflates_without_end_takes_little_memory():
    secret = helm_secret("a", "a", body=b'{"info": "' + b"x" * 100 * 2**20)
    tracemalloc.start()
    try:
        assert not summary_of(secret, 1)["status"]["isReadable"]
        assert tracemalloc.get_traced_memory()[1] < 6 * MAX_START_BYTES
    finally:
        tracemalloc.stop()


def test_a_record_need_not_be_compressed():
    plain = encoded(encoded(json.dumps({"info": INFO, "chart": CHART})))
    secret = helm_secret("a", "a") | {"data": {"release": plain}}
    assert summary_of(secret, 1)["spec"]["chartVersion"] == "1.0.0"


def test_free_text_is_masked_and_an_unknown_status_is_not_kept():
    chart = {"metadata": {"appVersion": "postgres://ann:sesame@db/shop"}}
    found = summary({"info": {"status": "sesame"}, "chart": chart})
    assert (found["spec"]["appVersion"], found["status"]["releaseStatus"]) == (MASK, "unknown")


def test_a_release_may_be_named_like_a_revision():
    assert revision_named("sh.helm.release.v1.api.v2.v13") == ("api.v2", 13)
    assert revision_named("sh.helm.release.v1.api.v1-backup") is None
