"""What a script printed, as its run's folder keeps it: the start and the end."""

from collections.abc import Sequence
from pathlib import Path

from trainables.common.atomic import write_atomically

MAX_BYTES, BYTES_OF_THE_START = 2**20, 2**16
LEFT_OUT = b"\n[... left out, as the script printed too much to keep ...]\n"
LAST_LINES, BYTES_OF_THE_LAST_LINES = 20, 2**13


def output_files(folder: Path, seeds: Sequence[int]) -> dict[int, Path]:
    return {seed: folder / f"output{f'-{seed}' * (len(seeds) > 1)}.log" for seed in seeds}


def append_output(path: Path, text: str) -> None:
    with path.open("ab") as file:
        file.write(text.encode(errors="replace"))
        size = file.tell()
    if size > MAX_BYTES:
        kept = path.read_bytes()
        joined = kept[:BYTES_OF_THE_START] + LEFT_OUT + kept[-MAX_BYTES // 2 :]
        write_atomically(path, joined.decode(errors="ignore"))


def last_lines(path: Path) -> list[str]:
    if path.is_symlink() or not path.is_file():  # the folder may be someone else's
        return []
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - BYTES_OF_THE_LAST_LINES))
        return file.read().decode(errors="replace").splitlines()[-LAST_LINES:]
