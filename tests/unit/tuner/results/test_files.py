"""The YAML files of a study folder."""

from ruamel.yaml import YAML

from tuner.results.files import to_yaml


def test_yaml_means_the_same_to_readers_of_both_versions():
    sizes = [64, 64]
    data = {"rate": 1e-5, "flag": "no", "none": None, "a": sizes, "b": sizes, "c": [{"id": 0.5}]}
    text = to_yaml(data)
    assert (
        text == "rate: 1.0e-05\nflag: 'no'\nnone: null\na: [64, 64]\nb: [64, 64]\nc:\n- id: 0.5\n"
    )
    for version in ("1.1", "1.2"):
        assert YAML(typ="safe", pure=True).load(f"%YAML {version}\n---\n{text}") == data
