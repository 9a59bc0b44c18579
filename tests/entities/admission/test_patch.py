import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from entities.admission.answers import shown_reports, status_text
from entities.admission.definition import Definition
from entities.admission.patch import patched
from entities.admission.plugin import AdmissionPlugin, PluginFault
from entities.built_clusters.inputs import ClusterIn
from tests.support.api.managed_clusters import managed_input
from tests.support.components.admission import add, using

REGISTERED = {
    "mine": AdmissionPlugin(name="mine", parameters={"size": "small"}),
    "law": AdmissionPlugin(name="law", mandatory=True, parameters={"regions": "eu"}),
    "spare": AdmissionPlugin(name="spare"),
}
NEW = {"accountName": "team"}
STORED = NEW | {"id": "1", "recordVersion": 1, "status": {"phase": "Pending"}}
LATER = "2099-01-01T00:00:00Z"


def definition(envelope=STORED, **fields):
    sent = managed_input(spec=using("mine", "law"), **fields)
    return Definition(ClusterIn.model_validate(sent), envelope)


def apply(patch, before=None):
    before = before or definition()
    text = patch if isinstance(patch, bytes) else json.dumps(patch).encode()
    shown = before.document_for(REGISTERED["mine"])
    return patched(before, shown, text, "mine", REGISTERED)[0].cluster


def moved(source, path, op="move"):
    return {"op": op, "from": source, "path": path}


def removed(path):
    return {"op": "remove", "path": path}


@pytest.mark.parametrize("patch", [b"", b"null", [], [add("/metadata", {"name": "shop"})]])
def test_a_patch_that_changes_nothing_leaves_no_trace(patch):
    assert apply(patch).document() == definition().cluster.document()


def test_a_patch_stores_what_it_set_but_not_the_registered_parameters():
    cluster = apply(
        [
            add("/metadata/labels/example.com~1team", "shop"),
            add("/spec/plugins/0/parameters/colour", "red"),
            add("/spec/plugins/-", {"name": "spare"}),
        ]
    )

    assert cluster.metadata.document() == {"name": "shop", "labels": {"example.com/team": "shop"}}
    assert cluster.spec.document()["plugins"] == [
        {"name": "mine", "parameters": {"colour": "red"}},
        {"name": "law"},
        {"name": "spare"},
    ]


def test_removing_the_labels_empties_them():
    before = definition(metadata={"name": "shop", "labels": {"a": "b"}})
    assert apply([removed("/metadata/labels")], before).metadata.labels == {}


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        ([add("/metadata/name", "other")], "may not patch metadata.name"),
        ([add("/metadata", {"name": "other"})], "may not patch metadata.name"),
        ([moved("/metadata/name", "/displayName")], "may not patch metadata.name"),
        ([moved("/displayName", "/accountName", "copy")], "may not patch accountName"),
        ([moved("/status/phase", "/displayName")], "may not patch status"),
        ([removed("/id")], "may not patch id"),
        ([add("/spec/cloudProvider", "aws")], "may not patch spec.cloudProvider"),
        ([add("", {})], "may not patch metadata.name"),
        ([{"op": "replace", "path": "", "value": []}], "replaces the whole cluster"),
        ([add("/expiresAt", LATER)], "expiry only when a cluster is created"),
        ([add("/ttlSeconds", 0)], "expiry only when a cluster is created"),
        ([add("/expires_at", LATER)], "patched expires_at, which a request cannot set"),
        ([add("/spec/regoin", "x")], "patched spec.regoin, which"),
        ([add("/spec/plugins/0/colour", "x")], "patched spec.plugins.0.colour, which"),
        ([removed("/spec/plugins/1")], "may not remove law"),
        ([removed("/spec/plugins")], "may not remove law, mine"),
        ([add("/spec/plugins/1/name", "spare")], "may not remove law"),
        ([add("/spec/plugins/-", {"name": "ghost"})], "'ghost' is not a registered"),
        ([add("/spec/plugins/1/parameters/regions", "us")], "is fixed for the mandatory"),
        ([add("/spec/podCIDR", "wide")], r"spoils the cluster \(spec.podCIDR"),
        ([add("/displayName", "x"), removed("/nothing")], "operation 2 fails"),
        ([{"op": "test", "path": "/id", "value": "2"}], "operation 1 fails"),
        ([7], "operation 1 fails"),
        ({"op": "add"}, "not a list"),
        (b"[{", "not valid JSON"),
        pytest.param([add("/displayName", "x")] * 1001, "up to 1000 operations", id="many"),
        pytest.param([add("/displayName", "x" * 2**19)], "more than 512 KiB", id="long"),
        pytest.param(b"[" * 40 + b"]" * 40, "nested more than 32", id="deep"),
        pytest.param(
            [moved("/spec", f"/spec/{n}", "copy") for n in range(60)], "too large", id="doubling"
        ),
    ],
)
def test_a_bad_patch_is_refused_in_the_plugins_name(patch, reason):
    with pytest.raises(PluginFault, match=f"plugin 'mine' .*{reason}"):
        apply(patch)


def test_a_new_cluster_cannot_be_given_an_id_or_a_status():
    with pytest.raises(PluginFault, match="patched id, status"):
        apply([add("/id", "1"), add("/status", {})], definition(NEW))


@pytest.mark.parametrize("asked", [{}, {"ttlSeconds": 0}, {"ttlSeconds": 9}, {"expiresAt": LATER}])
def test_at_creation_a_patch_may_set_the_expiry_in_either_form(asked):
    before = definition(NEW, **asked)

    assert apply([add("/ttlSeconds", 60)], before).ttl_seconds == 60
    assert apply([add("/expiresAt", "2098-01-01T00:00:00Z")], before).expires_at.year == 2098
    untouched = apply([add("/displayName", "Shop")], before)
    assert untouched == before.cluster.model_copy(update={"display_name": "Shop"})


_PATHS = st.sampled_from(
    ["", "/id", "/status", "/metadata", "/metadata/name", "/metadata/labels", "/spec", "/x", "x"]
) | st.sampled_from(["/spec/plugins", "/spec/plugins/0", "/spec/plugins/-", "/displayName"])
_OPERATIONS = st.fixed_dictionaries(
    {
        "op": st.sampled_from(["add", "remove", "replace", "move", "copy", "test"]),
        "path": _PATHS,
        "from": _PATHS,
        "value": st.sampled_from([None, 1, "x", [], {}, {"name": "spare"}]),
    }
)


@settings(max_examples=100)
@given(st.lists(_OPERATIONS, max_size=3))
def test_any_patch_is_refused_or_keeps_the_name_and_the_plugins(patch):
    try:
        cluster = apply(patch)
    except PluginFault:
        return
    assert cluster.metadata.name == "shop"
    assert {"mine", "law"} <= {each.name for each in cluster.spec.plugins}


def test_a_status_is_stored_as_text_whatever_the_order_of_its_keys():
    text = status_text("mine", b'{"b": 1, "a": null}')

    assert text == status_text("mine", b'{"a":null,"b":1}')
    assert shown_reports({"mine": {"text": text}})["plugins"] == {"mine": {"a": None, "b": 1}}
