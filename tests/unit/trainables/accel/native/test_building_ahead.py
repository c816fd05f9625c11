import threading
from unittest.mock import Mock

from building import needs_compiler
from trainables.accel.native import library


@needs_compiler
def test_a_build_in_the_background_fills_the_cache_and_leaves_errors_to_workers(
    tmp_path, monkeypatch, capfd
):
    monkeypatch.setenv("TUNER_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(library, "_build", build := Mock(side_effect=library.BuildError))
    before = set(threading.enumerate())
    library.build_in_background()
    monkeypatch.setenv("TUNER_CACHE_DIR", str(tmp_path / "too late"))
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert (build.call_args.args[1].parent, capfd.readouterr().err) == (tmp_path, "")
