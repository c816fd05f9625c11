from pathlib import Path

from typer import Exit, Option

from tuner.cli import options
from tuner.cli.driving import Driver
from tuner.core import words
from tuner.core.addresses import is_dashboard
from tuner.core.errors import InputError, TunerError
from tuner.report.text.ablation import ablation_lines


def ablate(
    folder: Path = options.FOLDER,
    seeds: int | None = Option(
        None, min=2, metavar="N", help="Fresh seeds for each change. By default 5, or as last time."
    ),
    address: str | None = options.ADDRESS,
    local: bool = options.LOCAL,
    trust: bool = options.TRUST,
    as_json: bool = options.JSON,
) -> None:
    """Find which of the winner's changes from the baseline earn its lead, on fresh seeds."""
    if address and is_dashboard(address):
        raise InputError(f"--address {address}: run ablate on the head node, with --address auto.")
    driver = Driver(as_json, address, local)
    from tuner.app.ablate import ablate

    outcome = driver.run(ablate, folder, seeds)
    record = outcome.record
    driver.answer({"folder": str(record.folder), "ablation": record.ablation})
    if record.ablations.is_over:
        print("\n".join(["", *ablation_lines(record)]))
        return
    again = words.command("ablate", folder, *["--local"] * local)
    if outcome.request:
        print(f"The ablation was {outcome.request}. Next: {again}")
        raise Exit(outcome.request.exit_status)
    cause = words.sentence(outcome.halt.reason) if outcome.halt else "It ended early."
    raise TunerError(f"{cause} Nothing is lost. Once that is fixed: {again}")
