"""The YAML files of a study folder."""

from hypothesis import example, given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from tuner.results import files
from tuner.results.files import json_to_yaml, to_yaml

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
VALUES = st.recursive(
    SCALARS, lambda one: st.lists(one) | st.dictionaries(st.text(), one), max_leaves=6
)


def test_yaml_means_the_same_to_readers_of_both_versions():
    sizes = [64, 64]
    data = {"rate": 1e-5, "flag": "no", "none": None, "a": sizes, "b": sizes, "c": [{"id": 0.5}]}
    text = to_yaml(data)
    assert (
        text == "rate: 1.0e-05\nflag: 'no'\nnone: null\na: [64, 64]\nb: [64, 64]\nc:\n- id: 0.5\n"
    )
    for version in ("1.1", "1.2"):
        assert YAML(typ="safe", pure=True).load(f"%YAML {version}\n---\n{text}") == data


@given(st.dictionaries(st.text(), VALUES, min_size=1, max_size=3))
@example(
    {"a": {"b": [{"c": "x\n\ny\u2028z\x85", "d": {"no": 1e-5}}], "e": {}}, "k" * 200: {"1": 1}}
)
def test_yaml_from_reused_lines_means_the_same(data):
    assert YAML().load(json_to_yaml(data)) == YAML().load(to_yaml(data))


def test_only_the_lines_that_differ_from_an_earlier_trials_are_written_anew(monkeypatch):
    first, second = ({"env": {"id": "a"}, "params": {"a": [1], "b": b}} for b in (0.125, 0.375))
    assert json_to_yaml(first) == to_yaml(first)
    written = []
    monkeypatch.setattr(files, "to_yaml", lambda data: written.append(data) or to_yaml(data))
    assert (json_to_yaml(second), written) == (to_yaml(second), [{"b": 0.375}])
