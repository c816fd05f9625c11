from pathlib import Path

from typer import Option

from tuner.cli import options
from tuner.cli.driving import Driver


def train(
    study: str = options.STUDY,
    seed: int | None = Option(None, min=0, help="The first seed. By default, the study's."),
    out: Path | None = options.OUT,
    overrides: list[str] | None = options.OVERRIDES,
    trust: bool = options.TRUST,
    as_json: bool = options.JSON,
) -> None:
    """Train one configuration, without Ray: the baseline, if the study has distributions.

    Given the --out of the same training that was stopped, it continues from its checkpoint.
    """
    driver = Driver(as_json, address=None, local=True)
    from tuner.app.train import train

    driver.drive(train, study, out, options.as_overrides(overrides, {"seed": seed}))
