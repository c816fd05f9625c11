"""The command line. Each command parses its arguments, calls `tuner.app` and shows the result.

Commands import heavy libraries only when they run, so that the others start quickly.
"""

import sys

import typer

from tuner.cli import (
    check,
    clean,
    collect,
    confirm,
    doctor,
    eval,
    export,
    import_,
    init,
    plan,
    report,
    resume,
    run,
    schema,
    show,
    status,
    stop,
    streams,
    submit,
    train,
)
from tuner.core.errors import TunerError

app = typer.Typer(
    help="Hyperparameter tuning for deep reinforcement learning.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    doctor.doctor,
    init.init,
    check.check,
    plan.plan,
    run.run,
    train.train,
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
app.command()(report.report)
app.command()(schema.schema)
app.command("import")(import_.import_)


def main() -> None:
    streams.guard_streams()
    try:
        app(prog_name="tuner")
    except TunerError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:  # a full disk, a folder that may not be read
        print(error, file=sys.stderr)
        sys.exit(1)
    except Exception:
        sys.excepthook = streams.print_uncaught
        raise
