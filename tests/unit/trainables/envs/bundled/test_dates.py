from datetime import datetime, timedelta

import pytest

from trainables.envs.bundled.prices import read_prices

DAYS = [datetime(2023, 12, 10) + timedelta(day) for day in range(25)]


@pytest.fixture
def prices(write):
    return lambda *lines: read_prices(write("\n".join(lines), "prices.csv")).ravel().tolist()


def rows_dated(form):
    return [f"{day:{form}};{number}" for number, day in enumerate(DAYS, 1)]


@pytest.mark.parametrize(
    ("heading", "form"),
    [
        *(("Datum", form) for form in ("%Y%m%d", "%Y.%m.%d", "%d.%m.%Y", "%m-%d-%Y")),
        *(("", form) for form in ("%a, %d %b %Y", "%B %d, %Y", "%d-%b-%y", "%d%b%Y")),
        ("Date", "%Y-%m-%dT00:00:00+0%w:00"),
        ("timestamp", "%s"),
        ("Year;Month;Day", "%Y;%m;%d"),
    ],
)
def test_newest_first_with_one_row_astray_is_sorted(prices, heading, form):
    rows = rows_dated(form)
    assert prices(f"{heading};A", rows[5], *rows[:5:-1], *rows[4::-1]) == list(range(1, 26))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("form", ["%m/%d/%y", "%d.%m.%y", "%y-%m-%d"])
def test_two_digit_years_are_read_in_the_way_that_keeps_the_rows_in_order(prices, form, order):
    assert prices("date;A", *rows_dated(form)[::order]) == list(range(1, 26))


@pytest.mark.parametrize(
    "rows",
    [
        ["2024-01-02,9:30,3", "2024-01-01,9:30,1", "2024-01-01,10:30,2"],
        ["2024-03,,3", "2023-12,,1", "2024-01,,2"],
    ],
)
def test_hours_and_months_are_sorted(prices, rows):
    assert prices("date,time,A", *rows) == [1, 2, 3]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (["01/02/2024,,1", "03/01/2024,,2", "02/01/2024,,3", "01/03/2024,,4"], "is the day"),
        (["2024-01-01,,1", "2024-02-30,,2"], "csv:3: '2024-02-30' cannot be read"),
        (["2 Okt 2024,,1", "1 Okt 2024,,2"], "csv:2: '2 Okt 2024' cannot be read"),
        (["31012024,,1", "30012024,,2"], "csv:2: '31012024' cannot be read"),
        (["2024年01月31日,,1", "2024年01月30日,,2"], "csv:2: .* cannot be read"),
        (["2024-01-01,X,1", "2024-01-01,Y,2"], "csv:3: '2024-01-01' has a row already"),
    ],
)
def test_an_order_that_cannot_be_known_is_refused(prices, rows, words):
    with pytest.raises(ValueError, match=words):
        prices("date,ticker,A", *rows)
