"""The bounds in pyproject.toml are the releases that were tested."""

import re
import tomllib
from importlib.metadata import version

from packaging.requirements import Requirement
from packaging.version import Version

from paths import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
BOUNDS = {one.name: one.specifier for one in map(Requirement, PROJECT["dependencies"])}


def test_each_floor_is_the_release_that_make_floors_installs():
    pins = re.findall(r"^([\w.-]+)==(.+)$", (ROOT / ".ci/floors.txt").read_text(), re.M)
    floors = {
        name: max(Version(one.version) for one in bounds if one.operator == ">=")
        for name, bounds in BOUNDS.items()
    }
    assert floors == {name: Version(pin) for name, pin in pins}


def test_the_bounds_admit_what_the_tests_run_on():
    assert [name for name, bounds in BOUNDS.items() if version(name) not in bounds] == []


def test_no_pytorch_is_admitted_after_the_one_that_setup_and_the_image_install():
    text = (ROOT / "Makefile").read_text() + (ROOT / "docker/Dockerfile").read_text()
    (tested,) = {Version(pin) for pin in re.findall(r"torch==([\d.]+)", text)}
    assert tested in BOUNDS["torch"]
    assert f"{tested.major}.{tested.minor}.{tested.micro + 1}" not in BOUNDS["torch"]
    assert f"{tested.major}.{tested.minor + 1}" not in BOUNDS["torch"]
