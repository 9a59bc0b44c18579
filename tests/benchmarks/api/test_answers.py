import pytest

from benchmarks.api.equality import require_equal
from benchmarks.api.load import BadAnswer, require_success

OURS = b'{"data":{"list":{"more":true,"edges":[{"at":"09:00:00Z","uid":null}]}}}'


def test_only_spacing_and_the_order_of_keys_may_differ():
    peer = b'{"data": {"list": {"edges": [{"uid": null, "at": "09:00:00Z"}], "more": true}}}'
    require_equal({"ours": OURS, "peer": peer})
    with pytest.raises(BadAnswer, match="third differs from ours"):
        require_equal({"ours": OURS, "peer": peer, "third": peer.replace(b"true", b"false")})


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (b":00Z", b":00.000Z", "response.data.list.edges[0].at is '09:00:00.000Z', not '09:00"),
        (b"true", b"1", "response.data.list.more is 1, not True"),
        (b',"uid":null', b"", "only one has response.data.list.edges[0].uid"),
        (b"}]", b"},{}]", "response.data.list.edges has 2 items, not 1"),
    ],
)
def test_a_difference_fails_the_run_and_is_named(old, new, named):
    with pytest.raises(BadAnswer) as failure:
        require_equal({"ours": OURS, "peer": OURS.replace(old, new)})
    assert named in str(failure.value)


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (500, OURS),
        (200, b'{"data":{"list":null}}'),
        (200, b'{"data":{"list":{"more":null}},"errors":[{"message":"no"}]}'),
        (200, b""),
    ],
)
def test_an_error_or_a_missing_record_is_not_counted_as_an_answer(status, body):
    require_success(200, OURS)
    with pytest.raises(BadAnswer, match=f"status {status}"):
        require_success(status, body)
