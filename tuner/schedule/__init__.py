"""Schedulers stop trials that are behind. Each is one file that owns its options."""

from tuner.schedule.asha import ASHAConfig
from tuner.schedule.base import SchedulerConfig

SCHEDULERS: dict[str, type[SchedulerConfig]] = {"asha": ASHAConfig, "none": SchedulerConfig}
