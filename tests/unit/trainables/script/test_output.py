import math

import pytest

from trainables.script.lines import LineReader, parse
from trainables.script.output import MAX_LINE, MAX_UNSENT, Output

PATTERN = r"step=(?P<step>\d+) score=(?P<score>\S+)"
WRITTEN = (
    b"\x1b[32mstep=\x1b[1m1\x1b[0m score=0.5\x1b[0m\r\n"
    b"\xff\xfe\x00 caf\xc3\xa9\n"
    b"\rstep=2 score=1.5\rstep=2 score=1.5\rstep=3 score=2.5\n"
    b"step=3 score=2.5\n"
    b"step=4 score=3.5"
)


def read(chunks):
    output, reader = Output("x"), LineReader(PATTERN)
    lines = [line for chunk in chunks for line in output.feed(chunk)] + output.end()
    return [tuple(reading.values()) for reading in reader.read(lines)], output


@pytest.mark.parametrize("size", [1, 2, 7, 1000])
def test_colours_bars_and_stray_bytes_read_alike_however_they_arrive(size):
    readings, output = read(WRITTEN[at : at + size] for at in range(0, len(WRITTEN), size))
    assert readings == [(1, 0.5), (2, 1.5), (3, 2.5), (3, 2.5), (4, 3.5)]
    kept = ["step=1 score=0.5", "\ufffd\ufffd café", *["step=3 score=2.5"] * 2, "step=4 score=3.5"]
    assert output.take().splitlines() == output.last_lines() == kept


def test_a_flood_takes_bounded_memory_and_hides_no_score():
    endless, lines = [b"." * 4096] * 300, [b"noise\n" * 700] * 300
    readings, output = read(
        [b"step=1 score=1 ", *endless, b"\n", *lines, *endless, b"step=2 score=2"]
    )
    assert readings == [(1, 1), (2, 2)]
    assert len(output.take()) <= 2 * MAX_UNSENT + MAX_LINE


def test_secrets_are_read_but_not_kept(monkeypatch):
    for name, value in {"WANDB_API_KEY": "0123abcd4567", "URL": "https://x", "A_KEY": "1"}.items():
        monkeypatch.setenv(name, value)
    output = Output("train --to ${URL}")
    for byte in b"key 0123abcd4567 at https://x, 1\n":
        output.feed(bytes([byte]))
    assert [output.take().strip()] == output.last_lines() == ["key ${WANDB_API_KEY} at ${URL}, 1"]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[(text, 22) for text in ("[22.]", "tensor(22.,", "np.float32(22.0)", "22,", "2.2e+01")],
        *[("1,024.5", 1024.5), ("10.5k", 10_500), ("\u22123", -3), ("-Inf", -math.inf)],
        *[(text, None) for text in ("0,125", "12,5", "5step=2,", "[1.,2.]", "None", "")],
    ],
)
def test_numbers_are_read_as_scripts_print_them(text, number):
    assert parse(text) == number
