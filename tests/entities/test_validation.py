import pytest

from entities.errors import BadInput, Violation
from entities.records.record import MetadataIn
from entities.validation import validated


def violations(**given):
    with pytest.raises(BadInput) as raised:
        validated(MetadataIn, {"name": "a"} | given)
    return raised.value.violations


def wrong_keys(count):
    return {f"?{n}": "" for n in range(count)}


def test_a_map_that_is_too_long_is_refused_without_a_look_at_its_entries():
    assert violations(labels=wrong_keys(257)) == (
        Violation("labels", "may have at most 256 entries"),
    )


def test_only_the_first_violations_are_reported():
    paths = [each.path for each in violations(annotations=wrong_keys(5000))]
    assert paths == [f"annotations.?{n}" for n in range(100)]
