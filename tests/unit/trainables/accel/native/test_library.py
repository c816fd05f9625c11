"""Building the kernels once, in a folder that workers share."""

import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from building import needs_compiler
from trainables.accel.native import library
from trainables.common.atomic import write_atomically

pytestmark = needs_compiler


@pytest.fixture
def builds(tmp_path, write, monkeypatch):
    """Counts the builds. The compiler is real, but is given a source that takes it no time."""
    source = write('extern "C" { int lanes() { return 3; } void run() {} }', "a.cpp")
    script = f"""#!/bin/sh
for last; do :; done
case "$*" in
  *kernels.cpp*) echo >> {tmp_path}/builds; sleep 0.05
                 exec {shlex.join(library.find_compiler())} -shared -fPIC {source} -o "$last";;
  *) echo "#define PROCESSOR $PROCESSOR";;
esac
"""
    write(script, "c++").chmod(0o755)
    monkeypatch.setenv("CXX", str(tmp_path / "c++"))
    monkeypatch.setenv("TUNER_CACHE_DIR", str(tmp_path / "a cache"))
    return lambda: len((tmp_path / "builds").read_text())


def load_in_workers(count=1):
    """Each thread has a lock of its own, as a process would."""
    with ThreadPoolExecutor(count) as workers:
        loaded = workers.map(library.load.__wrapped__, [library.find_compiler()] * count)
        assert [one.lanes() for one in loaded] == [3] * count


def test_workers_that_start_together_build_once_and_later_ones_not_at_all(builds):
    load_in_workers(4)
    load_in_workers()
    assert builds() == 1


def test_another_processor_gets_its_own_build(builds, monkeypatch):
    for processor in ("old", "new", "old"):
        monkeypatch.setenv("PROCESSOR", processor)
        load_in_workers()
    assert builds() == 2


@pytest.mark.parametrize("kept", [0, 5000])
def test_a_library_cut_short_is_built_again(builds, kept):
    load_in_workers()
    (path,) = library.cache_folder().glob("*.so")
    write_atomically(path, path.read_bytes()[:kept])  # the old file is still mapped
    load_in_workers()
    assert builds() == 2


def test_the_compiler_may_come_with_a_launcher(builds, monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", f"env {tmp_path / 'c++'} -g")
    load_in_workers()
    assert builds() == 1


def test_a_cache_that_cannot_be_written_is_done_without(builds):
    library.cache_folder().write_text("a file, not a folder")
    load_in_workers()
    assert builds() == 1
