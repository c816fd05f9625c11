import os

import pytest

from trainables.common.store import Relayed, Store, call


def test_files_are_synced_listed_and_removed_with_their_folder(tmp_path, monkeypatch):
    synced, store = [], Store(str(tmp_path))
    monkeypatch.setattr(os, "fsync", synced.append)
    store.write("run/a.gz", b"abc")
    assert (len(synced), (tmp_path / "run/a.gz").read_bytes()) == (1, b"abc")
    assert (store.sizes(), store.read("run/a.gz")) == ({"run/a.gz": 3}, b"abc")
    store.remove(["run/a.gz", "run/never written"])
    assert not list(tmp_path.iterdir())


def test_only_a_store_that_exists_calls_a_file_missing(tmp_path):
    with pytest.raises(FileNotFoundError):
        Store(str(tmp_path)).read("name")
    with pytest.raises(OSError, match="is not there") as unmounted:
        Store(str(tmp_path / "unmounted")).read("name")
    assert not isinstance(unmounted.value, FileNotFoundError)


def test_no_file_behind_a_link_is_listed_for_removal(tmp_path, write):
    write("mine", "elsewhere/notes.txt"), write("", "store/run/state")
    for link in ("store/linked", "linked store"):
        (tmp_path / link).symlink_to(tmp_path / "elsewhere")
    store = Store(str(tmp_path / "store"))
    assert (store.sizes(), store.sizes("linked")) == ({"run/state": 0}, {})
    assert Store(str(tmp_path / "linked store")).sizes() == {}


@pytest.mark.parametrize(("address", "relayed"), [("shared", []), ("unseen", ["write", "read"])])
def test_calls_go_through_another_node_only_if_they_must(tmp_path, write, address, relayed):
    def on_the_driver(_address, method, *arguments):
        calls.append(method)
        return call(str(tmp_path / "shared"), method, *arguments)

    write("", "shared/marker")
    calls, store = [], Relayed(str(tmp_path / address), "marker", on_the_driver)
    store.write("run/a", b"abc")
    assert (store.read("run/a"), calls) == (b"abc", relayed)


def test_s3_asks_no_metadata_address_for_keys(monkeypatch):
    def client(**_):
        raise OSError(os.environ.get("AWS_EC2_METADATA_DISABLED"))

    monkeypatch.setattr("pyarrow.fs.S3FileSystem", client)
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    with pytest.raises(OSError, match="true"):
        Store("s3://bucket/prefix?region=nowhere").read("name")
