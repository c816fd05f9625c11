"""Searchers choose the next configuration. To add one, write its file and list it here."""

from tuner.search.base import SearcherConfig
from tuner.search.grid import GridConfig
from tuner.search.optuna import OptunaConfig
from tuner.search.tpe import TPEConfig

SEARCHERS: dict[str, type[SearcherConfig]] = {
    "tpe": TPEConfig,
    "random": SearcherConfig,
    "grid": GridConfig,
    "optuna": OptunaConfig,
}
