"""Shows another thread that a user's trainer is still stepping, during one long call."""

steps = 0


def beat() -> None:
    global steps
    steps += 1
