"""TensorBoard files, one for each trial, with environment steps on the horizontal axis."""

from pathlib import Path

from tensorboardX import SummaryWriter


class Boards:
    def __init__(self) -> None:
        self._writers: dict[Path, SummaryWriter] = {}

    def write(self, folder: Path, steps: int, metrics: dict[str, float | None]) -> None:
        if folder not in self._writers:
            # Absolute, because tensorboardX takes a relative "s3:..." or "gs:..." for a bucket.
            self._writers[folder] = SummaryWriter(str(folder.resolve()), flush_secs=5)
        for name, value in metrics.items():
            if value is not None:
                self._writers[folder].add_scalar(name, value, steps)

    def close(self, folder: Path) -> None:
        if writer := self._writers.pop(folder, None):
            writer.close()

    def close_all(self) -> None:
        for folder in list(self._writers):
            self.close(folder)
