import math
from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kube_sunset.model.errors import BadInputError
from kube_sunset.model.units import parse_milli

FACTORS = {"": 1, "n": Fraction(1, 10**9), "m": Fraction(1, 1000), "k": 1000, "G": 10**9}
FACTORS |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "e3": 1000, "E-2": Fraction(1, 100)}


@pytest.mark.parametrize(
    ("text", "milli"),
    [
        ("250m", 250),
        (".5", 500),
        ("5.", 5000),
        ("+1", 1000),
        ("-0", 0),
        ("1n", 1),
        ("1.5Gi", 3 * 2**29 * 1000),
        ("1E3", 10**6),
        ("1E", 10**21),
        ("8Ei", 2**63 * 1000),
        ("9007199254740993", 9007199254740993000),
    ],
)
def test_quantities_are_exact(text, milli):
    assert parse_milli(text) == milli


@pytest.mark.parametrize(
    "text", ["", ".", "Mi", "1K", "1mi", "1GB", "1 Gi", "1e", "1,5", "٣", "nan"]
)
def test_other_text_is_refused(text):
    with pytest.raises(BadInputError, match="not a quantity"):
        parse_milli(text)


@pytest.mark.parametrize(("text", "cause"), [("-1m", "negative"), ("1e999", "too large")])
def test_negative_and_absurd_quantities_are_refused(text, cause):
    with pytest.raises(BadInputError, match=cause):
        parse_milli(text)


@given(st.from_regex(r"[0-9]{1,8}\.[0-9]{0,12}", fullmatch=True), st.sampled_from(sorted(FACTORS)))
def test_agrees_with_fractions(number, suffix):
    assert parse_milli(number + suffix) == math.ceil(Fraction(number) * FACTORS[suffix] * 1000)


@given(st.text("0123456789.+-eEinumkKMG ") | st.text())
def test_any_text_is_a_bounded_amount_or_bad_input(text):
    with suppress(BadInputError):
        assert 0 <= parse_milli(text) <= 2**63 * 1000
