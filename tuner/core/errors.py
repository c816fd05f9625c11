"""The errors that end a command with a message and no traceback."""


class TunerError(Exception):
    exit_status = 1


class InputError(TunerError):
    """Bad input. The message gives the place, the cause and the fix, a line for each problem."""

    exit_status = 2
