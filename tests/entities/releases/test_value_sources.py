import json
from base64 import b64encode

import pytest

from entities.errors import BadInput
from entities.releases.hidden_credentials import HiddenCredentials, SourcedTexts
from entities.releases.value_sources import HelmValuesSource
from entities.validation import validated


def source(**fields):
    return validated(HelmValuesSource, {"kind": "Secret", "name": "a"} | fields)


def holding(data):
    return {"data": {"values.yaml": b64encode(data).decode()}}


def test_a_target_path_makes_the_entry_one_string():
    file = source(targetPath=r"annotations.example\.com/a").file_in(holding(b"007,b={c}\n"))

    assert json.loads(file) == {"annotations": {"example.com/a": "007,b={c}\n"}}


@pytest.mark.parametrize(
    "fields",
    [{"name": "../b"}, {"name": "a?watch=1"}, {"namespace": "a/b"}, {"targetPath": "a[0].b"}],
)
def test_what_is_no_name_or_path_is_refused(fields):
    with pytest.raises(BadInput):
        source(**fields)


@pytest.mark.parametrize("data", [b"marker", b"marker: [", b"marker\xff"])
def test_a_bad_entry_is_not_quoted(data):
    with pytest.raises(ValueError, match=r"has a key 'values\.yaml' that") as raised:
        source().file_in(holding(data))

    assert "marker" not in str(raised.value)


def test_short_numeric_and_encoded_values_are_hidden():
    texts = SourcedTexts()
    texts.add(["ab", "5432", 'p@ss "w"', "line one\nline two"])
    body = {
        "a": "about ab",
        "b": 5432,
        "c": "db://u:p%40ss+%22w%22@host",
        "d": r'x "p@ss \"w\""',
        "e": "  line two",
        "f": 80,
    }

    assert HiddenCredentials((), texts).in_object(body) == {
        "a": "about (hidden 1)",
        "b": "(hidden 2)",
        "c": "db://u:(hidden 3)@host",
        "d": 'x "(hidden 4)"',
        "e": "  (hidden 5)",
        "f": 80,
    }
