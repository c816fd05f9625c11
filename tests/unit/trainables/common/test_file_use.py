import pytest

from trainables.common.file_use import is_user_file


@pytest.mark.parametrize("folder", ["/run/media/me/disk", "/dev/shm", "/library", "/usr/librl"])
def test_a_project_may_lie_beside_the_systems_folders(folder):
    assert is_user_file(f"{folder}/sim.py")


@pytest.mark.parametrize("path", ["/dev/urandom", "/run/secrets/key", "/lib64/a", "/usr/lib/a"])
def test_the_systems_files_are_not_part_of_a_study(path):
    assert not is_user_file(path)
