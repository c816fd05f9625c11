"""The versions of the packages that affect a training's results."""

import contextlib
import hashlib
import platform
from collections.abc import Collection, Mapping
from functools import cache
from importlib import metadata
from pathlib import Path

PACKAGES = ("rl-tuner", "torch", "gymnasium", "ale-py", "mujoco", "numpy")
_providers = cache(metadata.packages_distributions)  # it reads every installed package


def installed(modules: Collection[str] = ()) -> dict[str, str]:
    """The versions of `PACKAGES`, and of the packages that provide these top-level `modules`."""
    versions = {"python": platform.python_version()}
    providers = _providers() if modules else {}
    for package in (*PACKAGES, *(one for name in modules for one in providers.get(name, ()))):
        with contextlib.suppress(metadata.PackageNotFoundError):  # a checkout that is not installed
            versions[package] = metadata.version(package)
    return versions


@cache
def of_this_node() -> dict[str, str]:
    """The versions that all nodes must share. Builds such as `+cpu` and `+cu130` count as equal."""
    versions = {name: version.partition("+")[0] for name, version in installed().items()}
    del versions["python"]  # Ray compares that
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*")):
        if path.suffix in (".py", ".h", ".cpp"):
            digest.update(path.read_text(encoding="utf-8").encode())
    # Two checkouts can have the same version number and different code, hence the digest.
    release = versions.pop("rl-tuner", "")
    return {"rl-tuner": f"{release} (source {digest.hexdigest()[:8]})".strip()} | versions


def mismatch(theirs: Mapping[str, str], drivers: Mapping[str, str]) -> str | None:
    differing = [
        f"{name} {theirs[name]}, and the driver has {version}"
        for name, version in drivers.items()
        if theirs.get(name, version) != version
    ]
    return f"has {'; '.join(differing)}. Install the same on both" if differing else None
