from tuner.exchange.common.literals import Code, from_python


def test_arithmetic_is_evaluated_within_limits():
    assert from_python("dict(a=[64] * 2, b=int(1e3) - 2**3)") == {"a": [64, 64], "b": 992}
    for text in ("9**9**9**9", "[0] * 10**12", "(" * 5000, "-" * 100_000 + "1"):
        assert isinstance(from_python(text), Code)
