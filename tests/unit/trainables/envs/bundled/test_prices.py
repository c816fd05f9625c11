import pytest

from trainables.envs.bundled.prices import read_prices

PRICES = [[1000.5, 2], [1100, 2.5], [990, 2], [990, 4]]
CLEAN = "date,A,B\n" + "".join(f"2020-01-0{i + 1},{a},{b}\n" for i, (a, b) in enumerate(PRICES))
GERMAN = "Kurse für 2020\n\nDatum;A;B\n1.1.2020;1.000,5;2\n;;\n2.1.2020;1.100;2,5\n3.1.2020;990;2\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (GERMAN + "4.1.2020;990;4\n;;\n", "cp1252"),
        (CLEAN.replace("1000.5", '"1,000.5"'), "utf-8"),
        (CLEAN.replace("1000.5", '"1000,5"').replace("2.5", '"2,5"'), "utf-8"),
        ("\n".join(["date,A,B", *CLEAN.splitlines()[:0:-1]]), "utf-8"),
        ("".join(f"{a},{b}\n" for a, b in PRICES), "utf-8"),
        (CLEAN.replace("A,B", "7203,6758").replace(",990", ",$990"), "utf-8"),
        ("Price,Close,Close\nTicker,A,B\n" + CLEAN.replace("A,B", ","), "utf-8"),
        ("Unnamed: 0,date,A,B\n" + "".join(f"7,{row}\n" for row in CLEAN.split()[:0:-1]), "utf-8"),
        ("01/02/2020\n" + CLEAN, "utf-8"),
        ("Jour;A;B\n" + "".join(f"{i};{a};{b}\n" for i, (a, b) in enumerate(PRICES)), "utf-8"),
        ("".join(f"{9 - i}.1.2020;{a};{b}\n" for i, (a, b) in enumerate(PRICES[::-1])), "utf-8"),
        (
            "".join(f'"Jan {9 - i}, 2020",{a},{b}\n' for i, (a, b) in enumerate(PRICES[::-1])),
            "utf-8",
        ),
        (",A,B,Volume\n" + "".join(f"{i},{a},{b},0\n" for i, (a, b) in enumerate(PRICES)), "utf-8"),
    ],
)
def test_prices_as_people_save_them(tmp_path, text, encoding):
    (path := tmp_path / "prices.csv").write_bytes(text.encode(encoding))
    assert read_prices(path).tolist() == PRICES


@pytest.mark.parametrize("text", ["Prix\n1,085\n1,091\n", "A;\n1.085;\n1.091;\n"])
def test_decimals_are_taken_for_neither_columns_nor_thousands(write, text):
    assert read_prices(write(text, "prices.csv")).tolist() == [[1.085], [1.091]]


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
def test_open_high_low_and_close_are_one_asset(write, headings, traded):
    rows = [f"2024-01-0{day},1,2,3,4,5,6" for day in range(1, 5)]
    assert read_prices(write("\n".join(headings + rows), "prices.csv")).tolist() == [traded] * 4


def test_any_column_can_be_named(tmp_path):
    text = "Date;Open;Close;Société\n1.1.2024;1;2;3 €\n2.1.2024;4;5;6 €\n"
    for encoding in ("cp1252", "utf-8", "utf-16"):
        (path := tmp_path / "prices.csv").write_bytes(text.encode(encoding))
        assert read_prices(path, ["Open", "Société"]).tolist() == [[1, 3], [4, 6]]


@pytest.mark.parametrize(
    ("text", "columns", "words"),
    [
        (CLEAN.replace("2.5", ""), None, "csv:3: '' under B"),
        (CLEAN.replace("1000.5", "n/a"), None, "csv:2: 'n/a' under A"),
        (CLEAN.replace("1100", "-1"), None, "csv:3: '-1' under A"),
        (CLEAN.replace(",2\n", ",\n").replace("2.5", ""), None, "csv:2: '' under B"),
        (CLEAN + "Total,4080,10\n", None, "csv:6: this row has no date"),
        (CLEAN, ["C"], "Use A, B"),
        ("\n", None, "is empty"),
        ("just,words\n", None, "no column of prices"),
    ],
)
def test_bad_prices_are_refused_with_their_line(write, text, columns, words):
    with pytest.raises(ValueError, match=words):
        read_prices(write(text, "prices.csv"), columns)
