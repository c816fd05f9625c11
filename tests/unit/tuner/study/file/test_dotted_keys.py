import pytest

from tuner.study.file.dotted_keys import nested, set_dotted


def test_missing_mappings_are_created():
    assert nested("a.b.0", 1) == {"a": {"b": {"0": 1}}}


def test_list_items_are_set_by_index_and_short_forms_are_kept():
    data = {"env": {"wrappers": ["TimeLimit"]}, "search": "tpe"}
    assert set_dotted(data, "env.wrappers.0.kwargs", {}) == ("env", "wrappers", 0, "kwargs")
    set_dotted(data, "search.random_starts", 3)
    assert data["env"]["wrappers"] == [{"id": "TimeLimit", "kwargs": {}}]
    assert data["search"] == {"name": "tpe", "random_starts": 3}


@pytest.mark.parametrize("item", ["1", "-1", "x"])
def test_an_item_that_a_list_lacks_is_refused(item):
    with pytest.raises(IndexError, match=f"'a' is a list with no item '{item}'"):
        set_dotted({"a": [0]}, f"a.{item}", 1)
