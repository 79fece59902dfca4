from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kube_sunset.model.duration import LONGEST, after, duration_text, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0", 0),
        ("90s", 90),
        ("10m", 600),
        ("1h30m", 5400),
        ("1.5h", 5400),
        (".5m", 30),
        ("300ms", 0.3),
        ("5\N{MICRO SIGN}s", 5e-6),
        (" 10 min ", 600),
        ("1 Hour 5 Minutes", 3900),
        ("2d", 172_800),
        ("1w", 604_800),
    ],
)
def test_durations_as_people_type_them(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    "text", ["", "10", "m", "-5m", "1h30", "1,5h", "10:00", "1e3s", "3 months", "9" * 30 + "h"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="expected a duration"):
        parse_duration(text)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text() | st.text("0123456789.hmsnud -+e\n", max_size=80))
def test_any_text_is_a_duration_or_a_value_error(text):
    try:
        duration = parse_duration(text)
    except ValueError as error:
        assert str(error).startswith("expected a duration")
    else:
        assert timedelta() <= duration <= LONGEST


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.timedeltas(timedelta(), LONGEST))
def test_a_printed_duration_reads_back(duration):
    assert parse_duration(duration_text(duration)) == duration


def test_adding_stops_at_the_end_of_the_calendar():
    assert after(datetime(9999, 1, 1, tzinfo=UTC), LONGEST) == datetime.max.replace(tzinfo=UTC)
