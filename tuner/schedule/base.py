"""What a scheduler is. The base class is the one that never prunes."""

from dataclasses import dataclass

from trainables.settings import Settings


@dataclass(frozen=True)
class Timeline:
    """A study's trials on the scheduler's clock, which is environment steps."""

    steps: int
    report_every: int
    first_updates: list[int]
    """When learning starts, across the space, in rising order."""


class Scheduler:
    def __init__(self, timeline: Timeline) -> None:
        self.steps = timeline.steps
        self.rungs: list[int] = []
        self.warnings: list[str] = []

    def judge(self, rung: int, score: float | None, protected: bool) -> str | None:
        """Record a trial at one of `rungs`. Returns why it must stop, or None."""
        return None

    def expected_steps(self, taken: int) -> float:
        """The steps that a trial has left after `taken`, on average."""
        return max(0, self.steps - taken)


class SchedulerConfig(Settings):
    name: str

    def build(self, timeline: Timeline) -> Scheduler:
        return Scheduler(timeline)
