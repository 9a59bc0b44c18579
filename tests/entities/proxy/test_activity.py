import pytest

from entities.access.streams import still_covers
from entities.proxy.activity import Burst, activity_of
from entities.proxy.request import KubeRequest

SHOP = "/api/v1/namespaces/shop"
DRY = b'{"dryRun": ["All"]}'


def activity(line, body=b"", upgrade=None):
    method, target = line.split()
    path, _, query = target.partition("?")
    return activity_of(KubeRequest.parse(method, path, query, upgrade), body, 200)


@pytest.mark.parametrize(
    ("line", "body", "expected"),
    [
        (
            "PATCH /apis/apps/v1/namespaces/shop/deployments/a/scale",
            b"",
            "deployments.apps/a/scale",
        ),
        (f"DELETE {SHOP}", b"", "namespaces/shop"),
        (f"PUT {SHOP}/finalize", b"", "namespaces/shop/finalize"),
        (f"POST {SHOP}/pods", b'{"metadata": {"generateName": "a-"}}', "pods/a-*"),
        (f"POST {SHOP}/pods", b'{"metadata": {"name": "a\\u001b"}}', "pods/a?"),
        (f"POST {SHOP}/pods", b'{"metadata": {"name": 1}}', "pods"),
        (f"POST {SHOP}/pods", b"k8s\0\x12\x05\x0a\x03\x0a\x01a", "pods/a"),
        (f"POST {SHOP}/pods", b"k8s\0\x12\x7f\xff", "pods"),
        (f"GET {SHOP}/pods/a%2F%65xec", b"", "pods/a/exec"),
        # The API server ignores `dryRun` in each of these.
        (f"POST {SHOP}/pods/a/exec?dryRun=All", b"", "pods/a/exec"),
        (f"POST {SHOP}/pods/a/proxy/b?dryRun=All", b"", "pods/a/proxy"),
        (f"DELETE {SHOP}/pods/a?dryRun=All", b"{}", "pods/a"),
        (f"DELETE {SHOP}/pods/a?dryRun=All", None, "pods/a"),
        (f"DELETE {SHOP}/pods/a", b"k8s\0\x12\x05\x2a\x03All\x92\x80\x80\x80\x80\x01\0", "pods/a"),
        (f"PUT {SHOP}/pods/a?dryRun=All;", DRY, "pods/a"),
    ],
)
def test_a_change_names_its_object_and_namespace(line, body, expected):
    found = activity(line, body)
    assert (found.object, found.namespace) == (expected, "shop")


@pytest.mark.parametrize(
    ("line", "body"),
    [
        (f"GET {SHOP}/pods/exec", b""),
        (f"PATCH {SHOP}/pods/a?dryRun=All", b"{}"),
        (f"DELETE {SHOP}/pods/a?dryRun=All", b""),
        (f"DELETE {SHOP}/pods/a", DRY),
        (f"DELETE {SHOP}/pods/a", b"k8s\0\x12\x05\x2a\x03All"),
        ("POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews", b"{}"),
    ],
)
def test_what_changes_nothing_is_no_activity(line, body):
    assert activity(line, body) is None


def test_a_websocket_counts_unless_it_only_reads():
    assert activity("GET /api/v1/nodes/a/proxy/exec/b", upgrade="websocket").verb == "connect"
    assert activity(f"GET {SHOP}/pods?watch=1", upgrade="websocket") is None
    assert activity(f"GET {SHOP}/pods/a/log", upgrade="websocket") is None


def test_a_loop_stays_summed_up_while_other_writes_get_events_again():
    burst, renewal = Burst(), activity(f"PUT {SHOP}/configmaps/lock")
    assert [burst.gets_own_event(renewal) for _ in range(4)] == [True, True, True, False]
    burst.next_period()
    assert not burst.gets_own_event(renewal)
    assert burst.gets_own_event(activity(f"DELETE {SHOP}"))


@pytest.mark.parametrize(
    ("before", "after", "namespace", "goes_on"),
    [
        ("member:shop viewer", "member:shop", "shop", True),
        ("viewer:shop", "member", "shop", True),
        ("member:shop viewer", "viewer", None, True),
        ("member:web", "member:web member:new", "shop", True),
        ("member:shop viewer", "viewer", "shop", False),
        ("member", "member:shop", "shop", False),
        ("member:shop member:web", "member:web", None, False),
        ("member:web", "viewer", "shop", False),
    ],
)
def test_a_stream_needs_its_widest_group_or_a_wider_one(before, after, namespace, goes_on):
    old, new = ([f"fleetgraph:{each}" for each in names.split()] for names in (before, after))
    assert still_covers(new, old, namespace) is goes_on
