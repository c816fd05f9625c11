"""Ends the processes of a private Ray with this one, however it ends.

Most of them see to that themselves, but Ray's agents outlive a killed driver by a minute.
"""

import contextlib
import subprocess
from collections.abc import Iterator
from typing import Any

# Its input lists process groups, and ends when the process that writes it does.
KILL_AT_END_OF_INPUT = 'for group in $(cat); do kill -s KILL -- "-$group"; done'


class Reaper:
    def __init__(self) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", KILL_AT_END_OF_INPUT],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            text=True,
        )

    @contextlib.contextmanager
    def watching_ray(self) -> Iterator[None]:
        """Meanwhile Ray starts each process in a group of its own.

        That also leaves Ray alive for the trials to save, after a signal to the command's group.
        """
        from ray._private import services

        def start(*arguments: Any, **options: Any) -> Any:
            process = plain(*arguments, **options, start_new_session=True)
            print(process.pid, file=self._shell.stdin, flush=True)
            return process

        plain = services.ConsolePopen
        services.ConsolePopen = start  # type: ignore[misc,assignment]
        try:
            yield
        finally:
            services.ConsolePopen = plain  # type: ignore[misc]

    def close(self) -> None:
        assert self._shell.stdin
        self._shell.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):  # a forked simulator holds the pipe
            self._shell.wait(timeout=2)
