"""The command line. Each command parses its arguments, calls `tuner.app` and shows the result.

Commands import heavy libraries only when they run, so that the others start quickly.
"""

import sys
from importlib import import_module

import typer

from tuner.cli import streams
from tuner.core.errors import TunerError

COMMANDS = """doctor init check plan run train list_ status show export resume confirm ablate submit
stop enqueue edit ui clean eval collect report schema import_"""
"""In the order of `--help`. Each is a module of this package with a function of the same name."""

app = typer.Typer(
    help="Hyperparameter tuning for deep reinforcement learning.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name in COMMANDS.split():
    app.command(name.rstrip("_"))(getattr(import_module(f"tuner.cli.{name}"), name))


def main() -> None:
    streams.guard_streams()
    try:
        app(prog_name="tuner")
    except (TunerError, OSError) as error:  # the latter for a full disk or an unreadable folder
        print(error, file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
    except Exception:
        sys.excepthook = streams.print_uncaught
        raise
