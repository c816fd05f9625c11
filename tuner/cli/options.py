"""The arguments and options that several commands take."""

from pathlib import Path

from typer import Argument, Context, Option

from tuner.results import trust
from tuner.study.file.bundled import bundled_studies


def _complete_study(incomplete: str) -> list[str]:
    """If this finds nothing, the shell offers paths itself."""
    files = (str(path) for path in Path().iterdir() if path.suffix in (".yaml", ".yml"))
    return sorted(name for name in (*bundled_studies(), *files) if name.startswith(incomplete))


def _apply_trust(context: Context, given: bool) -> bool:
    context.with_resource(trust.consent(given))
    return given


STUDY = Argument(
    metavar="STUDY",
    help="A study file, or the name of a bundled study.",
    autocompletion=_complete_study,
)
FOLDER = Argument(metavar="DIR", help="A study's folder.")
OVERRIDES = Option(
    None, "--set", metavar="KEY=VALUE", help="Override a dotted key with a YAML value."
)
OUT = Option(None, metavar="DIR", help="The folder for results. By default, a new one in runs/.")
OUTPUT = Option(None, "--output", "-o", metavar="FILE", help="Write to this file.")
DASHBOARD = Option(
    None, "--address", metavar="URL", help="The dashboard of the cluster that holds DIR."
)
JSON = Option(False, "--json", help="Print one JSON document and nothing else.")
ADDRESS = Option(None, metavar="RAY", help="Join this Ray cluster; do not start one.")
LOCAL = Option(False, "--local", help="Run one trial at a time in this process, without Ray.")
TRUST = Option(
    False,
    "--trust",
    callback=_apply_trust,
    help="Run the code and pickles of a study's folder that you did not write.",
)
"""A command only needs to declare this option: its callback holds until the command ends."""
NEW_CODE = Option(False, "--new-code", help="Use your current code and data, not the stored copy.")
TRIAL = Option(None, min=0, help="The trial. By default, the winner.")
SEED = Option(None, help="One of the trial's seeds. By default, its first.")
TASK = Option(None, min=0, help="An index into the study's list of tasks.")
SAVED = Option(
    None, metavar="NAME", help="Weights saved in training, such as score-18 or step-5000."
)
EPSILON = Option(None, min=0, max=1, help="The chance of a random action. By default, the study's.")


def as_overrides(overrides: list[str] | None, flags: dict[str, object]) -> list[str]:
    """`--set`, followed by the options that were given and stand for a key of the study."""
    return [*(overrides or ()), *(f"{key}={one}" for key, one in flags.items() if one is not None)]
