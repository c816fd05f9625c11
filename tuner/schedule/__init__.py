"""Schedulers stop trials that are behind. Each is one file that owns its options."""

from tuner.schedule.asha import ASHAConfig
from tuner.schedule.base import SchedulerConfig
from tuner.schedule.median import MedianConfig

SCHEDULERS: dict[str, type[SchedulerConfig]] = {
    "asha": ASHAConfig,
    "median": MedianConfig,
    "none": SchedulerConfig,
}
