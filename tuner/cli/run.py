from pathlib import Path

from typer import Option

from tuner.cli import options
from tuner.cli.driving import Driver


def run(
    study: str = options.STUDY,
    out: Path | None = options.OUT,
    address: str | None = options.ADDRESS,
    local: bool = options.LOCAL,
    resume: bool = Option(False, "--resume", help="If --out holds a study already, continue it."),
    overrides: list[str] | None = options.OVERRIDES,
    trust: bool = options.TRUST,
    as_json: bool = options.JSON,
) -> None:
    """Search for the best configuration, confirm it on fresh seeds, and leave it in best.yaml."""
    driver = Driver(as_json, address, local)
    from tuner.app.run import run

    driver.drive(run, study, out, overrides or (), resume)
