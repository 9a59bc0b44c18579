import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from entities.quoted_secrets import without_secrets

KEY_FILE = 'first-line-of-the-key\n  "second"\nthird-line-of-the-key'


@pytest.mark.parametrize(
    "quotation",
    [KEY_FILE, KEY_FILE[:30], KEY_FILE[5:], " ".join(KEY_FILE.split()), json.dumps(KEY_FILE)[1:-1]],
)
def test_a_secret_is_masked_however_it_is_quoted(quotation):
    assert without_secrets(f"<{quotation}> is invalid", [KEY_FILE]) == "<********> is invalid"


def test_a_short_secret_is_masked_only_as_a_word():
    assert without_secrets("pass: passed, pass", ["pass", ""]) == "********: passed, ********"


def test_a_word_that_a_long_secret_also_has_is_kept():
    assert without_secrets("the container failed", ["stop a container"]) == "the container failed"


@given(st.text("abc \n", min_size=12), st.text("XY "), st.text("XY "), st.integers(12, 40))
def test_no_long_piece_survives_and_the_rest_does(secret, before, after, cut):
    masked = without_secrets(f"{before}<{secret[:cut]}>{after}", [secret])
    assert masked == f"{before}<********>{after}"
