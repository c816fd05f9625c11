"""The portfolio's prices: in the order of their dates, and one column for each asset."""

from datetime import datetime, timedelta

import pytest

from trainables.envs.bundled.prices import read_prices

DAYS = [datetime(2023, 12, 10) + timedelta(day) for day in range(40)]
ORDERS = {
    "newest first": lambda rows: rows[::-1],
    "one row astray": lambda rows: [*rows[:3], *rows[4:], rows[3]],
    "newest first, one row astray": lambda rows: [rows[5], *rows[:5:-1], *rows[4::-1]],
}


@pytest.fixture
def prices(write):
    def prices(*lines, columns=None):
        return read_prices(write("\n".join(lines), "prices.csv"), columns).tolist()

    return prices


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    ("heading", "form"),
    [
        *(("Datum", form) for form in ("%Y%m%d", "%d%m%Y", "%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y")),
        *(("", form) for form in ("%a, %d %b %Y", "%b %d %Y", "%d-%b-%y", "%d%b%Y")),
        ("Date", "%Y-%m-%d 00:00:00+0%w:00"),
        ("Date", "%Y年%m月%d日"),
        ("timestamp", "%s"),
        ("Year;Month;Day", "%Y;%m;%d"),
    ],
)
def test_rows_are_sorted_by_date(prices, heading, form, order):
    rows = [f"{day:{form}};{number}.5" for number, day in enumerate(DAYS)]
    assert prices(f"{heading};A", *ORDERS[order](rows)) == [[n + 0.5] for n in range(40)]


@pytest.mark.parametrize(
    "rows",
    [
        ["2024-01-02,9:30,3", "2024-01-01,9:30,1", "2024-01-01,10:30,2"],
        ["2024-01-02,,3", "2024-01-01,,2", "2024-01-01,,1"],
        ["2024Q2,,3", "2023Q4,,1", "2024Q1,,2"],
        ["2024-03,,3", "2023-12,,1", "2024-01,,2"],
    ],
)
def test_so_are_hours_and_months(prices, rows):
    assert prices("date,time,A", *rows) == [[1], [2], [3]]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (["01/02/2024,,1", "03/01/2024,,2", "02/01/2024,,3", "01/03/2024,,4"], "is the day"),
        (["2024-01-01,,1", "2024-02-30,,2"], "csv:3: '2024-02-30' cannot be read"),
        (["2 Okt 2024,,1", "1 Okt 2024,,2"], "csv:2: '2 Okt 2024' cannot be read"),
        (["2024-01-01,X,1", "2024-01-01,Y,2"], "csv:3: '2024-01-01' has a row already"),
    ],
)
def test_an_order_that_cannot_be_known_is_refused(prices, rows, words):
    with pytest.raises(ValueError, match=words):
        prices("date,ticker,A", *rows)


@pytest.mark.parametrize(
    ("headings", "traded"),
    [
        (["Date,Open,High,Low,Close,Volume,Dividends"], [4]),
        (["Date,Open,High,Low,Close,Adj Close,Volume"], [5]),
        (["<DATE>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>,<OPENINT>"], [4]),
        (["Date,Price,Open,High,Low,Vol.,Change %"], [1]),
        (["Date,a_open,a_close,b_open,b_close,gold,volume"], [2, 4, 5]),
        (["Price,Close,Close,High,High,Low,Low", "Ticker,A,B,A,B,A,B", "Date,,,,,,"], [1, 2]),
        (["Date,LOW,OPEN,A,B,C,D"], [1, 2, 3, 4, 5, 6]),
    ],
)
def test_open_high_low_and_close_are_one_asset(prices, headings, traded):
    rows = [f"2024-01-0{day},1,2,3,4,5,6" for day in range(1, 5)]
    assert prices(*headings, *rows) == [traded] * 4


def test_any_column_can_still_be_named(tmp_path):
    text = "Date;Open;Close;Société\n1.1.2024;1;2;3 €\n2.1.2024;4;5;6 €\n"
    for encoding in ("cp1252", "utf-8", "utf-16"):
        (path := tmp_path / "prices.csv").write_bytes(text.encode(encoding))
        assert read_prices(path, ["Open", "Société"]).tolist() == [[1, 3], [4, 6]]
