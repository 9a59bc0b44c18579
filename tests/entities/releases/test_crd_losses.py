import pytest

from entities.releases.crd_losses import losses

TEXT, ANY = {"type": "string"}, {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def fields(**properties):
    return {"type": "object", "properties": properties}


def definition(spec, *others, **version):
    first = {"name": "v1", "served": True, "schema": {"openAPIV3Schema": fields(spec=spec)}}
    return {"spec": {"versions": [first | version, *others]}}


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        (fields(a=TEXT), fields(a=TEXT, b=TEXT), None),
        (fields(a=TEXT), ANY, None),
        (fields(a=TEXT), {"type": "object", "additionalProperties": TEXT}, None),
        (fields(a=TEXT, b=TEXT), fields(a=TEXT), "spec.b"),
        (fields(a=TEXT), fields(a={"type": "integer"}), "spec.a"),
        (ANY, fields(a=TEXT), "spec.*"),
        ({"type": "object", "additionalProperties": TEXT}, fields(a=TEXT), "spec.*"),
        ({"items": fields(a=TEXT)}, {"items": fields(b=TEXT)}, "spec[*].a"),
        (fields(a=fields(b=TEXT)), ANY | fields(a=fields()), "spec.a.b"),
    ],
)
def test_a_field_is_lost_if_the_api_server_would_prune_or_refuse_it(old, new, lost):
    expected = [f"field {lost} of v1"] if lost else []
    assert list(losses(definition(old), definition(new))) == expected


def test_a_version_is_lost_if_it_goes_or_is_not_served_and_so_is_a_subresource():
    old = definition(
        TEXT, {"name": "v2", "served": True}, {"name": "v3"}, subresources={"scale": {}}
    )
    new = definition(TEXT, {"name": "v2", "served": False})
    assert list(losses(old, new)) == ["subresource scale of v1", "version v2", "version v3"]
