"""How many runs to pack: by the measured gain, memory, the time left and the searcher's needs."""

import math
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from statistics import median

from trainables.accel.gpus import CONTEXT_BYTES
from trainables.common.messages import Report, RunId
from trainables.training.probe import PROCESS_BYTES
from tuner.engine.controller import StudyController
from tuner.executors.base import Executor

MOST_ON_A_CPU, MOST_ON_A_GPU = 16, 32
MIN_GAIN, REPORTS_COMPARED = 1.05, 20
MAX_SECONDS_PER_STEP = 1e-3  # of all environments. On a CPU a pack saves under a tenth of this
MIN_SHARE_OF_DRAWS = 0.25  # or too many trials would be drawn early, only to wait
# Trials that may run for each one that a model has seen end. A GPU gains far more by them.
AHEAD_ON_A_CPU, AHEAD_ON_A_GPU = 0.25, 1.0


@dataclass
class Kind:
    """What is known of the runs with one `pack_key`."""

    most: float = math.inf
    alone: dict[int, float] = field(default_factory=dict)
    """The steps a second of a run alone, by the steps of each report."""
    packable: bool = True
    is_quick: bool = False
    gains: deque[float] = field(default_factory=lambda: deque(maxlen=REPORTS_COMPARED))
    furthest: RunId | None = None
    """The latest run to report `most_steps`. Early reports, before any update, come far sooner."""
    most_steps: int = 0

    @property
    def gain(self) -> float | None:
        return median(self.gains) if self.gains else None


class PackSizes:
    def __init__(
        self, controller: StudyController, executor: Executor, memory_bytes: int, gpu_bytes: int
    ) -> None:
        """The bytes are the most that one run needs."""
        self._controller, self._record, self._executor = controller, controller.record, executor
        self._asked = self._record.study.get("pack", "auto")
        self._on_gpu = bool(executor.gpu_memory_per_job)
        self._bytes, self._gpu_bytes = memory_bytes - PROCESS_BYTES, gpu_bytes - CONTEXT_BYTES
        self._kinds, self._draws = defaultdict[str | None, Kind](Kind), Counter[str | None]()

    def drawn(self, key: str | None) -> None:
        self._draws[key] += 1

    def failed(self, key: str | None, size: int) -> None:
        self._kinds[key].most = min(self._kinds[key].most, size // 2)

    def measure(self, key: str, run: RunId, report: Report) -> float:
        """Returns the part of its pack's time that the run would have taken alone."""
        kind, rate = self._kinds[key], report.metrics.get("steps_per_second")
        kind.packable = kind.packable and report.packable
        has_updated = report.metrics.get("loss") is not None
        if has_updated and report.steps >= kind.most_steps:
            kind.furthest, kind.most_steps = run, report.steps
        if report.packed == 1 and rate:
            kind.alone[report.steps] = rate
            if has_updated:
                steps = report.steps / self._record.find(run).config["env"]["n_envs"]
                seconds = report.seconds - report.compile_seconds
                kind.is_quick = seconds < MAX_SECONDS_PER_STEP * steps
        elif rate and report.steps in kind.alone:
            kind.gains.append(rate / kind.alone[report.steps])
        return min(1.0, kind.gain / report.packed) if kind.gain and report.packed > 1 else 1.0

    def size(self, key: str) -> int:
        kind = self._kinds[key]
        size = min(kind.most, self._automatic(kind) if self._asked == "auto" else self._asked)
        if size > 1:
            size = min(size, self._even_share(), self._in_memory(), self._in_time(kind))
        return max(1, int(size))

    def may_draw_ahead(self, key: str) -> bool:
        """Whether to ask for one more run now, in the hope that it has this key."""
        if self._controller.num_waiting or self._asked != "auto":
            return True
        ahead = AHEAD_ON_A_GPU if self._on_gpu else AHEAD_ON_A_CPU
        stages = self._controller.stages
        is_common = self._draws[key] >= MIN_SHARE_OF_DRAWS * self._draws.total()
        return not stages.searching or (is_common and stages.room_ahead(ahead) >= 1)

    def _automatic(self, kind: Kind) -> float:
        workers, stages = self._executor.max_concurrent, self._controller.stages
        allowed: float = (self._record.study.get("max_concurrent") or math.inf) / workers
        if not kind.packable:
            return 1
        if self._on_gpu:
            return min(allowed, MOST_ON_A_GPU)
        if workers == 1 and stages.order_matters:  # such a study repeats exactly
            return 1
        has_lost = len(kind.gains) == REPORTS_COMPARED and median(kind.gains) < MIN_GAIN
        return min(allowed, MOST_ON_A_CPU) if kind.is_quick and not has_lost else 1

    def _even_share(self) -> float:
        """Of the work at hand, so that no worker idles while another has a pack."""
        return self._controller.runs_at_hand / self._executor.max_concurrent + 0.5

    def _in_memory(self) -> float:
        """A pack copies each run's model, and for a moment its replay."""
        most = (self._executor.memory_per_job() - PROCESS_BYTES) / max(1, 2 * self._bytes)
        if not self._on_gpu:
            return most
        on_card = self._executor.gpu_memory_per_job - CONTEXT_BYTES
        return min(most, on_card / max(1, 2 * self._gpu_bytes))

    def _in_time(self, kind: Kind) -> float:
        """All of a pack's runs end together, so it gets at most half of the time left."""
        if (stages := self._controller.stages).clock.deadline is None:
            return math.inf
        if kind.furthest is None or not (alone := self._record.find(kind.furthest).full_wall):
            return 1
        return stages.seconds_left() / 2 * (kind.gain or 1) / alone
