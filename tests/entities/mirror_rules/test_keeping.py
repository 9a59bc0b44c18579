"""What is kept of an odd object. `test_resources.py` compares the columns with kubectl's."""

from functools import reduce

from entities.kubernetes.masking import Masking
from entities.mirror_rules.keeping import MAX_VALUES, Keeping
from entities.mirror_rules.paths import without_indexes
from entities.mirror_rules.served import Column
from entities.records.record import MASK


def kept(spec, *fields, masking=None):
    found = Keeping(fields, (), masking or Masking()).of({"metadata": {"name": "a"}, "spec": spec})
    return {each["path"]: each["value"] for each in found["fields"]}, found["isTruncated"]


def test_a_path_passes_through_lists_and_keeps_odd_keys_apart():
    spec = {"ports": [{"port": 80}, {"port": 443, "tls": True}, {}], "a.b[0]": {"$ref": 1.5}}

    values, _ = kept(spec, "spec.ports.port", r"spec.a\.b\[0\]", "spec.absent")

    odd = r"spec.a\.b\[0\].$ref"
    assert values == {"spec.ports[0].port": "80", "spec.ports[1].port": "443", odd: "1.5"}
    assert {*map(without_indexes, values)} == {"spec.ports.port", odd}


def test_a_value_is_masked_by_a_name_that_is_not_itself_kept():
    spec = {"with": [{"name": "token", "value": "a"}, {"name": "level", "value": "b"}]}

    assert [*kept(spec, "spec.with.value")[0].values()] == [MASK, "b"]


def test_a_key_that_the_operator_keeps_is_not_masked():
    values, _ = kept({"cacheToken": "a", "token": "b"}, "spec", masking=Masking(("cacheToken",)))

    assert values == {"spec.cacheToken": "a", "spec.token": MASK}


def test_a_credential_beyond_the_cut_still_masks_its_value():
    assert kept({"text": "a " * 600 + "password=b"}, "spec") == ({"spec.text": MASK}, False)


def test_a_wide_or_deep_object_is_cut_and_says_so():
    values, is_truncated = kept([*range(MAX_VALUES + 1)], "spec")
    assert (len(values), is_truncated) == (MAX_VALUES, True)
    assert kept(reduce(lambda inner, _: {"a": inner}, range(2000), 1), "spec")[1]


def test_a_column_that_cannot_be_read_is_named():
    keeping = Keeping((), [Column("Any", "string", "..name", is_wide=False)], Masking())

    assert keeping.unread_columns == ["Any"]
    assert "value" not in keeping.of({"metadata": {"name": "a"}})["columns"][0]


def test_a_recorded_command_line_is_dropped_as_for_workloads():
    notes = {"kubernetes.io/change-cause": "kubectl set env A=MARKER", "team": "shop"}

    found = Keeping(["metadata"], (), Masking()).of({"metadata": {"annotations": notes}})

    assert found["metadata"]["annotations"] == {"team": "shop"}
    assert "MARKER" not in repr(found)
