from datetime import UTC, datetime

import pytest

from hermes_planner.planner.routines.results import Output, read_result
from hermes_planner.planner.routines.timestamps import Period

FIRST, SECOND = datetime(2026, 3, 2, 14, 3, 7, tzinfo=UTC), datetime(2026, 4, 19, 9, 41, 55, tzinfo=UTC)


def read(text, now=FIRST, offset=0):
    return read_result(Output(text), Period(now.timestamp() - offset, now.timestamp() - offset + 5, offset))


@pytest.mark.parametrize("offset", [0, 9 * 3_600])
@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%dT%H:%M:%S", "%a %b %d %H:%M:%S UTC %Y", "%d.%m.%Y %H:%M", "%Y%m%d_%H%M%S", "%I:%M %p", "%Y년 %m월 %d일"],
)
def test_a_timestamp_of_the_present_is_no_difference(form, offset):
    first, second = (read(f"checked {now:{form}}: well", now, offset) for now in (FIRST, SECOND))
    assert first.shape == second.shape and not first.times and not first.has_date


def test_any_other_timestamp_is_part_of_the_news():
    assert read("last backup 03:00").shape != read("last backup 04:00").shape != read("last backup 14:03").shape
    assert read("expires 2027-03-01").shape != read("expires 2027-03-02").shape
    assert read("expires 2027-03-01").has_date
    assert read("review at 4:30 pm").times == (FIRST.replace(hour=16, minute=30, second=0).timestamp(),)


def test_numbers_are_taken_out_of_the_shape_and_names_are_not():
    result = read("sda1   1,024 files, -3.5 C, 41%, 0,5 s at 10.0.0.7")
    assert result.numbers == (1_024, -3.5, 41, 0.5)
    assert result.shape == read("sda1 7 files, 20 C, 100%, 2 s at 10.0.0.7").shape
    assert result.shape != read("sda2 7 files, 20 C, 100%, 2 s at 10.0.0.8").shape
