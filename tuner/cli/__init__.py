"""The command line. A command imports what is heavy only when it runs, so the rest stay quick."""

import sys

import typer

from tuner.cli import (
    check,
    clean,
    collect,
    confirm,
    eval,
    export,
    resume,
    run,
    show,
    status,
    stop,
    submit,
    train,
)
from tuner.errors import TunerError

app = typer.Typer(
    help="Hyperparameter tuning for deep reinforcement learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    run.run,
    train.train,
    check.check,
    status.status,
    show.show,
    export.export,
    resume.resume,
    confirm.confirm,
    submit.submit,
    stop.stop,
    clean.clean,
):
    app.command()(command)
app.command("eval")(eval.evaluate)
app.command()(collect.collect)


def main() -> None:
    try:
        app()
    except TunerError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:  # a full disk, a folder that may not be read
        print(error, file=sys.stderr)
        sys.exit(1)
