"""Schedulers prune trials that are behind. To add one, write its file and list it here."""

from tuner.schedule.asha import ASHAConfig
from tuner.schedule.base import SchedulerConfig
from tuner.schedule.median import MedianConfig

SCHEDULERS: dict[str, type[SchedulerConfig]] = {
    "asha": ASHAConfig,
    "median": MedianConfig,
    "none": SchedulerConfig,
}
