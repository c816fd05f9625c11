"""Calls a cluster's own commands, such as `sbatch` and `kubectl`."""

import shutil
import subprocess
from collections.abc import Mapping, Sequence

from tuner.core.errors import InputError

DRY_RUN = "or add --dry-run to print the job and submit it yourself"
WHERE = {
    "sbatch": f"Run this on a login node of the SLURM cluster, {DRY_RUN}",
    "kubectl": f"Install it and point it at your cluster, {DRY_RUN}",
}


def require(program: str) -> None:
    if not shutil.which(program):
        raise InputError(f"{program}: is not on the PATH. {WHERE.get(program, 'Install it')}.")


def call(
    command: Sequence[str],
    given: str = "",
    fixes: Mapping[str, str] = {},
    env: Mapping[str, str] | None = None,
) -> str:
    """Returns its output. Its error is raised with the first of `fixes` whose key it mentions."""
    require(command[0])
    ended = subprocess.run(
        command, input=given, env=env, capture_output=True, errors="surrogateescape", check=False
    )
    if ended.returncode:
        cause = ended.stderr.strip() or f"{command[0]} ended with status {ended.returncode}."
        fix = next((fix for sign, fix in fixes.items() if sign.lower() in cause.lower()), "")
        raise InputError(f"{cause}\n{fix}".rstrip())
    return ended.stdout
