import json

import pytest

from entities.releases.rendered import manifest_objects
from entities.releases.rendered_diff import ObjectChange, diff_objects


def diff_manifests(old, new, namespace):
    """As if the cluster held the objects of `old` to the letter."""
    live, proposed = (
        {(each.ref.kind, each.ref.name): each for each in manifest_objects(text, namespace)}
        for text in (old, new)
    )
    return diff_objects(
        ObjectChange(
            each.ref, *(side[key].body if key in side else None for side in (live, proposed))
        )
        for key, each in (live | proposed).items()
    )


def manifest(*objects):
    return "".join(f"---\n{json.dumps(each)}\n" for each in objects)


def thing(kind, name="a", version="v1", **rest):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **rest}


def changed_lines(change):
    return [line for line in change.diff.splitlines()[2:] if line[0] in "+-"]


def test_objects_are_added_changed_and_removed():
    old = manifest(thing("ConfigMap", data={"file": "a\nb\nc\n"}), thing("Pod"), thing("Service"))
    new = manifest(
        thing("Service"), thing("Namespace"), thing("ConfigMap", data={"file": "a\nc\n"})
    )
    changes = diff_manifests(old, new, "shop")
    assert [(c.resource.kind, c.resource.namespace, c.change) for c in changes] == [
        ("ConfigMap", "shop", "CHANGED"),
        ("Namespace", "", "ADDED"),
        ("Pod", "shop", "REMOVED"),
    ]
    assert changed_lines(changes[0]) == ["-    b"]


def test_spelling_is_no_change():
    old = "# Source: a\nkind: A\nmetadata: {name: a}\nspec: {mode: 0644, up: yes}\n---\n# none\n"
    new = "spec:\n  up: true\n  mode: 420\nmetadata:\n  name: 'a'\nkind: A\n"
    assert diff_manifests(old, new, "shop") == []


def test_what_the_cluster_keeps_for_itself_is_no_change():
    live = thing("A", status={"phase": "Up"})
    live["metadata"] |= {"generation": 2, "resourceVersion": "7", "managedFields": [{}]}
    assert diff_manifests(manifest(live), manifest(thing("A")), "shop") == []


@pytest.mark.parametrize("section", ["data", "stringData"])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda secret: secret,
        lambda secret: {"kind": "List", "items": [{"kind": "List", "items": [secret]}]},
        lambda secret: {
            "kind": "SecretList",
            "items": [{k: secret[k] for k in secret.keys() - {"kind"}}],
        },
        lambda secret: thing("Bundle", spec={"objects": [secret]}),
    ],
    ids=["alone", "list", "typed list", "embedded"],
)
def test_a_secret_shows_which_keys_changed_and_never_their_contents(section, wrap):
    old, new = (
        manifest(wrap(thing("Secret", **{section: {"same": "private0", **entries}})))
        for entries in ({"edit": "private1", "gone": "private2"}, {"edit": "private3", "new": "x"})
    )
    [change] = diff_manifests(old, new, "shop")
    assert {" ".join(line.split()) for line in changed_lines(change)} == {
        "- edit: (hidden)",
        "- gone: (hidden)",
        "+ edit: (hidden, changed)",
        "+ new: (hidden)",
    }
    changes = [change, *diff_manifests("", new, "shop"), *diff_manifests(old, "", "shop")]
    assert "private" not in repr(changes)
    assert diff_manifests(old, old, "shop") == []


def test_a_malformed_secret_and_a_copy_in_an_annotation_are_hidden_too():
    secret = thing("Secret", data="private", stringData=["private"])
    copy = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(secret)}
    secret["metadata"]["annotations"] = copy
    [change] = diff_manifests("", manifest(secret), "shop")
    assert "private" not in change.diff


def test_a_manifest_that_is_not_yaml_is_refused_without_being_quoted():
    with pytest.raises(ValueError, match="line 2") as caught:
        diff_manifests("", "kind: Secret\ndata: private: x", "shop")
    assert "private" not in str(caught.value)
