"""Keeps Ray from calling out. It reads these switches as it is imported, so they come first."""

import contextlib
import os
import secrets
import site
import tempfile
from collections.abc import Iterator
from pathlib import Path

HIDE_OTHER_GPUS = "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO"
"""Without this in a worker's environment, one that was given no GPU sees them all."""
ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray reports once that its reports are off. No socket is opened for an unknown scheme.
    "RAY_USAGE_STATS_REPORT_URL": "disabled:",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",  # users' relative paths keep their meaning
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # the journal is the record; Tune's own is never read
}
LOCAL = {
    # Otherwise Ray finds its own address by connecting a socket to a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
}
NODE = ALWAYS | LOCAL | {"RAY_START_HOOK": "tuner.executors.ray.node.start_hook"}
"""For a `ray start` that is given its `--node-ip-address`, and all that it starts."""


def set_node_switches() -> None:
    set_switches(local=True)
    os.environ["RAY_START_HOOK"] = NODE["RAY_START_HOOK"]


def set_switches(local: bool) -> None:
    # On EC2, S3 storage may need the machine's role, and a user can ask for that outright.
    asked = {key: os.environ[key] for key in os.environ.keys() & {"AWS_EC2_METADATA_DISABLED"}}
    os.environ.update((ALWAYS | LOCAL if local else ALWAYS) | asked)


@contextlib.contextmanager
def borrowed_home() -> Iterator[Path]:
    """A home folder to start Ray in, with the real one's token and packages.

    Even with usage statistics off, Ray's dashboard asks cloud metadata addresses who hosts it,
    unless `~/ray_bootstrap_config.yaml` exists. That file does not belong in a user's own home.
    """
    with tempfile.TemporaryDirectory(prefix="tuner-home-") as name:
        home = Path(name)
        (home / "ray_bootstrap_config.yaml").write_text("{}\n")
        if not os.environ.keys() & {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"}:
            os.environ["RAY_AUTH_TOKEN_PATH"] = str(_token_file())
        os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())
        yield home


@contextlib.contextmanager
def home_set_to(home: Path) -> Iterator[None]:
    real = str(Path.home())
    os.environ["HOME"] = str(home)
    try:
        yield
    finally:
        os.environ["HOME"] = real


def _token_file() -> Path:
    """Where `ray get-auth-token` looks. Ray would make a missing one in the borrowed home."""
    path = Path.home() / ".ray" / "auth_token"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as private:
            private.write(secrets.token_hex(32))
            private.flush()
            with contextlib.suppress(FileExistsError):  # another study was quicker
                os.link(private.name, path)
    return path
